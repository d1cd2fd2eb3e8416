"""A run from start to end: take the session, record the input, loop, and record the end."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import asdict, replace
from typing import Any

from fairlib.core.context import PLAN_MODE
from fairlib.core.errors import ApprovalRequired, InputError, ToolError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import AgentEvent, RunFailedEvent, RunFinishedEvent, RunStartedEvent
from fairlib.core.ids import new_run_id
from fairlib.core.message import Message
from fairlib.core.output import Rejection, output_schema, parse_output, type_of_schema
from fairlib.core.records import End, Input
from fairlib.core.sync import suspends
from fairlib.core.types import Result
from fairlib.memory.questions import question_from
from fairlib.runtime.attempt import Attempt
from fairlib.runtime.authorization import report
from fairlib.runtime.callers import inside
from fairlib.runtime.calls import close_open_calls
from fairlib.runtime.execution import Execution, Parent
from fairlib.runtime.inbox import checked_input
from fairlib.runtime.loop import run_loop
from fairlib.runtime.spec import RunSpec
from fairlib.security.masking import Masker
from fairlib.storage.session_log import SessionLog
from fairlib.storage.session_state import RunState


async def execute(
    spec: RunSpec,
    log: SessionLog,
    question: Message | None,
    *,
    resume: bool = False,
    deps: Any = None,
    parent: Parent | None = None,
    listener: AgentEventBus | None = None,
    session: object = None,
    run_id: str | None = None,
    attempt: Attempt | None = None,
) -> Result[Any]:
    """Ask `question`, or with `resume` go on with the session's latest run if it has one.

    A `run_id` makes asking repeatable: if that run is the latest, it is resumed.
    """
    output_schema(spec.output)  # an unusable type is refused before anything is recorded
    last = None
    try:
        async with log.writing() as writer, spec.history.following(log.state):
            latest = log.state.latest_run
            latest = latest if latest and (resume or latest.run_id == run_id) else None
            if resume and latest is None and question is None:
                raise InputError(
                    f"Session {log.key.id!r} has no run to resume: check its id and user."
                )
            run_id, feed = latest.run_id if latest else run_id or new_run_id(), None
            if latest and latest.output_schema and spec.output is None:
                spec = replace(spec, output=type_of_schema(latest.output_schema))
            if attempt:
                if (opened := await attempt.open(writer, run_id)) is None:
                    assert latest is not None
                    return result_of(latest, spec.output, log.key.id, session)
                feed, spec = opened[0], replace(spec, inbox=opened[1])
            run = Execution(
                spec, writer, run_id, deps=deps, parent=parent, listener=listener, feed=feed
            )
            try:
                await _run_inside_modules(run, question, is_new=latest is None, attempt=attempt)
                result = result_of(run.run_state, spec.output, run.session_id, session)
                last = _last_event(run, RunFinishedEvent, result=result)
            except BaseException as error:
                try:
                    await _record_failure(run, error)
                finally:
                    last = _last_event(run, RunFailedEvent, error=error)
                raise
            finally:
                run.cancel_leftovers()
                if attempt and last:
                    await attempt.close(last)
    finally:
        if last:  # only now is the session free for whoever gets this event
            run.publish(last)
    return result


def _last_event(run: Execution, event_type: type[AgentEvent], /, **fields: Any) -> AgentEvent:
    if run.depth == 0:
        run.feed.seal()
    return run.numbered(event_type, **fields)


async def _run_inside_modules(
    run: Execution, question: Message | None, is_new: bool, attempt: Attempt | None
) -> None:
    parent = None if run.is_direct else run.parent
    above = {"parent_run_id": parent.run.run_id, "parent_call_id": parent.call_id} if parent else {}
    run.emit(RunStartedEvent, resumed=not is_new, **above)
    async with run.exits:
        run.exits.enter_context(inside(run))
        run.exits.enter_context(run.scope.entered())
        await run.enter_modules(run.spec.modules)
        if is_new:
            await _record_input(run, question)
        if attempt:
            attempt.on_input_recorded()
        await run_loop(run)
    run.is_broken_off = False


async def execute_nested(
    spec: RunSpec,
    log: SessionLog,
    prompt: str,
    parent: Parent,
    listener: AgentEventBus | None = None,
) -> Any:
    question, deps = question_from(prompt, (), spec.config.limits), parent.run.deps
    result = await execute(
        spec, log, question, resume=True, deps=deps, parent=parent, listener=listener
    )
    if result.pending:
        raise ApprovalRequired(result.pending)
    return result.output


async def checked_question(run: Execution, question: Message) -> Message:
    text = await checked_input(run, question.content)
    if text == question.content:
        return question
    # If a module removed some of the user's words, drop the copy in the metadata too.
    is_lost = "typed" in question.metadata and question.typed not in text
    kept = {**question.metadata, **({"typed": ""} if is_lost else {})}
    if text.startswith(question.content):  # what a module adds is not the user's own words
        kept.setdefault("typed", question.content)
    return replace(question, content=text, metadata=kept)


async def _record_input(run: Execution, question: Message | None) -> None:
    await run.update_spec()
    question = question and await checked_question(run, question)
    if earlier := run.state.latest_run:
        if approved := earlier.approved_calls:  # a yes is not taken back by a new message
            await run.calls.settle(approved)
        await _close_calls(run, "the user sent a new message instead")
    question = await run.spec.history.before_input(run.writer, question)
    # Headers often hold a key.
    options = {k: v for k, v in run.spec.run_options.items() if k != "extra_headers"}
    schema = output_schema(run.spec.output)
    client_tools = tuple(map(asdict, run.spec.client_tools))
    await run.record(Input(run.run_id, question, options, schema, client_tools))


async def _close_calls(run: Execution, why: str) -> None:
    """What waits for a person is denied, and reported as any denial is."""
    for call_id in (str(call.call_id) for call in run.run_state.open_calls):
        for request in run.run_state.suspended.get(call_id, ()):
            has_started = request.call_id == call_id and call_id in run.run_state.started
            if has_started or request.kind == "result":
                continue
            decision = run.run_state.decisions.get(request.call_id)
            if decision is None or not decision.approved:
                by, reason = (decision.by, decision.reason) if decision else (None, why)
                with contextlib.suppress(ToolError):  # an audit log that fails denies it too
                    report(run, request.call_id, request.tool_name, "denied", by or "user", reason)
    await close_open_calls(run.writer, why, run.calls.callers)


async def _record_failure(run: Execution, error: BaseException) -> None:
    """Leave a history that the next run can use. If the store is down, that run does it."""
    run_state = run.state.latest_run
    unfinished = run_state and run_state.run_id == run.run_id and run_state.answer is None
    is_ordinary = isinstance(error, Exception | asyncio.CancelledError) and not suspends(error)
    if run.writer.is_open and unfinished and is_ordinary:
        cancelled = isinstance(error, asyncio.CancelledError)
        with contextlib.suppress(Exception):
            await _close_calls(run, f"the run was {'cancelled' if cancelled else 'stopped'}")
            if cancelled and (seen := "".join(run.unrecorded_text).strip()):
                marks = {PLAN_MODE: True} if run.in_plan_mode else {}
                reply = Message("assistant", seen, metadata=marks)
                await run.record_feedback("guard", "interrupted", reply)
            why, kind = Masker().in_error(error), type(error).__name__
            await run.record(End("cancelled" if cancelled else "failed", None, why, kind))


def result_of(
    run_state: RunState, output_type: Any, session_id: str, session: object
) -> Result[Any]:
    try:
        output = run_state.answer and parse_output(run_state.answer.content, output_type)
    except Rejection as rejection:
        raise InputError(f"This run's answer is not of that output type: {rejection}.") from None
    usage = run_state.usage
    if own := run_state.answer and run_state.answer.usage:  # a check of it may have come later
        usage = replace(usage, done_reason=own.done_reason, raw_done_reason=own.raw_done_reason)
    return Result(
        output,
        usage,
        list(run_state.messages),
        run_state.pending,
        run_state.steps,
        run_state.run_id,
        session_id,
        session,
    )
