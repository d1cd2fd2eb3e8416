"""Rewrites the valid JSON Schemas that providers refuse, keeping what they mean."""

from __future__ import annotations

from typing import Any

from fairlib.core.jsontext import dumps
from fairlib.core.schema import Schema, inlined, map_children

_ALTERNATIVES = {"anyOf": "at least one", "oneOf": "exactly one"}
_NOT_AT_ROOT = ("not", "enum", "const")
_REFUSED_AT_ROOT = frozenset({"$ref", "allOf", *_ALTERNATIVES, *_NOT_AT_ROOT})
_DEFINITIONS = ("$defs", "definitions")


def with_items(schema: Schema) -> Schema:
    """Every array has a schema as its `items`, and a tuple is written as in draft 2020-12."""
    if isinstance(listed := schema.get("items"), list):
        schema = {**schema, "prefixItems": listed}
        schema["items"] = schema.pop("additionalItems", {})
    schema = map_children(schema, with_items)
    declared = schema.get("type")
    is_array = "array" in (declared if isinstance(declared, list) else [declared])
    if is_array and not isinstance(schema.get("items"), dict):
        if schema.get("items") is False:
            room = len(schema.get("prefixItems", ()))
            schema["maxItems"] = min(room, schema.get("maxItems", room))
        schema["items"] = {}
    return schema


def with_plain_root(schema: Schema) -> tuple[Schema, str]:
    """One object with all the fields of the root's alternatives, and the rest in words."""
    if _REFUSED_AT_ROOT.isdisjoint(schema):
        return schema, ""
    definitions: Schema = {}

    def recurring(node: Schema) -> Schema:
        if not node["$ref"].startswith(tuple(f"#/{key}/" for key in _DEFINITIONS)):
            return {}  # its target may be one of the parts that are merged away
        definitions.update({key: schema[key] for key in _DEFINITIONS if key in schema})
        return node

    root, rule = merged(inlined(schema, recurring))
    root.pop("$ref", None)
    if left := {key: root.pop(key) for key in _NOT_AT_ROOT if key in root}:
        rule = f"{rule} The input must fit {dumps(left)}.".strip()
    return {**root, **definitions, "type": "object"}, rule


def merged(node: Schema) -> tuple[Schema, str]:
    """The node without `allOf`, `anyOf` and `oneOf`, and a statement of what that leaves out."""
    result = {k: v for k, v in node.items() if k != "allOf" and k not in _ALTERNATIVES}
    rules = []
    for part in _schemas(node.get("allOf")):
        part, rule = merged(part)
        result = _both(result, part)
        rules.append(rule)
    for keyword, how_many in _ALTERNATIVES.items():
        if branches := _schemas(node.get(keyword)):
            common = _either([merged(branch)[0] for branch in branches], result)
            result = _both(result, common)
            particular = [_beyond(branch, common.get("properties", {})) for branch in branches]
            rules.append(f"The input must fit {how_many} of {dumps(particular)}.")
    return result, " ".join(filter(None, rules))


def _schemas(listed: Any) -> list[Schema]:
    return [item if isinstance(item, dict) else {} for item in listed or () if item is not False]


def _both(first: Schema, second: Schema) -> Schema:
    fields = dict(second.get("properties", {}))
    for name, own in first.get("properties", {}).items():
        other = fields.get(name, own)
        if own != other and isinstance(own, dict):
            own = {**own, "allOf": [*own.get("allOf", ()), other]}
        fields[name] = other if own is True else own
    required = list(dict.fromkeys([*first.get("required", ()), *second.get("required", ())]))
    stated = {"properties": fields, "required": required}
    return {**second, **first, **{key: value for key, value in stated.items() if value}}


def _either(branches: list[Schema], outer: Schema) -> Schema:
    """The fields of all the branches, of which those are required that each one requires."""
    forms: dict[str, list[Any]] = {}
    for branch in branches:
        for name, field in branch.get("properties", {}).items():
            if field not in forms.setdefault(name, []):
                forms[name].append(field)
    # A branch that is silent on one of the outer fields leaves it as it is declared there.
    for name in outer.get("properties", ()):
        if not all(name in branch.get("properties", ()) for branch in branches):
            forms.pop(name, None)
    first, *others = (branch.get("required", ()) for branch in branches)
    common = {
        "properties": {name: f[0] if len(f) == 1 else {"anyOf": f} for name, f in forms.items()},
        "required": [name for name in first if all(name in other for other in others)],
    }
    return {key: value for key, value in common.items() if value}


def _beyond(branch: Schema, shown: Schema) -> Schema:
    """A branch, without repeating the schema of a field that is shown already."""
    rest = {key: value for key, value in branch.items() if key not in ("type", "title")}
    if fields := branch.get("properties"):
        rest["properties"] = {k: {} if shown.get(k) == v else v for k, v in fields.items()}
    return rest or branch
