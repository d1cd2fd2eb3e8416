"""Runs that go on whether or not anyone is reading, and whose events can be read from any point."""

from __future__ import annotations

import asyncio
import contextlib
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import Any

from fairlib.agents.session import Session
from fairlib.core.errors import FairlibError, RunCancelledError, SessionConflictError
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import AgentEvent, CitationVerificationEvent, ModelInvocationEvent
from fairlib.core.grounding import CitationReport
from fairlib.core.ids import new_run_id
from fairlib.core.message import Message
from fairlib.core.sharing import Sharing, project_sharing
from fairlib.core.sync import SUSPEND, cancel_and_wait
from fairlib.core.types import Result

EVENTS_KEPT = 50_000
# Of runs that have ended. Their sessions keep the outcome.
RUNS_KEPT, EVENTS_OF_ENDED_RUNS = 500, 100_000


class TooManyRunsError(FairlibError):
    pass


class LiveRun:
    """Its events count from 1."""

    def __init__(self, session: Session) -> None:
        self.id = new_run_id()
        self.user, self.session_id = session.user, session.id
        self.result: Result[Any] | None = None
        self.error: Exception | None = None
        self.citations: CitationReport | None = None
        self.events: deque[AgentEvent] = deque(maxlen=EVENTS_KEPT)
        self.count = 0
        self.task: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()

    @property
    def status(self) -> str:
        if self.error:
            return "cancelled" if isinstance(self.error, RunCancelledError) else "failed"
        return "running" if self.result is None else "paused" if self.result.pending else "answered"

    def receive(self, event: AgentEvent) -> None:
        with contextlib.suppress(RuntimeError):
            if asyncio.get_running_loop() is self._loop:
                if isinstance(event, ModelInvocationEvent):  # it would keep the history in memory
                    event = replace(event, messages=(), reply=None)
                elif isinstance(event, CitationVerificationEvent) and not event.agent_name:
                    self.citations = event.report
                self.events.append(event)
                self.count += 1
                self.wake_readers()
                return
        self._loop.call_soon_threadsafe(self.receive, event)

    def wake_readers(self) -> None:
        news, self._news = self._news, asyncio.Event()
        news.set()

    async def batches(
        self, after: int = 0, patience: float | None = None
    ) -> AsyncIterator[list[tuple[int, AgentEvent]]]:
        """What is new each time, until the run ends. It is empty after `patience` seconds."""
        while after < self.count or self.status == "running":
            if after >= self.count:
                try:
                    async with asyncio.timeout(patience):
                        await self._news.wait()
                except TimeoutError:
                    yield []
                continue
            unread = min(self.count - after, len(self.events))
            newest = list(
                zip(range(self.count, self.count - unread, -1), reversed(self.events), strict=False)
            )
            after = self.count
            yield newest[::-1]

    def cancel(self) -> None:
        if self.task:
            self._loop.call_soon_threadsafe(self.task.cancel)

    async def wait(self) -> None:
        if self.task:
            await asyncio.wait([self.task])


class Runs:
    def __init__(self, most: int, sharing: Sharing = "private") -> None:
        self._sharing = sharing
        self._most = most
        self._active: dict[tuple[str | None, str], LiveRun] = {}
        self._by_id: dict[str, LiveRun] = {}
        self._ended: OrderedDict[str, int] = OrderedDict()
        self._ended_events = 0

    def find(self, id: str, user: str | None) -> LiveRun | None:
        return run if (run := self._by_id.get(id)) and run.user == user else None

    def active_in(self, session: Session) -> LiveRun | None:
        return self._active.get((session.user, session.id))

    def start(
        self,
        session: Session,
        prompt: str | Message | None,
        changes: Mapping[str, Any] | None = None,
    ) -> LiveRun:
        """Without a prompt, it resumes the session's run. `changes` are to that run's `Setup`."""
        question = None if prompt is None else session._question(prompt)
        if self.active_in(session):
            raise SessionConflictError(
                "This session has a run: wait for it, cancel it, or send it a message."
            )
        if len(self._active) >= self._most:
            raise TooManyRunsError(
                f"{self._most} runs are going (server.max_runs): try again soon."
            )
        run, listener = LiveRun(session), AgentEventBus()
        listener.subscribe(AgentEvent, run.receive)
        self._active[session.user, session.id] = self._by_id[run.id] = run

        async def work() -> None:
            project_sharing.set(self._sharing)
            how = {"listener": listener, "resume": prompt is None, "run_id": run.id}
            try:
                run.result = await session._take_turn(question, None, None, True, changes, **how)
            except Exception as error:
                run.error = error.with_traceback(None)

        run.task = asyncio.create_task(work())
        run.task.add_done_callback(lambda _: self._end(run))
        return run

    def _end(self, run: LiveRun) -> None:
        if run.status == "running":
            run.error = RunCancelledError("The run was cancelled.")
        del self._active[run.user, run.session_id]
        run.wake_readers()
        self._ended[run.id] = len(run.events)
        self._ended_events += len(run.events)
        while len(self._ended) > RUNS_KEPT or self._ended_events > EVENTS_OF_ENDED_RUNS:
            oldest, events = self._ended.popitem(last=False)
            self._ended_events -= events
            del self._by_id[oldest]

    def forget(self, session: Session) -> None:
        """Drop what is kept of a deleted session's runs."""
        for run in list(self._by_id.values()):
            if (run.user, run.session_id) == (session.user, session.id) and run.id in self._ended:
                self._ended_events -= self._ended.pop(run.id)
                del self._by_id[run.id]

    async def suspend_all(self) -> None:
        """They can be resumed after a restart."""
        tasks = [run.task for run in self._active.values() if run.task]
        await cancel_and_wait(*tasks, like=asyncio.CancelledError(SUSPEND))
