"""What has been submitted to a provider and is not yet recorded in its runs."""

from __future__ import annotations

import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from fairlib.core.errors import StoreError

FORMAT_VERSION = 1


@dataclass(eq=False)
class Submission:
    """One batch at the provider. It holds ids only: no prompt, reply or header."""

    path: str
    # The custom_ids whose replies may still be needed, and how many were sent.
    names: list[str]
    count: int
    token: str = field(default_factory=lambda: secrets.token_hex(12))
    at: float = field(default_factory=time.time)
    # The id and time of the account's newest batch before this one, where a search can stop.
    after: tuple[str, float] | None = None
    file: str | None = None
    # Stored before the request that creates the batch. `id` is stored after it.
    is_sent: bool = False
    id: str | None = None


class Journal:
    def __init__(
        self, stored: Mapping[str, Any] | None, write: Callable[[dict[str, Any]], Awaitable[None]]
    ) -> None:
        self.submissions = submissions_in(stored)
        self._write = write
        self._by_name = {name: entry for entry in self.submissions for name in entry.names}

    def find(self, name: str) -> Submission | None:
        return self._by_name.get(name)

    def add(self, entry: Submission) -> None:
        self.submissions.append(entry)
        self._by_name |= dict.fromkeys(entry.names, entry)

    def forget(self, name: str) -> None:
        self._by_name.pop(name, None)

    def needed(self, entry: Submission) -> list[str]:
        return [name for name in entry.names if self._by_name.get(name) is entry]

    def remove(self, entry: Submission) -> None:
        for name in self.needed(entry):
            self.forget(name)
        self.submissions.remove(entry)

    async def save(self) -> None:
        entries = [{**asdict(entry), "names": self.needed(entry)} for entry in self.submissions]
        await self._write({"version": FORMAT_VERSION, "submissions": entries})


def submissions_in(stored: Mapping[str, Any] | None) -> list[Submission]:
    if stored and stored["version"] > FORMAT_VERSION:
        raise StoreError("A newer fairlib submitted this batch: upgrade to go on with it.")
    return [Submission(**entry) for entry in (stored["submissions"] if stored else ())]


def request_name(run_id: str, step: int, number: int) -> str:
    """By its place in the run, since its text may hold the time or a budget's limit."""
    return f"{run_id}-{step}-{number}"


def place_of(name: str) -> tuple[str, int]:
    run_id, step, _ = name.rsplit("-", 2)
    return run_id, int(step)
