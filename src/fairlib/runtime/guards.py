"""Notices a model that is going in circles."""

from __future__ import annotations

from fairlib.core.errors import LoopGuardError
from fairlib.core.events import GuardType, LoopGuardTrippedEvent
from fairlib.runtime.execution import Execution

_REPEATS_AFTER_WARNING = 2


async def check(run: Execution) -> None:
    """Warn once after a step, and stop a run that repeats itself in spite of the warning."""
    run_state, spec = run.run_state, run.spec
    if run_state.last_feedback:
        return
    if run_state.repeats >= spec.repeat_threshold + _REPEATS_AFTER_WARNING:
        names = ", ".join(call.tool_name for call in run_state.calls.values())
        raise LoopGuardError(
            f"Stopped: the model repeated {names} {run_state.repeats} times with the same result.",
            run.messages,
            spec.max_steps,
        )
    guards = (
        (GuardType.REPEAT_SIGNATURE, run_state.repeats, spec.repeat_threshold, "repeat_warning"),
        (
            GuardType.CONSECUTIVE_ERROR,
            run_state.failed_steps,
            spec.error_threshold,
            "error_warning",
        ),
    )
    for kind, count, threshold, slot in guards:
        if count == threshold:
            step = run_state.steps - 1
            run.emit(
                LoopGuardTrippedEvent, guard_type=kind, count=count, threshold=threshold, step=step
            )
            await run.record_feedback("guard", slot, None, count=count)
