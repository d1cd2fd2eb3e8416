"""An interface's rules for runs: one to a session, so many at once, and its way of sharing."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Collection
from typing import Any

from fairlib.agents.agent import Agent
from fairlib.agents.run import Run
from fairlib.agents.session import Session
from fairlib.core.errors import FairlibError, InputError, SessionConflictError
from fairlib.core.message import Message
from fairlib.core.sharing import Sharing, project_sharing
from fairlib.core.sync import SUSPEND, cancel_and_wait

_SECONDS_BETWEEN_LOOKS = 0.5
_log = logging.getLogger("fairlib")


class TooManyRunsError(FairlibError):
    pass


async def going_in(session: Session) -> Run | None:
    """The session's run, if any process is working on it."""
    run = await session.alatest_run()
    return run if run and await run.astatus() == "running" else None


async def failure_of(run: Run) -> Exception | None:
    """Waits until it stops."""
    try:
        await run.aresult()
    except Exception as error:
        return error
    return None


class Runs:
    """Processes with the same `service` take over each other's runs."""

    def __init__(
        self,
        agents: Collection[Agent],
        most: int,
        sharing: Sharing = "private",
        service: str | None = None,
    ) -> None:
        self._agents = agents
        self._most = most
        self._sharing = sharing
        self._service = service
        self._starting: set[tuple[str | None, str]] = set()

    @contextlib.asynccontextmanager
    async def _admitted(self, session: Session) -> AsyncIterator[None]:
        busy = "This session has a run: wait for it, cancel it, or send it a message."
        if (key := (session.user, session.id)) in self._starting:
            raise SessionConflictError(busy)
        self._starting.add(key)
        token = project_sharing.set(self._sharing)
        try:
            if await going_in(session):
                raise SessionConflictError(busy)
            if sum(agent.run_count for agent in self._agents) >= self._most:
                raise TooManyRunsError(
                    f"{self._most} runs are going (server.max_runs): try again soon."
                )
            yield
        finally:
            project_sharing.reset(token)
            self._starting.remove(key)

    async def start(self, session: Session, prompt: str | Message, **arguments: Any) -> Run:
        async with self._admitted(session):
            return await session.astart(prompt, service=self._service, **arguments)

    async def resume(self, session: Session) -> tuple[Run, int]:
        """Its latest run, and the number that the new events follow."""
        async with self._admitted(session):
            if (run := await session.alatest_run()) is None:
                raise InputError("This session has no run to resume.")
            after = await run.alast_sequence()
            return await run.aresume(service=self._service), after

    @contextlib.asynccontextmanager
    async def taking_over(self, agent: Agent) -> AsyncIterator[None]:
        """Meanwhile, go on with the service's runs whose process has gone."""
        # A resume waits if another process was first, and must not hold up the other runs.
        resuming: dict[str, asyncio.Task[None]] = {}

        async def take_over(run: Run) -> None:
            try:
                with contextlib.suppress(SessionConflictError, TooManyRunsError):
                    async with self._admitted(run.session):
                        await run.aresume()
            except Exception as error:
                _log.warning("A run could not be taken over (%s)", type(error).__name__)
            finally:
                del resuming[run.id]

        async def watch(service: str) -> None:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
                with contextlib.suppress(FairlibError):  # the store may come back
                    for run in await agent.aorphans(service):
                        if run.id not in resuming:
                            resuming[run.id] = asyncio.create_task(take_over(run))

        watching = [asyncio.create_task(watch(self._service))] if self._service else []
        try:
            yield
        finally:
            await cancel_and_wait(*watching)
            await cancel_and_wait(*resuming.values(), like=asyncio.CancelledError(SUSPEND))
