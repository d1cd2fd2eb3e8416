"""Runs the triggers of the settings beside an interface."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from fairlib.agents.agent import Agent
from fairlib.core.errors import ConfigurationError, describe
from fairlib.core.events import WorkEvent
from fairlib.core.server_settings import TriggerSettings
from fairlib.core.sync import cancel_and_wait
from fairlib.durable.continuous import ContinuousRunner
from fairlib.durable.triggers import FileTrigger, TimerTrigger, Trigger


def _trigger(given: TriggerSettings, number: int) -> Trigger:
    name, yields = given.name or f"trigger-{number}", given.interruptible
    if given.watch is None:
        return TimerTrigger(
            given.prompt,
            every=given.every,
            cron=given.cron,
            timezone=given.timezone,
            name=name,
            interruptible=yields,
        )
    if given.every or given.cron:
        raise ConfigurationError(f"Give {name} one of every, cron and watch.")
    return FileTrigger(given.prompt, given.watch, name=name, interruptible=yields)


def _line(event: WorkEvent) -> str:
    outcome = describe(event.error) if event.error else event.result.output if event.result else ""
    if event.result and event.result.pending:
        outcome = f"it waits for approval in session {event.result.session_id}"
    return f"{time.strftime('%H:%M:%S')} {event.source} {event.change} {outcome or ''}".strip()


@contextlib.asynccontextmanager
async def monitoring(agent: Agent, show: Callable[[str], object]) -> AsyncIterator[None]:
    if not agent.config.triggers or agent.config.distrusts("triggers"):
        yield
        return
    triggers = [_trigger(given, number) for number, given in enumerate(agent.config.triggers, 1)]
    subscription = agent.events.subscribe(WorkEvent, lambda event: show(_line(event)))
    running = asyncio.create_task(ContinuousRunner(agent, triggers).arun())
    try:
        yield
    finally:
        agent.events.unsubscribe(subscription)
        await cancel_and_wait(running)
