"""Checks an answer against the output type and the validator."""

from __future__ import annotations

import contextlib
import functools
import re
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from fairlib.agents.setup import Setup
from fairlib.core.errors import ConfigurationError
from fairlib.core.interfaces.tools import explain_invalid
from fairlib.core.jsontext import BrokenJSON, dumps, read_value, unfenced
from fairlib.core.records import FeedbackCause
from fairlib.core.schema import Schema, tidy
from fairlib.core.sync import call_off_loop
from fairlib.core.types import Verdict

_MAX_CANDIDATES = 16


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
    return None if output in (None, str) else _adapter(output)[1]


def typed(text: str, output: Any) -> Any:
    """The answer as the output type. JSON may stand in a fence or among prose."""
    if output in (None, str):
        return text
    adapter, text = _adapter(output)[0], unfenced(text)
    problem, position = None, 0
    candidates = [] if text.startswith(("{", "[")) else [text, dumps(text)]
    for candidate in candidates:
        with contextlib.suppress(ValidationError):
            return adapter.validate_json(candidate)
    for _ in range(_MAX_CANDIDATES):
        start = re.compile(r"[{\[]").search(text, position)
        if start is None:
            break
        try:
            value, position = read_value(text, start.start())
            return adapter.validate_json(dumps(value))
        except BrokenJSON as error:
            problem = problem or str(error)
            break
        except ValidationError as error:
            problem = explain_invalid(error)
    raise Rejection("output", problem or "it is not JSON of the required schema")


async def checked_answer(text: str, setup: Setup) -> None:
    value = typed(text, setup.output)
    if setup.validator:
        verdict = await call_off_loop(setup.validator, value)
        if not isinstance(verdict, Verdict):
            raise ConfigurationError(
                "A validator must return Verdict.approve() or Verdict.reject()."
            )
        if not verdict.approved:
            raise Rejection("answer", verdict.feedback)
