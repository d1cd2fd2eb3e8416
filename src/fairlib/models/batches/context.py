"""The ambient state by which a request goes into a provider's batch, and is not posted."""

from __future__ import annotations

import asyncio
import hashlib
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairlib.models.batches.collector import BatchedStep
    from fairlib.models.batches.ticket import Ticket

batched_step: ContextVar[BatchedStep | None] = ContextVar("batched_step", default=None)
ticket_in_use: ContextVar[Ticket | None] = ContextVar("batch_ticket", default=None)


class Postponed(Exception):
    """The request was not made, and waits for the next batch."""


def current_ticket() -> Ticket | None:
    ticket = ticket_in_use.get()
    return ticket if ticket and ticket.task is asyncio.current_task() else None


def ledger_row(name: str) -> int:
    """Where a request's hold is, for a restart to find. Below 0, apart from SQLite's own ids."""
    return -1 - int(hashlib.sha256(name.encode()).hexdigest()[:15], 16)
