"""A client's `response_format`, as the output type of a run."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from fairlib.core.config import LimitSettings
from fairlib.core.errors import InputError
from fairlib.core.jsontext import dumps
from fairlib.core.output import GivenSchema
from fairlib.core.schema import Schema, map_children, resolve
from fairlib.core.schema_validator import SchemaValidator


class _NamedSchema(BaseModel):
    """Whatever `strict` says, the answer is checked."""

    description: str | None = None
    given: dict[str, Any] | None = Field(default=None, alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _NamedSchema | None = None
    # Where clients of llama.cpp put it.
    given: dict[str, Any] | None = Field(default=None, alias="schema")

    def wanted_schema(self) -> Schema | None:
        if self.type == "text":
            return None
        if self.type == "json_schema" and self.json_schema is None and self.given is None:
            raise InputError("response_format.json_schema is missing.")
        named = self.json_schema or _NamedSchema()
        schema = named.given or self.given or {"type": "object"}
        if named.description:
            both = f"{named.description} {schema.get('description', '')}"
            return {**schema, "description": both.strip()}
        return schema


def _check_references(node: Schema, root: Schema) -> Schema:
    """Now, and not once the agent has done its work."""
    if (reference := node.get("$ref")) and resolve(reference, root) is None:
        raise ValueError(f"since {reference} is not a place in it")
    return map_children(node, lambda child: _check_references(child, root))


def validator_for(schema: Schema, limits: LimitSettings, name: str) -> SchemaValidator:
    """Of a client's schema, which the error calls `name`."""
    try:
        if len(dumps(schema)) > limits.max_input_chars:
            raise ValueError("since it is longer than limits.max_input_chars")
        validator = SchemaValidator(schema)
        _check_references(schema, schema)
        validator.problems({}, "")  # a reference that only leads to itself never ends
    except RecursionError:
        raise InputError(f"{name} is nested too deeply, or refers only to itself.") from None
    except Exception as error:  # jsonschema raises many kinds for a malformed schema
        raise InputError(f"{name} is not a usable JSON Schema, {error}.") from None
    return validator


def output_type_for(schema: Schema, limits: LimitSettings) -> Any:
    """Its values are JSON text, so the agent's validator gets text whatever a client asks for."""
    validator = validator_for(schema, limits, "response_format")

    def checked(value: Any) -> str:
        if problems := validator.problems(value, "the answer"):
            raise ValueError(problems)
        return dumps(value)

    return Annotated[Any, AfterValidator(checked), GivenSchema(schema)]
