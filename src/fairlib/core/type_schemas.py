"""The JSON Schema of a Python type, as a model is shown it."""

from __future__ import annotations

import dataclasses
import typing
from typing import Annotated, Any

from pydantic.json_schema import GenerateJsonSchema

from fairlib.core.schema import Schema


def annotated_text(annotation: Any) -> str:
    """The plain text or `Doc` in an `Annotated` type, or else that of the types inside it."""
    inner = typing.get_args(annotation)
    if typing.get_origin(annotation) is Annotated:
        texts = (getattr(item, "documentation", item) for item in inner[1:])
        own = " ".join(text for text in texts if isinstance(text, str))
        return own or annotated_text(inner[0])
    return "; ".join(dict.fromkeys(filter(None, map(annotated_text, inner))))


class DescribedFields(GenerateJsonSchema):
    """Text in `Annotated` describes a field that has no other description."""

    def model_schema(self, schema: Any) -> Schema:
        types = {
            field.alias or name: field.rebuild_annotation()
            for name, field in schema["cls"].model_fields.items()
        }
        return _describe(super().model_schema(schema), types)

    def typed_dict_schema(self, schema: Any) -> Schema:
        return _describe(super().typed_dict_schema(schema), _field_types(schema.get("cls")))

    def dataclass_schema(self, schema: Any) -> Schema:
        return _describe(super().dataclass_schema(schema), _field_types(schema["cls"]))


class ArgumentsSchema(DescribedFields):
    """Also tells a Decimal from `float | str`, so that its digits can be kept."""

    def decimal_schema(self, schema: Any) -> Schema:
        made = super().decimal_schema(schema)
        for choice in made.get("anyOf", ()):
            if choice.get("type") == "string":
                choice["format"] = "decimal"
        return made


def _field_types(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True) if owner else {}
    except NameError:  # it names a local class
        if dataclasses.is_dataclass(owner):
            return {field.name: field.type for field in dataclasses.fields(owner)}
        return dict(owner.__annotations__)


def _describe(schema: Schema, types: dict[str, Any]) -> Schema:
    for name, field in schema.get("properties", {}).items():
        if text := annotated_text(types.get(name)):
            field.setdefault("description", text)
    return schema
