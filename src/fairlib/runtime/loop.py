"""The agent loop.

Each pass settles the calls that have no result, or else asks the planner for the next step. It goes
by the session's log alone, so a fresh start and a resume after an approval or a crash are the same.
"""

from __future__ import annotations

from fairlib.core.context import PLAN_MODE
from fairlib.core.errors import (
    MaxStepsExceeded,
    PlannerParseError,
    ValidatorRejectedError,
)
from fairlib.core.events import AgentStepEvent, PlannerParseErrorEvent
from fairlib.core.ids import new_call_id
from fairlib.core.message import (
    PUT_OFF,
    Action,
    FinalAnswer,
    Message,
    Thought,
    ToolCallBatch,
    with_fields,
)
from fairlib.core.output import Rejection
from fairlib.core.records import End, Step
from fairlib.core.sync import maybe_await
from fairlib.runtime import guards
from fairlib.runtime.answers import checked_answer
from fairlib.runtime.compaction import SUMMED_USAGE, compact
from fairlib.runtime.execution import Execution
from fairlib.runtime.inbox import take_messages
from fairlib.tools.hooking import before_model

# How much of an unusable reply the model is shown again.
_QUOTED_CHARS = 2_000


async def run_loop(run: Execution) -> None:
    """Go on until the run has its answer, or waits for a person."""
    run_state = run.run_state
    while run_state.answer is None:
        await run.update_spec()
        if run_state.open_calls:
            await run.calls.settle(run_state.open_calls)
            if run_state.open_calls:
                return
            continue
        await guards.check(run)
        if run_state.steps >= run.spec.max_steps:
            raise MaxStepsExceeded(
                f"No answer after {run_state.steps} steps: raise max_steps, or simplify the task.",
                run.messages,
                run.spec.max_steps,
            )
        await take_messages(run)
        calls: list[Action] = []
        for module in run.spec.modules:
            if wanted := module.next_calls(run.context):
                calls += await maybe_await(wanted) or ()
        if calls:
            await _record_calls(run, ToolCallBatch(Thought(""), calls), {})
            continue
        await compact(run)
        requests_before = run.meter.requests
        try:
            step = await _plan_step(run)
        except PlannerParseError as error:
            await _record_parse_error(run, error, _marks(run, requests_before))
            continue
        if isinstance(step, FinalAnswer):
            await _record_answer(run, step, _marks(run, requests_before))
        else:
            await _record_calls(run, step, _marks(run, requests_before))


def _marks(run: Execution, requests_before: int) -> dict[str, bool]:
    """What the metadata of a step's reply says of how it came about."""
    marks = {SUMMED_USAGE: run.meter.requests > requests_before + 1, PLAN_MODE: run.in_plan_mode}
    return {name: True for name, holds in marks.items() if holds}


async def _plan_step(run: Execution) -> FinalAnswer | ToolCallBatch:
    spec = run.spec
    history = await spec.history.messages(run.state)
    if spec.modules:
        history = run.editable(history)
    for module in spec.modules:
        changed = await maybe_await(module.on_context(history, run.context))
        history = history if changed is None else changed
    step = run.run_state.steps
    if run.hooks:
        history = await before_model(run.hooks, step, history, run.emit)
    run.emit(AgentStepEvent, step=step, max_steps=spec.max_steps, history_length=len(history))
    counted = run.meter.requests
    planned = await spec.planner.anext_step(history, await run.step_request())
    if planned.usage and run.meter.requests == counted:  # a planner of the user's own
        run.meter.add(planned.usage)
    return planned


async def _record_calls(run: Execution, step: ToolCallBatch, marks: dict[str, bool]) -> None:
    taken = run.state.provider_ids
    calls: list[Action] = []
    for action in step.actions:
        theirs = action.call_id  # sent back to the provider, unless it has used this id before
        fresh = theirs not in taken and all(theirs != call.provider_id for call in calls)
        ours = new_call_id()
        calls.append(with_fields(action, call_id=ours, provider_id=theirs if fresh else None))
    if not calls:
        await _record_parse_error(run, PlannerParseError("it holds no action"), marks)
        return
    await run.record(Step(_assistant_message(step, step.thought.text, marks, calls)))


async def _record_answer(run: Execution, step: FinalAnswer, marks: dict[str, bool]) -> None:
    text = step.text
    for module in reversed(run.spec.chain_modules):
        changed = await maybe_await(module.on_output(text, run.context))
        text = text if changed is None else changed
    reply = _assistant_message(step, text, marks)
    try:
        await checked_answer(text, step.usage, run)
    except Rejection as rejection:
        if not run.can_retry:
            attempts = run.run_state.rejected_answers + 1
            raise ValidatorRejectedError(attempts, str(rejection), text) from None
        await run.record_feedback(rejection.cause, "answer_retry", reply, problem=rejection)
        return
    if run.spec.inbox and not await run.spec.inbox.close():  # it could not see them yet
        await take_messages(run, reply)
    else:
        await run.record(End("answered", reply))


async def _record_parse_error(
    run: Execution, error: PlannerParseError, marks: dict[str, bool]
) -> None:
    attempt = run.run_state.parse_failures + 1
    again = attempt < run.spec.max_parse_attempts
    run.emit(
        PlannerParseErrorEvent,
        attempt=attempt,
        raw_output=error.raw_output,
        will_retry=again,
        step=run.run_state.steps,
    )
    if not again:
        raise PlannerParseError(
            f"The model gave no usable reply in {attempt} attempts ({error}): try a larger model.",
            error.raw_output,
        ) from error
    quoted = error.raw_output[:_QUOTED_CHARS].strip() or "(nothing)"
    reply = Message("assistant", quoted, metadata={"rejected": True, **marks}, usage=error.usage)
    await run.record_feedback("parse", "parse_retry", reply, problem=error)


def _assistant_message(
    step: FinalAnswer | ToolCallBatch,
    text: str,
    marks: dict[str, bool],
    calls: list[Action] | None = None,
) -> Message:
    """The model's reply as history keeps it: its reasoning stays, and its format does not."""
    reply = step.reply or Message("assistant", "")
    return Message(
        "assistant",
        text,
        calls,
        metadata=marks | ({PUT_OFF: reply.metadata[PUT_OFF]} if PUT_OFF in reply.metadata else {}),
        usage=step.usage,
        reasoning=reply.reasoning,
        carried=reply.carried,
        sources=reply.sources,
    )
