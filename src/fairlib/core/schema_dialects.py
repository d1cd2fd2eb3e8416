"""A JSON Schema in the narrower forms that providers take. Validation sees the original."""

from __future__ import annotations

from typing import Any

from fairlib.core.schema import Schema, inlined, map_children, nullable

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
    if isinstance(declared := node.get("type"), list):
        rest = {k: v for k, v in node.items() if k not in ("description", "default")}
        return [{**rest, "type": name} for name in declared]
    branches = None if declared or "properties" in node else node.get("anyOf") or node.get("oneOf")
    if not branches:
        return [node]
    found = [c for branch in branches for c in _choices(branch if isinstance(branch, dict) else {})]
    return [choice for index, choice in enumerate(found) if choice not in found[:index]]


def _type_and_values(node: Schema) -> Schema:
    values = [node["const"]] if "const" in node else node.get("enum")
    kinds = {_TYPE_NAMES.get(type(value)) for value in values or () if value is not None}
    implied = "object" if "properties" in node else kinds.pop() if len(kinds) == 1 else None
    declared = node.get("type", implied)
    return {**({"type": declared} if declared else {}), **({"enum": values} if values else {})}


class _NotClosed(Exception):
    pass


def strict(schema: Schema, *, for_tool: bool) -> Schema | None:
    """Every object closed and every key required, or None for a schema that cannot be put so.

    A tool's optional keys may be null, which counts as leaving them out, and its ranges stay.
    """

    def refuse(node: Schema) -> Schema:
        raise _NotClosed

    def close(node: Any, optional: bool = False) -> Schema:
        if not isinstance(node, dict):
            raise _NotClosed
        choices = [shape(choice) for choice in _choices(node)]
        if optional and for_tool and {"type": "null"} not in choices:
            choices.append({"type": "null"})
        result = choices[0] if len(choices) == 1 else {"anyOf": choices}
        return result | ({"description": node["description"]} if "description" in node else {})

    def shape(node: Schema) -> Schema:
        result = _type_and_values(node)
        unsupported = {"allOf", "anyOf", "oneOf", "prefixItems", "patternProperties"} & node.keys()
        if "type" not in result or unsupported:
            raise _NotClosed
        if result["type"] == "null":
            return {"type": "null"}
        if for_tool:
            result |= {rule: node[rule] for rule in _STRICT_RULES if rule in node}
            if "(?" in result.get("pattern", ""):  # lookaround is refused
                del result["pattern"]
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
