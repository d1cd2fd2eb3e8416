"""Validates what a model wrote with Pydantic, without dropping any of it."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import sys
import threading
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import SchemaValidator, core_schema

_OBJECT_NODES = ("model-fields", "typed-dict", "dataclass-args")
_UNKNOWN_FIELD_ERRORS = ("extra_forbidden", "unexpected_keyword_argument")
# Keys of a core schema that hold the user's data, or rules that validation does not use.
_NOT_SCHEMAS = ("default", "metadata", "serialization", "expected", "members", "config")
# JSON has no form of these but text, a list or an object.
_NOT_JSON_TYPES = (
    *("date", "time", "datetime", "timedelta", "uuid", "decimal", "enum", "bytes"),
    *("tuple", "set", "frozenset", "dataclass", "lax-or-strict"),
)
_typed_dict_lock = threading.RLock()


class ClosedValidator:
    """Validates like its type, but a field that the type would ignore is an error.

    Pydantic's own `extra="forbid"` argument would also close the types that allow extra fields.
    """

    def __init__(self, schema: Any) -> None:
        self._has_strict_types = False
        # A model's prebuilt validator would be used in place of its changed schema.
        self._validator = SchemaValidator(self._closed(schema, {}, False), _use_prebuilt=False)

    def validate(self, value: Any) -> Any:
        """Validates JSON data, or the Python objects that a program gives in its place."""
        if self._has_strict_types and (text := _as_json(value)):
            return self.validate_json(text)  # a strict date takes text only from JSON
        return self._validator.validate_python(value)

    def validate_json(self, text: str | bytes) -> Any:
        return self._validator.validate_json(text)

    def _closed(self, node: Any, config: dict[str, Any], after_function: bool) -> Any:
        if isinstance(node, list | tuple):
            return type(node)(self._closed(item, config, after_function) for item in node)
        if not isinstance(node, dict):
            return node
        if not isinstance(kind := node.get("type"), str):  # fields or choices, by name
            return {key: self._closed(item, config, after_function) for key, item in node.items()}
        config = node.get("config", config)
        self._has_strict_types |= bool(node.get("strict") or config.get("strict"))
        # The user's function turns JSON into Python data, which a strict type would then refuse.
        after_function |= kind in ("function-before", "function-wrap")
        node = {
            key: item if key in _NOT_SCHEMAS else self._closed(item, config, after_function)
            for key, item in node.items()
        }
        if after_function and kind in _NOT_JSON_TYPES:
            node["strict"] = False
        extra = node.get("extra_behavior") or config.get("extra_fields_behavior")
        if kind in _OBJECT_NODES and extra != "allow":
            node["extra_behavior"] = "forbid"
        if kind == "generator":  # its items would be checked only while the tool reads them
            reference = node.pop("ref", None)
            items: Any = {**node, "type": "list"}
            return core_schema.no_info_after_validator_function(iter, items, ref=reference)
        if kind == "model" and node.get("custom_init") and not node.get("root_model"):
            build = functools.partial(_call_own_init, node["cls"])
            reference = node.pop("ref", None)
            del node["custom_init"]
            return core_schema.no_info_wrap_validator_function(build, node, ref=reference)
        return node


def _as_json(value: Any) -> bytes | None:
    try:
        return json.dumps(value, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        return None


def _call_own_init(model: type[BaseModel], value: Any, validate: Any) -> Any:
    """A model's own `__init__` uses its open validator, so look for unknown fields first."""
    if not isinstance(value, dict):
        return validate(value)
    taken = inspect.signature(model.__init__).parameters.keys() - model.model_fields.keys()
    try:
        validate({key: item for key, item in value.items() if key not in taken})
    except ValidationError as error:
        if any(problem["type"] in _UNKNOWN_FIELD_ERRORS for problem in error.errors()):
            raise
    return model(**value)


@functools.lru_cache(maxsize=1024)
def closed_validator(model: type[BaseModel]) -> ClosedValidator:
    model.model_rebuild()
    return ClosedValidator(model.__pydantic_core_schema__)


def first_problem(error: ValidationError, depth: int | None = None) -> str:
    """As `key: cause`, without the value. `depth` leaves out the deeper parts of the key."""
    problem = error.errors()[0]
    key, cause = ".".join(map(str, problem["loc"][:depth])), problem["msg"]
    return f"{key}{': ' if key else ''}{cause.removeprefix('Value error, ')}"


def explain_invalid(error: ValidationError) -> str:
    """Pydantic's findings in one line, without the values."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'value'}: "
        + ("there is no such field" if problem["type"] in _UNKNOWN_FIELD_ERRORS else problem["msg"])
        for problem in error.errors(include_url=False)[:10]
    )


@contextlib.contextmanager
def standard_typed_dicts() -> Iterator[None]:
    """Lets Pydantic build a schema from `typing.TypedDict` on Python 3.11.

    It refuses that class only because it cannot find settings that a base class has. Lifting the
    refusal reaches a TypedDict at any depth, also inside a dataclass, and changes no class.
    """
    if sys.version_info >= (3, 12):
        yield
    else:
        from pydantic._internal import _generate_schema

        switches = vars(_generate_schema)
        with _typed_dict_lock:
            before = switches.get("_SUPPORTS_TYPEDDICT")
            switches["_SUPPORTS_TYPEDDICT"] = True
            try:
                yield
            finally:
                switches["_SUPPORTS_TYPEDDICT"] = before
