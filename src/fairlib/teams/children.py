"""The children of one run: tasks that go on beside it, each a nested run with a budget."""

from __future__ import annotations

import asyncio
import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import BaseModel

from fairlib.agents.tracing import FORMAT_VERSION, TraceEventRecord
from fairlib.core.context import Context
from fairlib.core.errors import (
    ApprovalRequired,
    BudgetExceededError,
    MaxStepsExceeded,
    StoreError,
    ToolError,
    suggestion,
)
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import AgentEvent, ModelReasoningEvent, ModelStreamEvent
from fairlib.core.sync import cancel_and_wait, suspends
from fairlib.runtime.callers import watching
from fairlib.runtime.execution import Execution
from fairlib.runtime.inbox import Inbox
from fairlib.runtime.writes import report_of, writes_of_call
from fairlib.security.masking import Masker
from fairlib.storage.child_files import STATE, create_files, folder_of, log_of
from fairlib.teams.delegate import Delegate

Status = Literal["running", "completed", "failed", "out of budget", "timed out", "cancelled"]


class Child(BaseModel):
    """`task_id` is the id of the call that spawned it, and `folder` holds its files.

    `writes` is set once it is stopped, or left behind by its parent's run without a report.
    """

    id: str
    task_id: str
    task: str
    tools: list[str] | None
    max_steps: int
    max_tokens: int
    seconds: float
    status: Status = "running"
    summary: str = ""
    folder: str | None = None
    writes: str = ""
    reported: bool = False


class Children:
    def __init__(self, ctx: Context[Any], root: Path, role: str) -> None:
        self.root = root
        self._role = role
        self._run = ctx
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._inboxes: defaultdict[str, Inbox] = defaultdict(Inbox)
        self._saving = asyncio.Lock()
        self.all = {saved["id"]: Child(**saved) for saved in ctx.state(STATE) or ()}

    @property
    def running(self) -> list[Child]:
        return [child for child in self.all.values() if child.status == "running"]

    def find(self, id: str) -> Child:
        for child in self.all.values():
            if id.strip() in (child.id, child.task_id):
                return child
        raise ToolError(f"There is no child {id!r}. {suggestion(id, self.all)}")

    async def save(self) -> None:
        async with self._saving:
            await self._run.asave_state(STATE, list(self.all.values()))

    def start(self, child: Child, ctx: Context[Any]) -> None:
        """After a pause or a crash this resumes it."""
        if child.status == "running" and child.id not in self._tasks:
            self._tasks[child.id] = asyncio.create_task(self._work(child, ctx))

    def send(self, child: Child, text: str) -> None:
        if not (child.status == "running" and self._inboxes[child.id].put(text)):
            raise ToolError(f"{child.id} takes no more messages: it has ended.")

    async def _work(self, child: Child, ctx: Context[Any]) -> None:
        inbox = self._inboxes[child.id]
        try:
            limits = (child.tools, child.max_steps, child.max_tokens)
            worker = Delegate(self._role, *limits, inbox, self._run_log(child))
            async with asyncio.timeout(child.seconds):
                key = f"{child.task_id}.child"
                with watching(apart=True):
                    child.summary = await ctx.arun(worker, child.task, key=key, name=child.id)
            child.status = "completed"
        except (ApprovalRequired, StoreError):
            raise
        except TimeoutError:
            child.status, child.summary = "timed out", f"It had {child.seconds:g} s."
        except Exception as error:
            spent = isinstance(error, BudgetExceededError | MaxStepsExceeded)
            child.status = "out of budget" if spent else "failed"
            child.summary = Masker().in_error(error)

    def _run_log(self, child: Child) -> AgentEventBus:
        create_files(self.root, child.task_id)
        listener, masker = AgentEventBus(), Masker()

        def write(event: AgentEvent) -> None:
            if not isinstance(event, ModelStreamEvent | ModelReasoningEvent):
                line = {"version": FORMAT_VERSION, **asdict(TraceEventRecord.of(event, masker))}
                with log_of(self.root, child.task_id).open("a", encoding="utf-8") as log:
                    log.write(json.dumps(line) + "\n")

        listener.subscribe(AgentEvent, write)
        return listener

    async def wait(self, wanted: list[Child], ctx: Context[Any]) -> None:
        """Raises `ApprovalRequired` for all of them that wait for a person."""
        for child in self.running:
            self.start(child, ctx)
        tasks = [self._tasks[child.id] for child in wanted if child.id in self._tasks]
        if tasks:
            await asyncio.wait(tasks)
        await self.save()
        requests = []
        for error in (task.exception() for task in tasks if not task.cancelled()):
            if isinstance(error, ApprovalRequired):
                requests += error.requests
            elif error:
                raise error
        if requests:
            raise ApprovalRequired(requests)

    async def cancel(self, children: list[Child]) -> None:
        await cancel_and_wait(*(self._tasks[c.id] for c in children if c.id in self._tasks))
        for child in children:
            if child.status == "running":
                child.status, child.summary = "cancelled", "It was stopped before it finished."
        await self.save()

    async def wind_up(self, error: BaseException | None, paused: bool) -> None:
        """Children end with their parent's run. If that will be resumed, so will they."""
        try:
            if paused and self._tasks:
                await asyncio.wait(self._tasks.values())
        finally:
            await cancel_and_wait(*self._tasks.values(), like=error)
        if paused or suspends(error):
            if self._tasks:
                await self.save()
        elif self._tasks or self.running:
            for child in self.all.values():
                if not child.reported and (child.id in self._tasks or child.status == "running"):
                    child.writes = await self._writes_of(child)
            await self.cancel(self.running)

    async def _writes_of(self, child: Child) -> str:
        log = cast(Execution, self._run._run).writer.log
        return report_of(await writes_of_call(log.store, log.key, child.task_id))

    async def left_behind(self) -> str:
        """What the model has not been told: the writes of an earlier run's children."""
        for child in self.running:  # that run crashed, or paused
            child.writes = await self._writes_of(child)
        unknown = (child for child in self.all.values() if child.writes and not child.reported)
        return "\n\n".join(
            f"Your earlier helper {child.id} ({child.status}) had the task: {child.task[:200]}"
            f"{child.writes}"
            for child in unknown
        )

    async def listing(self) -> str:
        lines = []
        for child in list(self.all.values()):
            stopped = child.status not in ("running", "completed")
            writes = await self._writes_of(child) if stopped else ""
            lines.append(f"{child.id}: {child.status}: {child.task[:200]}{writes}")
        return "\n".join(lines)

    async def reports(self, children: list[Child]) -> str:
        for child in children:
            child.writes = "" if child.status == "completed" else await self._writes_of(child)
            child.reported = child.status != "running"
        await self.save()
        return "\n\n".join(map(self._report, children))

    def _report(self, child: Child) -> str:
        folder = folder_of(self.root, child.task_id)
        names = sorted(path.name for path in folder.glob("*") if path.is_file())
        artifacts = f"{', '.join(names)} (in {folder})" if names else "none"
        return (
            f"{child.id}\nStatus: {child.status}\nSummary: {child.summary}\nArtifacts: {artifacts}"
            f"{child.writes}"
        )
