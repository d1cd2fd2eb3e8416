"""Turns whatever a model gave as input into arguments, going by the declared types alone."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from fairlib.core.errors import ToolInputValidationError
from fairlib.core.jsontext import (
    MAX_DEPTH,
    BrokenJSON,
    UnfinishedJSON,
    WrittenNumber,
    read_whole,
    unfenced,
)
from fairlib.core.schema import Schema, nullable, resolve

_STARTS_OBJECT = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|\Z)""")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,300})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?")
_WORDS = {"true": True, "false": False, "null": None}
_TYPE_NAMES = {dict: "object", list: "array", bool: "boolean", type(None): "null"}


def to_arguments(tool_input: Any, schema: Schema) -> dict[str, Any]:
    """Arguments from a model instance, a mapping, JSON text, or the value of the only field."""
    if isinstance(tool_input, BaseModel):
        return tool_input.model_dump(by_alias=True, exclude_unset=True)
    if isinstance(tool_input, str):
        tool_input = _from_text(tool_input, schema)
    if tool_input is None:
        tool_input = {}
    if not isinstance(tool_input, Mapping):
        field = _only_field(schema)
        if field is None:
            raise ToolInputValidationError("the input must be a JSON object")
        tool_input = {field: tool_input}
    arguments: dict[str, Any] = _decoded(dict(tool_input), schema, schema, 0)
    return arguments


def _from_text(text: str, schema: Schema) -> Any:
    fields = schema.get("properties", {})
    inner = unfenced(text)
    if not inner or (not fields and inner.lower() in ("none", "null")):
        return {}
    if not _STARTS_OBJECT.match(inner):
        return text
    only = _only_field(schema)
    takes_text = only is not None and "string" in _types(fields[only], schema)
    try:
        value = read_whole(inner)
    except BrokenJSON as error:
        if takes_text and not isinstance(error, UnfinishedJSON) and only and only not in inner:
            return text
        raise ToolInputValidationError(str(error)) from None
    # A JSON document that names none of the fields is the value of the one text field.
    return text if takes_text and value and not value.keys() & fields.keys() else value


def _only_field(schema: Schema) -> str | None:
    fields = schema.get("properties", {})
    for names in (list(fields), schema.get("required", [])):
        if len(names) == 1 and names[0] in fields:
            return str(names[0])
    return None


def read_pairs(text: str, schema: Schema) -> dict[str, Any] | None:
    """`a=1, b=2` as arguments, for a tool that needs several."""
    if len(schema.get("required", ())) < 2:
        return None
    names = "|".join(map(re.escape, schema.get("properties", ())))
    lead, *parts = re.split(rf"(?:\A|[,\n])[ \t]*({names})[ \t]*=", text.strip())
    if lead or not parts:
        return None
    values = [re.sub(r"""\A(["'])(.*)\1\Z""", r"\2", v.strip(), flags=re.S) for v in parts[1::2]]
    return to_arguments(dict(zip(parts[::2], values, strict=True)), schema)


def _choices(schema: Any, root: Schema, depth: int = 0) -> list[Schema]:
    if not isinstance(schema, dict) or depth > 8:
        return [{}]
    if "$ref" in schema:
        return _choices(resolve(schema["$ref"], root), root, depth + 1)
    branches = None if "type" in schema else schema.get("anyOf") or schema.get("oneOf")
    return [c for b in branches for c in _choices(b, root, depth + 1)] if branches else [schema]


def _types(schema: Any, root: Schema) -> set[str]:
    """The JSON types that a schema allows. One that declares none takes anything as it is."""
    found: set[str] = set()
    for choice in _choices(schema, root):
        declared = choice.get("type", ["string", "integer", "null"])
        found.update([declared] if isinstance(declared, str) else declared)
    return found


def _decoded(value: Any, schema: Any, root: Schema, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ToolInputValidationError(f"the input is nested deeper than {MAX_DEPTH} levels")
    types = _types(schema, root)
    if isinstance(value, str) and "string" not in types:
        value = _text_as(value, types)
    elif type(value) is int and "string" in types and not types & {"integer", "number"}:
        return str(value)
    elif isinstance(value, float):
        if any(choice.get("format") == "decimal" for choice in _choices(schema, root)):
            return value.text if isinstance(value, WrittenNumber) else repr(value)
        return float(value)
    if not isinstance(value, dict | list):
        return value
    kind = "object" if isinstance(value, dict) else "array"
    fitting = [choice for choice in _choices(schema, root) if choice.get("type") == kind]
    shape = fitting[0] if len(fitting) == 1 else {}
    if isinstance(value, list):
        return [_decoded(item, shape.get("items"), root, depth + 1) for item in value]
    fields, required = shape.get("properties", {}), shape.get("required", ())
    # The portable schema shows a field that may be null as one that may be left out.
    left_out = {key: None for key in required if key not in value and nullable(fields.get(key))}
    return left_out | {
        key: _decoded(item, fields.get(key), root, depth + 1)
        for key, item in value.items()
        # Null for an optional field that cannot be null means "left out".
        if item is not None or key in required or "null" in _types(fields.get(key), root)
    }


def _text_as(text: str, types: set[str]) -> Any:
    word = text.strip()
    if _NUMBER.fullmatch(word):
        return json.loads(word) if types & {"integer", "number"} else text
    with contextlib.suppress(BrokenJSON):
        value = _WORDS[word.lower()] if word.lower() in _WORDS else read_whole(word)
        if _TYPE_NAMES[type(value)] in types:
            return value
    return text
