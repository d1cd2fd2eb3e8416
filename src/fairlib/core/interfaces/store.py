"""The store seam: an append-only log for each session, with one writer at a time."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from fairlib.core.errors import StoreError
from fairlib.core.ids import is_nested
from fairlib.core.interfaces.counters import Counters
from fairlib.core.interfaces.runs import RunStore
from fairlib.core.interfaces.runs import SessionKey as SessionKey
from fairlib.core.interfaces.waiting import WaitingIndex
from fairlib.core.records import Record


class SessionInfo(NamedTuple):
    """`status` is idle, running, interrupted, paused, answered, failed or cancelled."""

    user: str | None
    id: str
    status: str
    created: datetime
    updated: datetime

    @classmethod
    def of(cls, key: SessionKey, status: str, held: bool, *times: float) -> SessionInfo:
        created, updated = (datetime.fromtimestamp(time, UTC) for time in times)
        status = "interrupted" if status == "running" and not held else status
        return cls(key.user, key.id, status, created, updated)

    @property
    def is_nested(self) -> bool:
        return is_nested(self.id)


class AbstractStore(ABC):
    @abstractmethod
    async def acquire(self, key: SessionKey) -> int:
        """Wait to become the session's writer, and return a new epoch."""

    @abstractmethod
    async def release(self, key: SessionKey, epoch: int) -> None:
        """Let the next writer in. Does nothing for an old epoch."""

    @abstractmethod
    async def append(self, key: SessionKey, epoch: int, record: Record) -> int:
        """Commit a record and return its position, counted from 1.

        Raises `SessionConflictError` unless `epoch` still holds the session.
        """

    @abstractmethod
    async def load(
        self, key: SessionKey, after: int = 0, *, whole: bool = False
    ) -> list[tuple[int, Record]]:
        """Records past position `after`, starting no earlier than the last snapshot.

        With `whole`, only a snapshot that replaces the conversation may stand for earlier records.
        """

    async def record_times(self, key: SessionKey, after: int = 0) -> dict[int, float]:
        """When each record past `after` was written, by position, if the store keeps that."""
        return {}

    async def sessions(self, user: str | None = None, id: str | None = None) -> list[SessionInfo]:
        """All of this user's, oldest first, or the one with this id."""
        raise StoreError(f"{type(self).__name__} cannot list its sessions.")

    async def ids_with_prefix(self, user: str | None, prefix: str) -> list[str]:
        """Those of this user's sessions, oldest first."""
        return [info.id for info in await self.sessions(user) if info.id.startswith(prefix)]

    async def conversations(
        self, user: str | None, before: int | None, limit: int
    ) -> list[tuple[int, SessionInfo]]:
        """This user's sessions that are not nested, newest first, each with a number that falls."""
        number, found = 0, []
        for info in await self.sessions(user):
            number = max(number + 1, round(info.created.timestamp() * 1e6))
            if not info.is_nested and (before is None or number < before):
                found.append((number, info))
        return found[: -limit - 1 : -1]

    async def idle_sessions(self, since: datetime) -> list[SessionKey]:
        """Those of all users that have had no record since then, and that nobody holds."""
        raise StoreError(f"{type(self).__name__} cannot list the sessions of all users.")

    async def erase_traces(self, key: SessionKey) -> None:  # noqa: B027
        """A session is being deleted, and its records are replaced: leave no copy of them."""

    async def erase_all_traces(self, keys: Sequence[SessionKey]) -> None:
        """The same for many, where that is quicker."""
        for key in keys:
            await self.erase_traces(key)

    @functools.cached_property
    def runs(self) -> RunStore:
        """By default, only this process can find a run by its id, read it or steer it."""
        return RunStore()

    @functools.cached_property
    def waiting(self) -> WaitingIndex:
        """By default, only this process can list the requests that it has made."""
        return WaitingIndex()

    @functools.cached_property
    def counters(self) -> Counters:
        """By default, each process counts for itself."""
        return Counters()

    @property
    def files(self) -> list[Path]:
        """Those that an agent must not change."""
        return []

    async def aclose(self) -> None:  # noqa: B027
        """Close its connections. It opens them again if it is used."""
