"""A JSON Schema in the narrower forms that providers take. Validation sees the original."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from fairlib.core.jsontext import dumps
from fairlib.core.schema import Schema, inlined, map_children, nullable
from fairlib.core.schema_shapes import merged, with_items

_DECIMAL_HINT = 'A decimal number written as a string, such as "0.095".'
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_STRICT_RULES = (
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
)
_RULES = (
    "format",
    *_STRICT_RULES,
    "minLength",
    "maxLength",
    "uniqueItems",
    "contains",
    "minProperties",
    "maxProperties",
    "propertyNames",
    "dependentRequired",
    "not",
)
# Those that both OpenAI and Anthropic enforce. Any other is refused.
_STRICT_FORMATS = [
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
]
_GEMINI_RULES = ("minimum", "maximum", "minItems", "maxItems")
_GEMINI_FORMATS = ("date-time", "date", "time")
_NULL = {"type": "null"}


def portable(schema: Schema) -> Schema:
    """Types, choices and descriptions alone, which every provider and chat template can read.

    References are inlined, decimals are strings, and `X or null` is an optional `X`.
    """
    result = _portable(inlined(schema, lambda node: {"type": "object"}))
    return {**result, "properties": result.get("properties", {})} if _is_object(result) else result


def with_decimals_as_text(schema: Schema) -> Schema:
    """For a transport that would read a number as a float before we see it."""
    schema = map_children(schema, with_decimals_as_text)
    choices = [choice for choice in schema.get("anyOf", ()) if isinstance(choice, dict)]
    if not any(choice.get("format") == "decimal" for choice in choices):
        return schema
    rest = {key: value for key, value in schema.items() if key != "anyOf"}
    description = f"{schema.get('description', '')} {_DECIMAL_HINT}".strip()
    return {
        **rest,
        "type": ["string", "null"] if nullable(schema) else "string",
        "description": description,
    }


def _is_object(schema: Schema) -> bool:
    return schema.get("type") == "object"


def _portable(node: Any) -> Schema:
    if not isinstance(node, dict):
        return {}
    choices = [choice for choice in _choices(node) if choice.get("type") != "null"] or [node]
    notes = [node.get("description")]
    if sorted(str(choice.get("type")) for choice in choices) == ["number", "string"]:
        result: Schema = {"type": "string"}
        if any(choice.get("format") == "decimal" for choice in choices):
            notes.append(_DECIMAL_HINT)
    elif len(choices) > 1:
        result = {"anyOf": [_portable(choice) for choice in choices]}
    else:
        result = _portable_shape(only := choices[0])
        notes = [notes[0] or only.get("description")]
        notes += [f"Format: {only['format']}."] if "format" in only else []
    if description := " ".join(filter(None, notes)):
        result["description"] = description
    if node.get("default") is not None:
        result["default"] = node["default"]
    return result


def _portable_shape(node: Schema) -> Schema:
    result = _type_and_values(node)
    if "enum" in result:
        result["enum"] = [value for value in result["enum"] if value is not None]
    if result.get("type") == "array":
        listed = node.get("prefixItems")
        result["items"] = _portable({"anyOf": listed} if listed else node.get("items"))
    elif fields := _all_fields(node):
        result["properties"] = {name: _portable(field) for name, field in fields.items()}
        required = [n for n in node.get("required", ()) if n in fields and not nullable(fields[n])]
        result |= {"required": required} if required else {}
    return result


def _all_fields(node: Schema) -> Schema:
    """An object's own fields, and those of its alternatives."""
    branches = [b for key in ("allOf", "anyOf", "oneOf") for b in node.get(key, ())]
    inner = (_all_fields(branch) for branch in branches if isinstance(branch, dict))
    return {
        name: field
        for fields in (*inner, node.get("properties", {}))
        for name, field in fields.items()
    }


def _choices(node: Schema) -> list[Schema]:
    """The alternatives that a schema allows, each with one type."""
    if len(parts := node.get("allOf", ())) == 1 and isinstance(parts[0], dict):
        return _choices({**parts[0], **{k: v for k, v in node.items() if k != "allOf"}})
    if node.get("nullable") is True:  # as OpenAPI 3.0 writes it
        found = _choices({k: v for k, v in node.items() if k != "nullable"})
        return found if any(map(nullable, found)) else [*found, _NULL]
    if isinstance(declared := node.get("type"), list):
        rest = {k: v for k, v in node.items() if k not in ("description", "default")}
        return [{**rest, "type": name} for name in declared]
    branches = None if declared or "properties" in node else node.get("anyOf") or node.get("oneOf")
    if not branches:
        return [node]
    shared = {key: node[key] for key in _RULES if key in node}
    found = [c for b in branches for c in _choices(shared | (b if isinstance(b, dict) else {}))]
    return [choice for index, choice in enumerate(found) if choice not in found[:index]]


def _type_and_values(node: Schema) -> Schema:
    values = [node["const"]] if "const" in node else node.get("enum")
    kinds = {_TYPE_NAMES.get(type(value)) for value in values or () if value is not None}
    implied = "object" if "properties" in node else kinds.pop() if len(kinds) == 1 else None
    declared = node.get("type", implied)
    return {**({"type": declared} if declared else {}), **({"enum": values} if values else {})}


def _kept_or_said(node: Schema, rules: Collection[str], formats: Collection[str]) -> Schema:
    """The node's rules that a vendor takes, and a description that states the others."""
    kept, notes = {}, [node.get("description")]
    for key in filter(node.__contains__, _RULES):
        value = node[key]
        if key == "pattern" and node.get("format") == "decimal":
            continue  # the format says it in fewer tokens
        lookaround = key == "pattern" and "(?" in value
        if value in formats if key == "format" else key in rules and not lookaround:
            kept[key] = value
        else:
            notes.append(_said(key, value if key in ("format", "pattern") else dumps(value)))
    return _described(kept, *notes)


def _said(keyword: str, value: str) -> str:
    return f"{keyword[0].upper()}{keyword[1:]}: {value}."


def _described(node: Schema, *notes: str | None) -> Schema:
    text = " ".join(dict.fromkeys(filter(None, [*notes, node.get("description")])))
    return {**node, "description": text} if text else node


def _any_of(node: Schema, shape: Callable[[Schema], Schema], or_null: bool = False) -> Schema:
    """Each of the node's alternatives in a vendor's shape, under its description and default."""
    bare = {key: value for key, value in node.items() if key not in ("description", "default")}
    choices = [_NULL if c.get("type") == "null" else shape(c) for c in _choices(bare)]
    if or_null and _NULL not in choices:
        choices.append(_NULL)
    default = node.get("default")
    return _described(
        dict(choices[0]) if len(choices) == 1 else {"anyOf": choices},
        node.get("description"),
        None if default is None else _said("default", dumps(default)),
    )


def for_gemini(schema: Schema) -> Schema:
    """The keywords that Gemini takes, with the other rules in descriptions.

    Decimals are strings, since Gemini hands numbers over as floats.
    """
    result = _gemini(with_items(inlined(schema, lambda node: {"type": "object"})))
    return {"properties": {}, **result} if _is_object(result) else result


def _gemini(node: Any) -> Schema:
    if not isinstance(node, dict):
        return {}
    choices = _choices(node)
    listed = (_type_and_values(choice).get("enum", ()) for choice in choices)
    or_null = any(None in values for values in listed)
    if any(choice.get("format") == "decimal" for choice in choices):
        numbers = [choice for choice in choices if choice.get("type") == "number"]
        # Pydantic puts a decimal's range on its numeric form.
        text = {key: value for n in numbers for key, value in n.items()} | {"type": "string"}
        rest = [c for c in choices if c not in numbers and c.get("format") != "decimal"]
        outer = {key: node[key] for key in ("description", "default") if key in node}
        node = outer | {"anyOf": [text | {"description": _DECIMAL_HINT}, *rest]}
    return _any_of(node, _gemini_shape, or_null)


def _gemini_shape(node: Schema) -> Schema:
    node, rule = merged(node)
    result = _type_and_values(node)
    if values := [value for value in result.pop("enum", ()) if value is not None]:
        if all(isinstance(v, str | int | float) and not isinstance(v, bool) for v in values):
            result["enum"] = values
        else:
            rule = f"{rule} {_said('enum', dumps(values))}".strip()
    rules = () if result.get("type") == "string" else _GEMINI_RULES
    result |= _kept_or_said(_described(node, rule), rules, _GEMINI_FORMATS)
    if "items" in node:
        result["items"] = _gemini(node["items"])
    if "prefixItems" in node:
        result["prefixItems"] = list(map(_gemini, node["prefixItems"]))
    if fields := node.get("properties"):
        result["properties"] = {name: _gemini(field) for name, field in fields.items()}
        if required := [name for name in node.get("required", ()) if name in fields]:
            result["required"] = required
    others = node.get("additionalProperties")
    if by_pattern := list(node.get("patternProperties", {}).values()):
        others = {"anyOf": [*by_pattern, *([others] if isinstance(others, dict) else [])]}
        result = _described(result, _said("keys match", " or ".join(node["patternProperties"])))
    if others is not None:
        result["additionalProperties"] = others if isinstance(others, bool) else _gemini(others)
    return result


class _NotClosed(Exception):
    pass


def strict(schema: Schema, *, for_tool: bool, ranges: bool = False) -> Schema | None:
    """Every object closed and every key required, or None for a schema that cannot be put so.

    A tool's optional keys may be null, which counts as leaving them out. With `ranges`, ranges and
    patterns stay, as OpenAI takes them and Anthropic does not. What cannot stay is described.
    """

    def refuse(node: Schema) -> Schema:
        raise _NotClosed

    def close(node: Any, optional: bool = False) -> Schema:
        if not isinstance(node, dict):
            raise _NotClosed
        return _any_of(node, shape, or_null=optional and for_tool)

    def shape(node: Schema) -> Schema:
        result = _type_and_values(node)
        unsupported = {"allOf", "anyOf", "oneOf", "prefixItems", "patternProperties"} & node.keys()
        if "type" not in result or unsupported:
            raise _NotClosed
        formats = _STRICT_FORMATS if result["type"] == "string" else ()
        result |= _kept_or_said(node, _STRICT_RULES if ranges else (), formats)
        if result["type"] == "array":
            result["items"] = close(node.get("items"))
        if result["type"] == "object":
            fields, required = node.get("properties", {}), node.get("required", ())
            if node.get("additionalProperties", "properties" not in node) is not False:
                raise _NotClosed
            result["properties"] = {k: close(v, k not in required) for k, v in fields.items()}
            result |= {"required": list(fields), "additionalProperties": False}
        return result

    try:
        closed = close(inlined(schema, refuse))
    except _NotClosed:
        return None
    return closed if _is_object(closed) else None
