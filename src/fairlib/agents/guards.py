"""Notices a model that is going in circles."""

from __future__ import annotations

from fairlib.agents.run import Run
from fairlib.core.errors import LoopGuardError
from fairlib.core.events import GuardType, LoopGuardTrippedEvent

_REPEATS_AFTER_WARNING = 2


async def check(run: Run) -> None:
    """Warn once after a step, and stop a run that repeats itself in spite of the warning."""
    turn, setup = run.turn, run.setup
    if turn.last_feedback:
        return
    if turn.repeats >= setup.repeat_threshold + _REPEATS_AFTER_WARNING:
        names = ", ".join(call.tool_name for call in turn.calls.values())
        raise LoopGuardError(
            f"Stopped: the model repeated {names} {turn.repeats} times with the same result.",
            run.messages,
            setup.max_steps,
        )
    guards = (
        (GuardType.REPEAT_SIGNATURE, turn.repeats, setup.repeat_threshold, "repeat_warning"),
        (
            GuardType.CONSECUTIVE_ERROR,
            turn.failed_steps,
            setup.error_threshold,
            "error_warning",
        ),
    )
    for kind, count, threshold, slot in guards:
        if count == threshold:
            step = turn.steps - 1
            run.emit(
                LoopGuardTrippedEvent, guard_type=kind, count=count, threshold=threshold, step=step
            )
            await run.correct("guard", slot, None, count=count)
