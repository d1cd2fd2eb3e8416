"""Tools made from functions."""

from __future__ import annotations

import copy
import functools
import inspect
import re
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Generic, Literal, ParamSpec, TypeVar, overload

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.fields import FieldInfo

from fairlib.core.context import Context
from fairlib.core.errors import ConfigurationError, ToolInputValidationError, suggestion
from fairlib.core.interfaces.tools import AbstractTool, Approval
from fairlib.core.jsontext import dumps
from fairlib.core.schema import Schema
from fairlib.core.sync import call_off_loop
from fairlib.core.types import SideEffect

P = ParamSpec("P")
R = TypeVar("R")
Effect = SideEffect | Literal["read_only", "external_read", "mutating", "external"]


def side_effect_named(effect: str) -> SideEffect:
    try:
        return SideEffect(effect)
    except ValueError:
        known = [member.value for member in SideEffect]
        raise ConfigurationError(
            f"Unknown effect {effect!r}. {suggestion(effect, known)}"
        ) from None


class _CallableTool(AbstractTool):
    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        description: str,
        effect: Effect,
        idempotent: bool,
        approval: Approval,
        timeout: float | None,
    ) -> None:
        if timeout is not None and timeout <= 0:
            raise ConfigurationError(f"The timeout of {name} must be above 0 seconds.")
        self.function = function
        self.name = name
        self.description = description
        self.side_effect = side_effect_named(effect)
        self.idempotent = idempotent
        self.approval = approval
        self.timeout = timeout

    async def acall(self, tool_input: Any) -> Any:
        return await call_off_loop(self.bind(tool_input, Context()))


class FunctionTool(_CallableTool, Generic[P, R]):
    """What `@tool` returns. Calling it still calls the function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        description: str | None = None,
        effect: Effect = SideEffect.EXTERNAL,
        idempotent: bool = False,
        approval: Approval = False,
        timeout: float | None = None,
    ) -> None:
        original = function.func if isinstance(function, functools.partial) else function
        name = name or getattr(original, "__name__", type(original).__name__)
        if name == "<lambda>":
            raise ConfigurationError("A lambda has no name: write tool(lambda ..., name='...').")
        doc = docstring_parser.parse(inspect.getdoc(original) or "")
        description = description or (doc.description or "").strip()
        super().__init__(function, name, description, effect, idempotent, approval, timeout)
        functools.update_wrapper(self, original, updated=())
        self._parameters = _parameters(function, original, name)
        notes = {parameter.arg_name: parameter.description for parameter in doc.params}
        self.input_schema = _input_model(name, self._parameters, notes)
        try:
            self.tool_spec  # noqa: B018 - a type with no JSON form should fail now, not in a run
        except PydanticUserError as error:
            raise _unusable_type(name, error) from None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self.function(*args, **kwargs)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a method, the tool is bound to its instance."""
        if instance is None:
            return self
        bound = copy.copy(self)
        bound.function = self.function.__get__(instance, owner)
        return bound

    def bind(self, tool_input: Any, context: Context[Any]) -> Callable[[], Any]:
        positional, keywords = [], {}
        for index, parameter in enumerate(self._parameters):
            value = context if _is_context(parameter) else getattr(tool_input, f"p{index}")
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                keywords[parameter.name] = value
        return functools.partial(self.function, *positional, **keywords)


def _parameters(function: Any, original: Any, name: str) -> list[inspect.Parameter]:
    annotated = original if inspect.isroutine(original) else type(original).__call__
    parameters = list(inspect.signature(function).parameters.values())
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    hints = _type_hints(annotated, name)
    if parameters and parameters[0].name == "self":
        del parameters[0]
    for parameter in parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise ConfigurationError(
                f"Tool {name} takes {parameter}: name each parameter, or use tool_from_schema."
            )
    return [p.replace(annotation=hints.get(p.name, Any)) for p in parameters if p.name not in fixed]


def _type_hints(function: Any, name: str) -> dict[str, Any]:
    # Postponed annotations may name classes local to whoever is defining the tool.
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fairlib."):
        frame = frame.f_back
    same_module = frame.f_globals is getattr(inspect.unwrap(function), "__globals__", None)
    try:
        return typing.get_type_hints(
            function, localns=dict(frame.f_locals) if same_module else None, include_extras=True
        )
    except NameError as error:
        raise ConfigurationError(f"Tool {name}: {error}. Import it at run time.") from None


def _is_context(parameter: inspect.Parameter) -> bool:
    annotation = parameter.annotation
    choices = typing.get_args(annotation) if type(None) in typing.get_args(annotation) else ()
    return any((typing.get_origin(kind) or kind) is Context for kind in (annotation, *choices))


def _input_model(
    name: str, parameters: list[inspect.Parameter], notes: Mapping[str, str | None]
) -> type[BaseModel]:
    # Fields are numbered, so that a parameter may be called `schema`, `json` or `_id`.
    fields: dict[str, Any] = {}
    for index, parameter in enumerate(parameters):
        if _is_context(parameter):
            continue
        note = notes.get(parameter.name)
        field = (
            Field(alias=parameter.name, description=note) if note else Field(alias=parameter.name)
        )
        default = ... if parameter.default is parameter.empty else parameter.default
        if isinstance(default, FieldInfo):
            fields[f"p{index}"] = Annotated[parameter.annotation, default, field]
        else:
            fields[f"p{index}"] = (Annotated[parameter.annotation, field], default)
    try:
        return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    except PydanticUserError as error:
        raise _unusable_type(name, error) from None


def _unusable_type(name: str, error: PydanticUserError) -> ConfigurationError:
    cause = error.message.partition(". ")[0]
    return ConfigurationError(
        f"Tool {name} has a parameter that a model cannot give as JSON ({cause}). "
        "Pass such objects through `deps` and a Context parameter."
    )


@overload
def tool(
    function: Callable[P, R],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    effect: Effect = SideEffect.EXTERNAL,
    idempotent: bool = False,
    approval: Approval = False,
    timeout: float | None = None,
) -> FunctionTool[P, R]: ...


@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    effect: Effect = SideEffect.EXTERNAL,
    idempotent: bool = False,
    approval: Approval = False,
    timeout: float | None = None,
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...


def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a tool of a sync or async function, from its signature and docstring."""
    if function is None:
        return functools.partial(FunctionTool, **options)
    if not callable(function):
        raise ConfigurationError("To name a tool, write @tool(name=...).")
    return FunctionTool(function, **options)


def _check_pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Iterator[Exception]:
    """By `regex`, which knows `\\p{L}` as JSON Schema does, and can be given a time limit."""
    import jsonschema
    import regex

    if isinstance(value, str) and not regex.search(pattern, value, timeout=1):
        yield jsonschema.ValidationError(f"it does not match {pattern!r}")


class SchemaTool(_CallableTool):
    def __init__(
        self,
        name: str,
        description: str,
        parameters: Mapping[str, Any],
        function: Callable[..., Any],
        effect: Effect,
        idempotent: bool = False,
        approval: Approval = False,
        timeout: float | None = None,
    ) -> None:
        import jsonschema
        import referencing

        super().__init__(function, name, description, effect, idempotent, approval, timeout)
        self.schema = {"type": "object", **copy.deepcopy(dict(parameters))}
        older = re.search(r'"items": \[', dumps(self.schema))  # how tuples were once written
        assumed = jsonschema.Draft7Validator if older else jsonschema.Draft202012Validator
        dialect: Any = jsonschema.validators.validator_for(self.schema, assumed)
        try:
            dialect.check_schema(self.schema, format_checker=None)
        except jsonschema.SchemaError as error:
            raise ConfigurationError(
                f"The parameters of {name} are not JSON Schema, at {error.json_path}: "
                f"{error.message}."
            ) from None
        if self.schema["type"] != "object":
            raise ConfigurationError(f"The parameters of {name} must have the type 'object'.")
        dialect = jsonschema.validators.extend(dialect, {"pattern": _check_pattern})  # type: ignore[no-untyped-call]
        # An empty registry: a `$ref` to a URL is never fetched.
        self.validator = dialect(self.schema, registry=referencing.Registry())

    def parameters_schema(self) -> Schema:
        return self.schema

    def validate_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        problems = [
            f"{'.'.join(map(str, error.absolute_path)) or 'arguments'}: {error.message[:200]}"
            for error in self.validator.iter_errors(arguments)
        ]
        if problems:
            raise ToolInputValidationError("; ".join(problems[:10]))
        return arguments

    def bind(self, tool_input: Any, context: Context[Any]) -> Callable[[], Any]:
        return functools.partial(self.function, **tool_input)


def tool_from_schema(
    name: str,
    description: str,
    parameters: Mapping[str, Any],
    fn: Callable[..., Any],
    effect: Effect = SideEffect.EXTERNAL,
    *,
    idempotent: bool = False,
    approval: Approval = False,
    timeout: float | None = None,
) -> AbstractTool:
    """A tool from a ready JSON Schema. `fn` gets the validated arguments as keywords."""
    return SchemaTool(name, description, parameters, fn, effect, idempotent, approval, timeout)


def as_tool(candidate: AbstractTool | Callable[..., Any]) -> AbstractTool:
    if isinstance(candidate, AbstractTool):
        return candidate
    if isinstance(candidate, type):
        raise ConfigurationError(f"{candidate.__name__} is a class: pass an instance of it.")
    if not callable(candidate):
        raise ConfigurationError(
            f"{candidate!r} is not a tool: pass a function or an AbstractTool."
        )
    return FunctionTool(candidate)
