"""Checks an answer against the output type, the validator and the modules' reviews."""

from __future__ import annotations

from fairlib.agents.run import Run
from fairlib.core.errors import ConfigurationError
from fairlib.core.message import DoneReason, Usage
from fairlib.core.sync import call_off_loop, resolved
from fairlib.core.typed import Rejection, output_schema, typed
from fairlib.core.types import Verdict


async def checked_answer(text: str, usage: Usage | None, run: Run) -> None:
    setup = run.setup
    if output_schema(setup.output) and usage and usage.done_reason is DoneReason.LENGTH:
        raise Rejection("output", "it was cut off: give a shorter one")
    value = typed(text, setup.output)
    if setup.validator:
        verdict = await call_off_loop(setup.validator, value)
        if not isinstance(verdict, Verdict):
            raise ConfigurationError(
                "A validator must return Verdict.approve() or Verdict.reject()."
            )
        if not verdict.approved:
            raise Rejection("answer", verdict.feedback)
    for module in setup.modules:
        review = await resolved(module.review(text, run.context))
        if review and not review.approved and run.can_retry:
            raise Rejection("answer", review.feedback)
