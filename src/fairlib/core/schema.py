"""Transformations of JSON Schemas. None changes the schema that it is given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

_NAMED = ("properties", "$defs", "definitions", "patternProperties")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = ("items", "additionalProperties", "not", "if", "then", "else", "contains")
# Inlining a chain of definitions that each use the next twice would grow without bound.
_MAX_INLINED = 200
_GRAMMAR_TYPES = frozenset({"object", "array", "string", "number", "integer", "boolean", "null"})


def map_children(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy with `change` applied to each direct subschema, and never to a property's name."""

    def visit(node: Any) -> Any:
        return change(node) if isinstance(node, dict) else node

    result = dict(schema)
    for key, value in schema.items():
        if key in _NAMED and isinstance(value, dict):
            result[key] = {name: visit(node) for name, node in value.items()}
        elif key in _LISTED and isinstance(value, list):
            result[key] = [visit(node) for node in value]
        elif key in _SINGLE:
            result[key] = visit(value)
    return result


def resolve(reference: str, root: Schema) -> Schema | None:
    """The target of a local `$ref`."""
    if not reference.startswith("#"):
        return None
    node: Any = root
    for part in reference.split("/")[1:]:
        name = part.replace("~1", "/").replace("~0", "~")
        node = node.get(name) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else None


def nullable(schema: Any) -> bool:
    """Whether the schema allows null."""
    if not isinstance(schema, dict):
        return False
    declared = schema.get("type")
    named = declared == "null" or (isinstance(declared, list) and "null" in declared)
    return named or any(map(nullable, schema.get("anyOf") or schema.get("oneOf") or ()))


def inlined(root: Schema, at_cycle: Callable[[Schema], Schema]) -> Schema:
    """The schema without references. `at_cycle` gives what stands for one that recurs."""
    count = 0

    def expand(node: Schema, trail: tuple[str, ...]) -> Schema:
        nonlocal count
        reference = node.get("$ref")
        if not isinstance(reference, str):
            return map_children(node, lambda child: expand(child, trail))
        target = resolve(reference, root)
        count += 1
        if target is None or reference in trail or count > _MAX_INLINED:
            return at_cycle(node)
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        return expand({**_without_definitions(target), **siblings}, (*trail, reference))

    return expand(_without_definitions(root), ("#",))


def _without_definitions(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}


def tidy(schema: Schema) -> Schema:
    """The same rules in fewer tokens: no titles, and references inlined unless they recur."""

    def untitled(node: Schema) -> Schema:
        return {k: v for k, v in map_children(node, untitled).items() if k != "title"}

    recursive = False

    def keep(node: Schema) -> Schema:
        nonlocal recursive
        recursive = True
        return node

    flat = inlined(schema, keep)
    if recursive:
        flat |= {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    return untitled(flat)


def for_grammar(schema: Schema) -> Schema:
    """A looser schema that any grammar engine can compile: shapes, types and choices only.

    Lengths, ranges, patterns and recursion are left to validation, which sees the original.
    """

    def loosen(node: Schema) -> Schema:
        if "const" in node:
            return {"enum": [node["const"]]}
        if node.get("enum"):
            return {"enum": node["enum"]}
        choices = node.get("anyOf") or node.get("oneOf")
        if choices and "properties" not in node and "type" not in node:
            return {"anyOf": [loosen(c) if isinstance(c, dict) else {} for c in choices]}
        declared = node.get("type", "object" if "properties" in node else None)
        if isinstance(declared, list):
            return {"anyOf": [loosen({**node, "type": name}) for name in declared]}
        if declared not in _GRAMMAR_TYPES:
            return {}
        result: Schema = {"type": declared}
        if (
            declared == "array"
            and isinstance(node.get("items"), dict)
            and "prefixItems" not in node
        ):
            result["items"] = loosen(node["items"])
            if node.get("maxItems") in (1, 2, 3):  # a long bound would make a huge grammar
                result["maxItems"] = node["maxItems"]
        if declared == "object":
            result |= loosen_object(node)
        return result

    def loosen_object(node: Schema) -> Schema:
        fields = node.get("properties")
        required = node.get("required", [])
        extra = node.get("additionalProperties", fields is None)
        if any(key in node for key in ("allOf", "patternProperties", "anyOf", "oneOf")) or any(
            name not in (fields or {}) for name in required
        ):
            return {"additionalProperties": True}
        return {
            "properties": {
                name: loosen(field) if isinstance(field, dict) else {}
                for name, field in (fields or {}).items()
            },
            "required": list(required),
            "additionalProperties": (loosen(extra) or True) if isinstance(extra, dict) else extra,
        }

    return loosen(inlined(schema, lambda node: {}))


def fits(value: Any, schema: Schema) -> bool:
    """Whether a value fits a schema that has no references."""
    import jsonschema

    return jsonschema.Draft202012Validator(schema).is_valid(value)


def exact_object(**fields: Schema) -> Schema:
    """An object with these fields, all of them and in this order."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
