"""How an adapter hands a request to `provider_batches`, in place of posting it."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from fairlib.core.errors import DegradedResponse

if TYPE_CHECKING:
    from fairlib.models.adapters.base import Adapter
    from fairlib.models.requests import Deltas, Request

batched_step: ContextVar[StepInBatch | None] = ContextVar("batched_step", default=None)
ticket_in_use: ContextVar[Ticket | None] = ContextVar("batch_ticket", default=None)


class StepInBatch(Protocol):
    def takes(self, adapter: Adapter) -> bool: ...

    def attempt(self, adapter: Adapter, request: Request) -> Deltas: ...


class Postponed(Exception):
    """The request was not made, and waits for the next batch."""


class Reply(NamedTuple):
    status: int
    body: Any
    request_id: str | None = None


@dataclass(eq=False)
class Ticket:
    """One try at a request. `name` is its custom_id, and is the same after a restart."""

    name: str
    # The path under which an earlier process submitted it, if one did.
    submitted_to: str | None
    # False where a refused request is not to be sent again in another form.
    may_resend: bool
    # Whether it may wait for a budget: only while no other request waits for it.
    may_wait: bool = False
    # The provider may have it, and its bill is still to come.
    is_outstanding: bool = False
    path: str = ""
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    outcome: Reply | Exception | None = None
    admitted: asyncio.Event = field(default_factory=asyncio.Event)
    placed: asyncio.Event = field(default_factory=asyncio.Event)
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[Any] | None = field(default_factory=asyncio.current_task)

    async def reply(self, path: str, body: bytes, headers: Mapping[str, str]) -> Reply:
        if self.outcome is None:
            if self.submitted_to not in (None, path):
                raise _other_way(self.submitted_to, path)
            self.path, self.body, self.headers = path, body, headers
            self.placed.set()
            await self.answered.wait()
        elif self.may_resend:  # the adapter has learnt from a refusal
            raise Postponed
        if isinstance(self.outcome, Reply):
            return self.outcome
        raise self.outcome or Postponed

    def answer(self, outcome: Reply | Exception) -> None:
        self.outcome, self.is_outstanding = outcome, False
        self.answered.set()


def current_ticket() -> Ticket | None:
    ticket = ticket_in_use.get()
    return ticket if ticket and ticket.task is asyncio.current_task() else None


def ledger_row(name: str) -> int:
    """Where a request's hold is, for a restart to find. Below 0, apart from SQLite's own ids."""
    return -1 - int(hashlib.sha256(name.encode()).hexdigest()[:15], 16)


def _other_way(submitted_to: str | None, path: str) -> DegradedResponse:
    """Turns OpenAI's adapter to the format in which the reply will come."""
    error = DegradedResponse(f"This step was submitted to {submitted_to}, and not to {path}.")
    error.refused_feature = "path" if path == "/responses" else "tools_in_chat"
    return error
