"""Runs a batch's items side by side, with their steps sent through the provider's batch API."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from fairlib.core.errors import InputError
from fairlib.core.interfaces.planner import AbstractPlanner, StepRequest
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.message import Message
from fairlib.core.records import Feedback, Snapshot, Step
from fairlib.core.sync import SUSPEND, cancel_and_wait
from fairlib.core.types import Result
from fairlib.provider_batches.journal import Journal, place_of, submissions_in
from fairlib.runtime.spec import RunSpec
from fairlib.storage.memory import InMemoryStore
from fairlib.storage.session_log import SessionLog
from fairlib.storage.session_state import RunState

if TYPE_CHECKING:
    from fairlib.provider_batches.collector import Collector
    from fairlib.provider_batches.submitter import Submitter

_STATE = "fairlib.provider_batches"
_log = logging.getLogger("fairlib")
Keyed = tuple[Any, Result[Any]]
# Is told an item's session once that is open, and may refuse to run it.
Opened = Callable[[SessionLog], Awaitable[None]]
Settle = Callable[[RunSpec, Any, str, Opened], Awaitable[Keyed]]


def _journal_log(store: AbstractStore, id: str | None) -> SessionLog:
    return SessionLog(store, SessionKey(None, f"{id}/provider-batches"))


async def _steps_in(log: SessionLog) -> int:
    """With those that were sent back for correction, which a run's own count leaves out."""
    records = await log.store.load(log.key, whole=True)
    return sum(isinstance(record, Step | Feedback) for _, record in records)


async def refusing_submitted(store: AbstractStore, id: str) -> Opened:
    """For a batch that runs the ordinary way, which would pay again for a submitted step."""
    stored = (await _journal_log(store, id).refresh()).module_state.get(_STATE)
    sent = {place_of(n) for entry in submissions_in(stored) if entry.is_sent for n in entry.names}

    async def check(log: SessionLog) -> None:
        run_state = log.state.latest_run
        if (
            sent
            and run_state
            and not run_state.answer
            and (run_state.run_id, await _steps_in(log)) in sent
        ):
            raise InputError(
                "This item's next step is in a batch at the provider. Fetch it with batch=True "
                "(--provider-batch). A new id, or --fresh, pays for it again."
            )

    return check


class _Item:
    """Stands in for the planner, so that only the run's own steps are batched.

    An item has one of the `slots` while it works, and none while it waits for a step.
    """

    def __init__(self, spec: RunSpec, collector: Collector, slots: asyncio.Semaphore) -> None:
        self._spec, self._collector, self._slots = spec, collector, slots
        self._log: SessionLog | None = None

    async def _opened(self, log: SessionLog) -> None:
        self._log = log

    @property
    def _run_state(self) -> RunState | None:
        return self._log.state.latest_run if self._log else None

    async def run(self, settle: Settle, key: Any, prompt: str) -> Keyed:
        spec = replace(self._spec, planner=cast(AbstractPlanner, self), stream=False)
        async with self._slots:
            result = await settle(spec, key, prompt, self._opened)
        run_state = self._run_state
        recorded = (
            await _steps_in(self._log)
            if self._log and run_state and not run_state.answer
            else math.inf
        )
        self._collector.run_ended(run_state.run_id if run_state else None, recorded)
        return result

    async def anext_step(self, history: list[Message], request: StepRequest) -> Any:
        assert self._log and self._run_state
        step = await _steps_in(self._log)
        self._slots.release()
        try:
            with self._collector.step(self._run_state.run_id, step):
                return await self._spec.planner.anext_step(history, request)
        finally:
            await self._slots.acquire()


async def results_by_provider(
    spec: RunSpec,
    items: Sequence[tuple[Any, str]],
    settle: Settle,
    concurrency: int,
    store: AbstractStore,
    id: str | None,
    report: Callable[[str], None] | None,
) -> AsyncGenerator[Keyed, None]:
    from fairlib.provider_batches.collector import Collector  # these import the HTTP client
    from fairlib.provider_batches.submitter import Submitter

    log = _journal_log(InMemoryStore() if id is None else store, id)
    ended: asyncio.Queue[asyncio.Task[Any]] = asyncio.Queue()

    async def work() -> None:
        # Held throughout, so that a second process with this id waits and submits nothing.
        async with log.writing() as writer:
            journal = Journal(
                log.state.module_state.get(_STATE),
                lambda state: writer.append(Snapshot((), {_STATE: state})),
            )
            submitter = Submitter(spec.model, journal, report or _log.info)
            collector = Collector(submitter, journal, len(items))
            slots = asyncio.Semaphore(concurrency)
            runs = [
                asyncio.create_task(_Item(spec, collector, slots).run(settle, *item))
                for item in items
            ]
            for run in runs:
                run.add_done_callback(ended.put_nowait)
            try:
                await collector.serve()
            except BaseException:
                # As after a crash: no end is recorded, and each run goes on at the same step.
                await cancel_and_wait(*runs, like=asyncio.CancelledError(SUSPEND))
                await _leave(submitter, id, report or _log.warning)
                raise

    working = asyncio.create_task(work())
    working.add_done_callback(ended.put_nowait)
    try:
        while (task := await ended.get()) is not working:
            if not task.cancelled():
                yield task.result()
        working.result()
    finally:
        await cancel_and_wait(working)


async def _leave(submitter: Submitter, id: str | None, say: Callable[[str], None]) -> None:
    for entry in submitter.outstanding():
        batch = f"Batch {entry.id or '(its id is not known yet)'} at {submitter.adapter.provider}"
        if id is not None:
            say(f"{batch} is kept. Run {id} again, without --fresh, to fetch it at no more cost.")
        elif await submitter.cancel(entry):
            say(f"{batch} is cancelled: without an id, nothing could fetch its replies.")
        else:
            say(f"{batch} could not be cancelled, and without an id nothing can fetch its replies.")
