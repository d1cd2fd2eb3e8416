"""A run from start to end: take the session, record the input, drive the loop, and wind up."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from dataclasses import replace
from typing import Any

from fairlib.agents.calls import close_open_calls
from fairlib.agents.log import SessionLog
from fairlib.agents.loop import drive
from fairlib.agents.run import Parent, Run
from fairlib.agents.setup import Setup
from fairlib.core.errors import InputError, describe
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import RunFailedEvent, RunFinishedEvent, RunStartedEvent
from fairlib.core.message import Message
from fairlib.core.records import End, Input
from fairlib.core.sync import resolved
from fairlib.core.typed import Rejection, output_schema, typed
from fairlib.core.types import Result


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
) -> Result[Any]:
    """Ask `question`, or with `resume` go on with the session's latest run if it has one."""
    output_schema(setup.output)  # an unusable type is refused before anything is recorded
    async with log.writing() as writer:
        latest = log.state.turn if resume else None
        if resume and latest is None and question is None:
            raise InputError(f"Session {log.key.id!r} has no run to resume: check its id and user.")
        run_id = latest.run_id if latest else f"run_{secrets.token_hex(8)}"
        run = Run(setup, writer, run_id, deps=deps, parent=parent, listener=listener)
        above = (
            {"parent_run_id": parent.run.run_id, "parent_call_id": parent.call_id} if parent else {}
        )
        run.emit(RunStartedEvent, resumed=latest is not None, **above)
        try:
            async with contextlib.AsyncExitStack() as modules:
                modules.enter_context(run.meter.running())
                for module in setup.modules:
                    await modules.enter_async_context(module.around_run(run.context))
                if latest is None:
                    await _begin(run, question)
                await drive(run)
            result = replace(_result(run), session=session)
        except (Exception, asyncio.CancelledError) as error:
            await _wind_up(run, error)
            raise
        finally:
            run.cancel_leftovers()
            if setup.memory:
                await setup.memory.catch_up(log.state)
    run.emit(RunFinishedEvent, result=result)
    return result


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
    if run.writer.is_open and turn and turn.run_id == run.run_id and turn.answer is None:
        cancelled = isinstance(error, asyncio.CancelledError)
        with contextlib.suppress(Exception):
            await close_open_calls(
                run.writer, "the run was " + ("cancelled" if cancelled else "stopped")
            )
            await run.record(End("cancelled" if cancelled else "failed", error=describe(error)))
    run.emit(RunFailedEvent, error=error)


def _result(run: Run) -> Result[Any]:
    turn = run.turn
    try:
        output = turn.answer and typed(turn.answer.content, run.setup.output)
    except Rejection as rejection:
        raise InputError(f"This run's answer is not of that output type: {rejection}.") from None
    return Result(
        output, turn.usage, run.messages, turn.pending, turn.steps, run.run_id, run.session_id
    )
