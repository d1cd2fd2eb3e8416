"""Session logs that last as long as the process."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

from fairlib.core.errors import SessionConflictError
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.records import Record, Snapshot


@dataclass
class _Log:
    records: list[Record] = field(default_factory=list)
    dropped: int = 0
    before_snapshot: int = 0
    epoch: int = 0
    held: bool = False
    # Thread futures, because writers may come from different event loops.
    waiting: deque[Future[int]] = field(default_factory=deque)


class InMemoryStore(AbstractStore):
    """Writers of one session take turns in the order they came."""

    def __init__(self) -> None:
        self._logs: dict[SessionKey, _Log] = {}
        self._lock = threading.Lock()

    async def acquire(self, key: SessionKey) -> int:
        with self._lock:
            log = self._logs.setdefault(key, _Log())
            if not log.held:
                log.held = True
                log.epoch += 1
                return log.epoch
            turn: Future[int] = Future()
            log.waiting.append(turn)
        try:
            return await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            if not turn.cancel():  # the turn came just as the wait was cancelled
                await self.release(key, turn.result())
            raise

    async def release(self, key: SessionKey, epoch: int) -> None:
        with self._lock:
            log = self._logs.get(key)
            if log is None or not log.held or log.epoch != epoch:
                return
            while log.waiting:
                turn = log.waiting.popleft()
                if turn.set_running_or_notify_cancel():
                    log.epoch += 1
                    turn.set_result(log.epoch)
                    return
            log.held = False

    async def append(self, key: SessionKey, epoch: int, record: Record) -> int:
        with self._lock:
            log = self._logs.get(key)
            if log is None or not log.held or log.epoch != epoch:
                raise SessionConflictError(f"Session {key.id!r} has passed to another writer.")
            if isinstance(record, Snapshot):
                log.before_snapshot = log.dropped + len(log.records)
                if record.progress is None:  # nothing before it is of any more use
                    log.dropped, log.records = log.before_snapshot, []
            log.records.append(record)
            return log.dropped + len(log.records)

    async def load(
        self, key: SessionKey, after: int = 0, *, whole: bool = False
    ) -> list[tuple[int, Record]]:
        with self._lock:
            log = self._logs.get(key)
            if log is None:
                return []
            start = max(after, log.dropped if whole else log.before_snapshot)
            return list(enumerate(log.records[start - log.dropped :], start + 1))
