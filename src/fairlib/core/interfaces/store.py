"""The store seam: an append-only log for each session, with one writer at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from fairlib.core.records import Record


class SessionKey(NamedTuple):
    user: str | None
    id: str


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
