"""Decodes the values that a model wrote, going by their declared types alone."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from fairlib.core.jsontext import MAX_DEPTH, BrokenJSON, WrittenNumber, loads, read_whole
from fairlib.core.schema import Schema, nullable, resolve

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,300})(?:\.\d+)?(?:[eE][-+]?\d{1,2})?")
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_TYPE_NAMES = {dict: "object", list: "array", bool: "boolean", type(None): "null"}
_ANY_TYPE = ("string", "integer", "null")


class Unquoted(str):
    """A value written without quotes: text where text is declared, and else what it spells."""


def decode(value: Any, schema: Schema, *, fill_nulls: bool = False) -> Any:
    """`value` with text read as the number, list or object that `schema` declares in its place.

    With `fill_nulls`, a required field that may be null is null if it was left out.
    """
    return _decode(value, schema, schema, fill_nulls, 0)


def allowed_types(schema: Any, root: Schema) -> set[str]:
    """The JSON types that a schema allows. One that declares none takes anything as it is."""
    found: set[str] = set()
    for choice in _choices(schema, root):
        declared = choice.get("type", _ANY_TYPE)
        found.update([declared] if isinstance(declared, str) else declared)
        if choice.get("nullable") is True:  # as OpenAPI 3.0 writes it
            found.add("null")
    return found


def has_misplaced_field(value: Any, schema: Any, root: Schema) -> bool:
    """Whether an unknown field may hold what a declared one should: a wrapper, or a wrong name."""
    if not isinstance(value, dict | list):
        return False
    shape = _shape(value, schema, root)
    if shape is None:
        return True
    if isinstance(value, dict) and (fields := shape.get("properties")):
        unknown = [item for key, item in value.items() if key not in fields]
        if unknown and fields.keys() - value.keys():
            return True
        if any(isinstance(item, dict) and item.keys() & fields.keys() for item in unknown):
            return True
    return any(has_misplaced_field(item, inner, root) for _, item, inner in _items(value, shape))


def _choices(schema: Any, root: Schema, depth: int = 0) -> list[Schema]:
    if not isinstance(schema, dict) or depth > 8:
        return [{}]
    if "$ref" in schema:
        return _choices(resolve(schema["$ref"], root), root, depth + 1)
    branches = None if "type" in schema else schema.get("anyOf") or schema.get("oneOf")
    return [c for b in branches for c in _choices(b, root, depth + 1)] if branches else [schema]


def _shape(value: dict[str, Any] | list[Any], schema: Any, root: Schema) -> Schema | None:
    """The one alternative that an object or a list can be, or None if that is in doubt."""
    kind = "object" if isinstance(value, dict) else "array"
    fitting = [c for c in _choices(schema, root) if "type" in c and kind in allowed_types(c, root)]
    if len(fitting) <= 1:
        return fitting[0] if fitting else {}
    if isinstance(value, dict):
        fitting = [choice for choice in fitting if _could_be(value, choice)]
    return fitting[0] if len(fitting) == 1 else None


def _could_be(value: dict[str, Any], choice: Schema) -> bool:
    fields = choice.get("properties")
    return fields is None or all(
        key in fields and (not isinstance(fields[key], dict) or fields[key].get("const", v) == v)
        for key, v in value.items()
    )


def _items(value: dict[str, Any] | list[Any], shape: Schema) -> Iterator[tuple[Any, Any, Any]]:
    """Each key or index, with its value and its schema."""
    if isinstance(value, dict):
        fields = shape.get("properties", {})
        other = None if "patternProperties" in shape else shape.get("additionalProperties")
        return ((key, item, fields.get(key, other)) for key, item in value.items())
    first, rest = shape.get("prefixItems", ()), shape.get("items")
    return ((i, item, first[i] if i < len(first) else rest) for i, item in enumerate(value))


def _decode(value: Any, schema: Any, root: Schema, fill_nulls: bool, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise BrokenJSON(f"the input is nested deeper than {MAX_DEPTH} levels")
    types = allowed_types(schema, root)
    if isinstance(value, Unquoted):
        value = _literal(str(value), types)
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
    shape = _shape(value, schema, root) or {}
    fields, required = shape.get("properties", {}), shape.get("required", ())
    decoded = {
        key: _decode(item, inner, root, fill_nulls, depth + 1)
        for key, item, inner in _items(value, shape)
    }
    if isinstance(value, list):
        return list(decoded.values())
    # The portable schema shows a field that may be null as one that may be left out.
    left_out = [key for key in required if key not in value and nullable(fields.get(key))]
    return dict.fromkeys(left_out if fill_nulls else ()) | {
        key: item
        for key, item in decoded.items()
        # The strict schema has null stand for an optional field that is left out.
        if item is not None or key in required or "null" in allowed_types(fields.get(key), root)
    }


def _literal(word: str, types: set[str]) -> Any:
    if word in ("null", "None") and "null" in types:
        return None
    is_literal = word in ("true", "false") or _NUMBER.fullmatch(word)
    return loads(word) if is_literal and not types <= {"string", "null"} else word


def _text_as(text: str, types: set[str]) -> Any:
    word = text.strip()
    if _NUMBER.fullmatch(word):
        return json.loads(word) if types & {"integer", "number"} else text
    with contextlib.suppress(BrokenJSON):
        value = _WORDS[word.lower()] if word.lower() in _WORDS else read_whole(word)
        if _TYPE_NAMES[type(value)] in types:
            return value
    return text
