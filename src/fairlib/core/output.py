"""Reads a model's text as a value of a given type."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, PydanticUserError, TypeAdapter, ValidationError

from fairlib.core.decoding import decode, has_misplaced_field
from fairlib.core.errors import ConfigurationError
from fairlib.core.jsontext import (
    BrokenJSON,
    UnfinishedJSON,
    dumps,
    read_value,
    unfenced,
    value_end,
    with_all_digits,
)
from fairlib.core.records import FeedbackCause
from fairlib.core.schema import Schema, tidy
from fairlib.core.schema_validator import SchemaValidator
from fairlib.core.type_schemas import DescribedFields
from fairlib.core.validation import ClosedValidator, explain_invalid, standard_typed_dicts

_MAX_CANDIDATES = 64
_OPENING = re.compile(r"[{\[]")


class Rejection(Exception):
    def __init__(self, cause: FeedbackCause, problem: str) -> None:
        super().__init__(problem)
        self.cause = cause


@dataclass(frozen=True, eq=False)
class GivenSchema:
    """In `Annotated`, the schema that the model sees. Pydantic's own takes no references."""

    schema: Schema


class _OutputType:
    def __init__(self, output: Any) -> None:
        try:
            with standard_typed_dicts():
                self.adapter: TypeAdapter[Any] = TypeAdapter(output)
            given = [m for m in getattr(output, "__metadata__", ()) if isinstance(m, GivenSchema)]
            derived = self.adapter.json_schema(schema_generator=DescribedFields)
            self.schema = tidy(given[0].schema if given else derived)
        except PydanticUserError:
            raise ConfigurationError(
                f"output={output!r} has no JSON form: use a Pydantic model or a plain type."
            ) from None

    @functools.cached_property
    def _closed(self) -> ClosedValidator:
        return ClosedValidator(self.adapter.core_schema)

    def validate(self, data: Any) -> Any:
        """An unknown field is an error where a declared one may have lost its value to it."""
        data = decode(with_all_digits(data), self.schema)
        misplaced = has_misplaced_field(data, self.schema, self.schema)
        return (self._closed if misplaced else self.adapter).validate_json(dumps(data))


_output_type = functools.lru_cache(maxsize=256)(_OutputType)


def type_of_schema(schema: Schema) -> Any:
    """An output type for a run whose own type is in another process. Its values are JSON data."""
    return _type_of_schema(dumps(schema))


@functools.lru_cache(maxsize=256)
def _type_of_schema(text: str) -> Any:
    validator = SchemaValidator(schema := json.loads(text))

    def checked(value: Any) -> Any:
        if problems := validator.problems(value, "the answer"):
            raise ValueError(problems)
        return value

    return Annotated[Any, AfterValidator(checked), GivenSchema(schema)]


def output_schema(output: Any) -> Schema | None:
    if not isinstance(output, Hashable):
        raise ConfigurationError("output must be a type, such as a Pydantic model's class.")
    return None if output in (None, str) else _output_type(output).schema


def parse_output(text: str, output: Any) -> Any:
    """The answer as the output type. JSON may stand in a fence or among prose."""
    if output in (None, str):
        return text
    wanted, text = _output_type(output), unfenced(text)
    for candidate in () if text.startswith(("{", "[")) else (text, dumps(text)):
        with contextlib.suppress(ValidationError):
            return wanted.adapter.validate_json(candidate)
    problem, position, fitting, has_content = None, 0, [], False
    for _ in range(_MAX_CANDIDATES):
        start = _OPENING.search(text, position)
        if start is None:
            break
        try:
            position = len(text)  # if it never closes, nothing inside it counts
            position = value_end(text, start.start())
            data = read_value(text, start.start())[0]
            fitting.append(wanted.validate(data))
            has_content |= bool(data)
        except UnfinishedJSON as error:
            raise Rejection("output", str(error)) from None
        except BrokenJSON as error:
            problem = str(error)
        except ValidationError as error:
            problem = explain_invalid(error)
    if any(value != fitting[0] for value in fitting):
        raise Rejection("output", "it holds several values: give one, and no other text")
    # Beside a value that does not fit, a bare `{}` or `[]` is prose and not the answer.
    if not fitting or (problem and not has_content):
        raise Rejection("output", problem or "it is not JSON of the required schema")
    return fitting[0]
