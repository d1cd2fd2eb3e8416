"""Checks an answer against the output type, the validator and the modules' reviews."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from fairlib.core.errors import ConfigurationError
from fairlib.core.message import DoneReason, Usage
from fairlib.core.output import Rejection, output_schema, parse_output
from fairlib.core.sync import call_off_loop, maybe_await
from fairlib.core.types import Verdict
from fairlib.runtime.execution import Execution


async def checked_answer(text: str, usage: Usage | None, run: Execution) -> None:
    spec = run.spec
    if output_schema(spec.output) and usage and usage.done_reason is DoneReason.LENGTH:
        raise Rejection("output", "it was cut off: give a shorter one")
    value = parse_output(text, spec.output)
    if spec.validator:
        context = [run.context] if _takes_context(spec.validator) else []
        verdict = await call_off_loop(spec.validator, value, *context)
        if not isinstance(verdict, Verdict):
            raise ConfigurationError(
                "A validator must return Verdict.approve() or Verdict.reject()."
            )
        if not verdict.approved:
            raise Rejection("answer", verdict.feedback)
    for module in spec.modules:
        review = await maybe_await(module.review(text, run.context))
        if review and not review.approved and run.can_retry:
            raise Rejection("answer", review.feedback)


def _takes_context(validator: Callable[..., Any]) -> bool:
    """Whether it needs a second argument."""
    try:
        inspect.signature(validator).bind(None)
    except TypeError:
        return True
    except ValueError:  # a built-in has no signature
        pass
    return False
