"""Reads a model's text as a value of a given type."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Hashable
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from fairlib.core.errors import ConfigurationError
from fairlib.core.interfaces.tools import explain_invalid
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

_MAX_CANDIDATES = 64
_OPENING = re.compile(r"[{\[]")


class Rejection(Exception):
    def __init__(self, cause: FeedbackCause, problem: str) -> None:
        super().__init__(problem)
        self.cause = cause


@functools.lru_cache(maxsize=256)
def _adapter(output: Any) -> tuple[TypeAdapter[Any], Schema]:
    try:
        adapter = TypeAdapter(output)
        return adapter, tidy(adapter.json_schema())
    except PydanticUserError:
        raise ConfigurationError(
            f"output={output!r} has no JSON form: use a Pydantic model or a plain type."
        ) from None


def output_schema(output: Any) -> Schema | None:
    if not isinstance(output, Hashable):
        raise ConfigurationError("output must be a type, such as a Pydantic model's class.")
    return None if output in (None, str) else _adapter(output)[1]


def typed(text: str, output: Any) -> Any:
    """The answer as the output type. JSON may stand in a fence or among prose."""
    if output in (None, str):
        return text
    adapter, text = _adapter(output)[0], unfenced(text)
    for candidate in () if text.startswith(("{", "[")) else (text, dumps(text)):
        with contextlib.suppress(ValidationError):
            return adapter.validate_json(candidate)
    problem, position, fitting = "it is not JSON of the required schema", 0, []
    for _ in range(_MAX_CANDIDATES):
        start = _OPENING.search(text, position)
        if start is None:
            break
        try:
            position = len(text)  # if it never closes, nothing inside it counts
            position = value_end(text, start.start())
            fitting.append(
                adapter.validate_json(dumps(with_all_digits(read_value(text, start.start())[0])))
            )
        except UnfinishedJSON as error:
            raise Rejection("output", str(error)) from None
        except BrokenJSON as error:
            problem = str(error)
        except ValidationError as error:
            problem = explain_invalid(error)
    if any(value != fitting[0] for value in fitting):
        raise Rejection("output", "it holds several values: give one, and no other text")
    if not fitting:
        raise Rejection("output", problem)
    return fitting[0]
