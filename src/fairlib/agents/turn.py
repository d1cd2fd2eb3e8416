"""A run from start to end: take the session, record the input, drive the loop, and wind up."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fairlib.agents.callers import inside
from fairlib.agents.calls import close_open_calls
from fairlib.agents.log import SessionLog
from fairlib.agents.loop import drive
from fairlib.agents.question import question_from
from fairlib.agents.run import Parent, Run
from fairlib.agents.setup import Setup
from fairlib.agents.state import Turn
from fairlib.core.errors import ApprovalRequired, InputError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import RunFailedEvent, RunFinishedEvent, RunStartedEvent
from fairlib.core.ids import new_run_id
from fairlib.core.message import Message
from fairlib.core.records import End, Input
from fairlib.core.sync import resolved, suspends
from fairlib.core.typed import Rejection, output_schema, typed
from fairlib.core.types import Result
from fairlib.security.masking import Masker


async def take_turn(
    setup: Setup,
    log: SessionLog,
    question: Message | None,
    *,
    resume: bool = False,
    deps: Any = None,
    parent: Parent | None = None,
    listener: AgentEventBus | None = None,
    session: object = None,
    run_id: str | None = None,
    on_held: Callable[[], None] | None = None,
) -> Result[Any]:
    """Ask `question`, or with `resume` go on with the session's latest run if it has one.

    A `run_id` makes asking repeatable: if that run is the latest, it is resumed.
    """
    output_schema(setup.output)  # an unusable type is refused before anything is recorded
    async with log.writing() as writer:
        if on_held:
            on_held()
        latest = log.state.turn
        latest = latest if latest and (resume or latest.run_id == run_id) else None
        if resume and latest is None and question is None:
            raise InputError(f"Session {log.key.id!r} has no run to resume: check its id and user.")
        run_id = latest.run_id if latest else run_id or new_run_id()
        run = Run(setup, writer, run_id, deps=deps, parent=parent, listener=listener)
        above = (
            {"parent_run_id": parent.run.run_id, "parent_call_id": parent.call_id} if parent else {}
        )
        run.emit(RunStartedEvent, resumed=latest is not None, **above)
        try:
            async with contextlib.AsyncExitStack() as modules:
                modules.enter_context(inside(run))
                modules.enter_context(run.meter.running())
                for module in setup.modules:
                    around = module.around_run(run.context)
                    if isinstance(around, contextlib.AbstractAsyncContextManager):
                        await modules.enter_async_context(around)
                    else:
                        modules.enter_context(around)
                if latest is None:
                    await _begin(run, question)
                await drive(run)
            run.is_broken_off = False
            result = replace(result_of(run.turn, setup.output, run.session_id), session=session)
        except (Exception, asyncio.CancelledError) as error:
            await _wind_up(run, error)
            raise
        finally:
            run.cancel_leftovers()
            if setup.memory:
                await setup.memory.catch_up(log.state)
    run.emit(RunFinishedEvent, result=result)
    return result


async def take_nested_turn(
    setup: Setup,
    log: SessionLog,
    prompt: str,
    parent: Parent,
    listener: AgentEventBus | None = None,
) -> Any:
    question, deps = question_from(prompt, (), setup.config.limits), parent.run.deps
    result = await take_turn(
        setup, log, question, resume=True, deps=deps, parent=parent, listener=listener
    )
    if result.pending:
        raise ApprovalRequired(result.pending)
    return result.output


async def _begin(run: Run, question: Message | None) -> None:
    for module in run.setup.modules:
        if question:
            text = await resolved(module.on_input(question.content, run.context))
            if text is not None:
                # Typed words that a module has taken out must not live on beside the text.
                lost = {"typed": ""} if question.typed not in text else {}
                kept = {**question.metadata, **(lost if "typed" in question.metadata else {})}
                question = replace(question, content=text, metadata=kept)
    await close_open_calls(run.writer, "the user sent a new message instead")
    if run.setup.memory:
        await run.record(await run.setup.memory.snapshot(run.state))
    await run.record(Input(run.run_id, question))


async def _wind_up(run: Run, error: BaseException) -> None:
    """Leave a history that the next turn can use. If the store is down, that turn does it."""
    turn = run.state.turn
    unfinished = turn and turn.run_id == run.run_id and turn.answer is None
    if run.writer.is_open and unfinished and not suspends(error):
        cancelled = isinstance(error, asyncio.CancelledError)
        with contextlib.suppress(Exception):
            how = "cancelled" if cancelled else "stopped"
            await close_open_calls(run.writer, f"the run was {how}", run.calls.callers)
            if cancelled and (seen := "".join(run.unrecorded_text).strip()):
                await run.correct("guard", "interrupted", Message("assistant", seen))
            why = Masker().in_error(error)
            await run.record(End("cancelled" if cancelled else "failed", error=why))
    run.emit(RunFailedEvent, error=error)


def result_of(turn: Turn, output_type: Any, session_id: str) -> Result[Any]:
    try:
        output = turn.answer and typed(turn.answer.content, output_type)
    except Rejection as rejection:
        raise InputError(f"This run's answer is not of that output type: {rejection}.") from None
    return Result(
        output, turn.usage, list(turn.messages), turn.pending, turn.steps, turn.run_id, session_id
    )
