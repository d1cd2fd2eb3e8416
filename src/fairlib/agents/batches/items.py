"""Whether the stored run of a batch's item is kept, or the item runs again."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from fairlib.core.errors import InputError
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.records import ModuleState, Started, Step
from fairlib.storage.session_log import SessionLog

if TYPE_CHECKING:
    from fairlib.agents.batches.fingerprint import Fingerprint

_STATE = "fairlib.batch"


class StoredItem:
    """Each run of an item has a session, so none is written over.

    The first session's state has the number of the latest run, the fingerprint under which that
    began, and whether its batch has finished.
    """

    def __init__(self, first: SessionLog, fingerprint: Fingerprint, fresh: bool) -> None:
        self._first, self._now, self._fresh = first, fingerprint, fresh

    @property
    def _state(self) -> dict[str, Any]:
        return dict(self._first.state.module_state.get(_STATE) or {})

    async def _run(self, number: int) -> SessionLog:
        key = SessionKey(None, f"{self._first.key.id}.{number}")
        log = SessionLog(self._first.store, key) if number else self._first
        await log.refresh()
        return log

    async def _latest(self) -> SessionLog:
        await self._first.refresh()
        number = self._state.get("run", 0)
        return await self._run(number) if number else self._first

    async def _choice(self, log: SessionLog) -> Literal["keep", "again", "refuse"]:
        then, now = self._state, self._now
        if self._fresh:
            return "again"
        records = [record for _, record in await log.store.load(log.key, whole=True)]
        wrote = any(isinstance(record, Started) for record in records)
        steps = (record.message for record in records if isinstance(record, Step))
        called = [call.tool_name for step in steps for call in step.tool_calls or ()]
        if not then:  # stored without a fingerprint, so whatever it read may have changed
            return "keep" if wrote or not (called or now.reads_unasked) else "again"
        same_agent = then["agent"] == now.agent
        same_files = then["project"] == now.project
        answered = log.state.latest_run and log.state.latest_run.answer
        if wrote:  # its writes must not be made twice; an unanswered run can go on after them
            return "refuse" if answered and not same_agent else "keep"
        if then.get("finished"):
            same = same_agent and same_files and then["address"] == now.address
            return "keep" if same and now.covers(called) else "again"
        # One that has read no file yet may have its first step paid for in a provider's batch.
        return "keep" if same_agent and (same_files or not (called or answered)) else "again"

    async def spent(self) -> float:
        """Nothing for the run of a finished batch that is to be done again."""
        log = await self._latest()
        has_ended = self._fresh or self._state.get("finished")
        return 0 if has_ended and await self._choice(log) == "again" else log.state.spent.known_cost

    async def open(self) -> SessionLog:
        """The session whose answer is to be read, or whose run is to start or go on."""
        async with self._first.writing() as writer:
            log = await self._latest()
            choice = await self._choice(log)
            if choice == "refuse":
                raise InputError(
                    "This item was answered before the agent or its documents changed, and made "
                    f"calls with effects, so it did not run again. Session {log.key.id!r} has that "
                    "answer. A new id, or --fresh, runs the whole batch again."
                )
            if choice == "keep" and log.state.latest_run:
                then, now = self._state, (self._now.agent, self._now.project)
                if not then or (
                    not log.state.latest_run.answer and (then["agent"], then["project"]) != now
                ):
                    await writer.append(self._record(self._state.get("run", 0)))
                return log
            number = self._state.get("run", 0)
            while log.state.latest_run:
                log = await self._run(number := number + 1)
            await writer.append(self._record(number))
            return log

    def _record(self, number: int) -> ModuleState:
        now = self._now
        state = {"run": number, "agent": now.agent, "project": now.project, "address": now.address}
        return ModuleState(_STATE, state)

    async def finish(self) -> None:
        async with self._first.writing() as writer:
            if self._state and not self._state.get("finished"):
                await writer.append(ModuleState(_STATE, {**self._state, "finished": True}))
