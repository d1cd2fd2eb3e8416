"""Reads a function's parameters and docstring, and makes the model of its input."""

from __future__ import annotations

import ast
import functools
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

import docstring_parser
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUndefinedAnnotation,
    PydanticUserError,
    create_model,
)
from pydantic.fields import FieldInfo

from fairlib.core.context import Context
from fairlib.core.errors import ConfigurationError, describe
from fairlib.core.validation import standard_typed_dicts

T = TypeVar("T")

_CONTEXT_OF = re.compile(r"(?:(?:\w+\.)?Optional\[)?((?:\w+\.)*Context)\[.*", re.S)
# The docstring parser loses this section when its text begins on the heading's line.
_RETURNS_SECTION = re.compile(r"^(?:Returns?|Yields?):(.*(?:\n(?:[ \t].*)?$)*)", re.M)


class Signature:
    """What a model is told of a function, a method, a partial or a callable object."""

    def __init__(self, function: Callable[..., Any], tool_name: str | None) -> None:
        self.original = function.func if isinstance(function, functools.partial) else function
        own_name = getattr(function, "__name__", None) or getattr(self.original, "__name__", None)
        self.name = tool_name or own_name or type(self.original).__name__
        if self.name == "<lambda>":
            raise ConfigurationError("A lambda has no name: write tool(lambda ..., name='...').")
        code = inspect.unwrap(self.original)
        code = code if inspect.isroutine(code) else inspect.unwrap(type(code).__call__)
        docstring = vars(function).get("__doc__") if function is not self.original else None
        if not (docstring := docstring or inspect.getdoc(self.original)):
            docstring = inspect.getdoc(code) if inspect.isfunction(code) else None
        self.description, self._notes = _read_docstring(docstring or "")
        self._globals = getattr(code, "__globals__", {})
        parameters = _raw_parameters(function)
        self.skips_owner = bool(parameters) and _is_owner(parameters[0], function)
        fixed = function.keywords if isinstance(function, functools.partial) else {}
        names = _local_names(self._globals)
        self.parameters = [
            parameter.replace(annotation=self._resolve(parameter, names))
            for parameter in parameters[self.skips_owner :]
            if parameter.name not in fixed
        ]
        self.input_model = self._build_model(names)

    def skip_owner(self) -> None:
        """The first parameter has turned out to be a method's instance or class."""
        self.skips_owner, self.parameters = True, self.parameters[1:]
        self.input_model = self._build_model({})

    def _resolve(self, parameter: inspect.Parameter, names: dict[str, Any]) -> Any:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise ConfigurationError(
                f"Tool {self.name} takes {parameter}: name each parameter, or use tool_from_schema."
            )
        annotation = parameter.annotation
        if annotation is parameter.empty:
            return Any
        if is_context(parameter):
            return Context
        written = getattr(annotation, "__forward_arg__", annotation)
        if isinstance(written, str) and (context := _CONTEXT_OF.fullmatch(written.strip("'\""))):
            annotation = context[1]  # the type of its deps is never needed
        holder = types.SimpleNamespace(__annotations__={"value": annotation})
        hints = self._with_deferred_imports(
            lambda: typing.get_type_hints(holder, self._globals, names, include_extras=True), names
        )
        return hints["value"]

    def _with_deferred_imports(self, attempt: Callable[[], T], names: dict[str, Any]) -> T:
        """Tries again with each missing name that the module imports under `TYPE_CHECKING`."""
        while True:
            try:
                return attempt()
            except (NameError, PydanticUndefinedAnnotation) as error:
                missing = error.name or ""
            try:
                found = {} if missing in names else _deferred_import(missing, self._globals)
                cause = "is not defined"
            except Exception as error:
                found, cause = {}, f"cannot be imported ({describe(error)})"
            if missing not in found:
                raise ConfigurationError(
                    f"Tool {self.name} has a parameter whose type needs {missing!r}, which "
                    f"{cause}. Import it at run time."
                )
            names[missing] = found[missing]

    def _build_model(self, names: dict[str, Any]) -> type[BaseModel]:
        # Fields are numbered, so that a parameter may be called `schema`, `json` or `_id`.
        fields: dict[str, Any] = {}
        for index, parameter in enumerate(self.parameters):
            if is_context(parameter):
                continue
            note = self._notes.get(parameter.name)
            field = Field(alias=parameter.name, **({"description": note} if note else {}))  # type: ignore[call-overload]
            default = ... if parameter.default is parameter.empty else parameter.default
            if isinstance(default, FieldInfo):
                fields[f"p{index}"] = Annotated[parameter.annotation, default, field]
            else:
                fields[f"p{index}"] = (Annotated[parameter.annotation, field], default)
        try:
            with standard_typed_dicts():
                model = create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
                self._with_deferred_imports(
                    lambda: model.model_rebuild(_types_namespace=names), names
                )
        except PydanticUserError as error:
            raise unusable_type(self.name, error) from None
        return model


def unusable_type(tool_name: str, error: PydanticUserError) -> ConfigurationError:
    cause = error.message.partition(". ")[0]
    return ConfigurationError(
        f"Tool {tool_name} has a parameter that a model cannot give as JSON ({cause}). "
        "Pass such objects through `deps` and a Context parameter."
    )


def is_context(parameter: inspect.Parameter) -> bool:
    annotation = parameter.annotation
    choices = typing.get_args(annotation) if type(None) in typing.get_args(annotation) else ()
    return any((typing.get_origin(kind) or kind) is Context for kind in (annotation, *choices))


def _raw_parameters(function: Callable[..., Any]) -> Sequence[inspect.Parameter]:
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):  # annotations are evaluated here, unless we ask otherwise
        import annotationlib

        options["annotation_format"] = annotationlib.Format.FORWARDREF
    return list(inspect.signature(function, **options).parameters.values())


def _is_owner(first: inspect.Parameter, function: Any) -> bool:
    """Whether a method's first parameter is the one that binding it will fill."""
    if first.name != "cls" or not inspect.isfunction(function):
        return first.name == "self"
    in_class = function.__qualname__.rpartition(".")[0].rpartition(".")[2] not in ("", "<locals>")
    return in_class and (first.annotation is first.empty or "ype[" in str(first.annotation))


def _local_names(module_names: Mapping[str, Any]) -> dict[str, Any]:
    """Postponed annotations may name classes local to whoever is defining the tool."""
    names: dict[str, Any] = {}
    frame: types.FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("fairlib."):
        frame = frame.f_back
    while frame and frame.f_globals is module_names and frame.f_locals is not module_names:
        names = {**frame.f_locals, **names}
        if frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # a class body sees its function's too
            break
        frame = frame.f_back
    return names


def _deferred_import(name: str, module_names: Mapping[str, Any]) -> dict[str, Any]:
    """Runs the one import under `if TYPE_CHECKING:` that binds `name`, and gives what it bound."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module_names["__name__"]]))
    except (KeyError, OSError, TypeError):
        return {}
    for block in ast.walk(tree):
        if not (isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING")):
            continue
        for statement in block.body:
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                continue
            statement.names = [
                alias
                for alias in statement.names
                if (alias.asname or alias.name.partition(".")[0]) == name
            ]
            if statement.names:
                bound = {key: module_names.get(key) for key in ("__name__", "__package__")}
                exec(compile(ast.Module([statement], []), "<TYPE_CHECKING>", "exec"), bound)
                return bound
    return {}


def _read_docstring(text: str) -> tuple[str, dict[str, str | None]]:
    """The description, with what the function returns, and the note on each parameter."""
    doc = docstring_parser.parse(text)
    description = (doc.description or "").strip()
    if section := _RETURNS_SECTION.search(text):
        results = [] if section[0].strip() in description else [inspect.cleandoc(section[1])]
    else:
        results = [
            ": ".join(filter(None, (result.return_name or result.type_name, result.description)))
            for result in doc.many_returns
        ]
    if returns := "\n".join(filter(None, results)):
        description = f"{description}\n\nReturns: {returns}".strip()
    return description, {parameter.arg_name: parameter.description for parameter in doc.params}
