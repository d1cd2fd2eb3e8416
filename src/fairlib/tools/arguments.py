"""Turns whatever a model gave as input into arguments, going by the declared types alone."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from fairlib.core.decoding import allowed_types, decode
from fairlib.core.errors import ToolInputValidationError
from fairlib.core.jsontext import BrokenJSON, UnfinishedJSON, read_whole, unfenced
from fairlib.core.schema import Schema

_STARTS_OBJECT = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|\Z)""")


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
    try:
        arguments: dict[str, Any] = decode(dict(tool_input), schema, fill_nulls=True)
    except BrokenJSON as error:
        raise ToolInputValidationError(str(error)) from None
    return arguments


def _from_text(text: str, schema: Schema) -> Any:
    fields = schema.get("properties", {})
    inner = unfenced(text)
    if not inner or (not fields and inner.lower() in ("none", "null")):
        return {}
    if not _STARTS_OBJECT.match(inner):
        return text
    only = _only_field(schema)
    takes_text = only is not None and "string" in allowed_types(fields[only], schema)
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
    if lead or not parts or len(set(parts[::2])) < len(parts[::2]):
        return None
    values = [re.sub(r"""\A(["'])(.*)\1\Z""", r"\2", v.strip(), flags=re.S) for v in parts[1::2]]
    return to_arguments(dict(zip(parts[::2], values, strict=True)), schema)
