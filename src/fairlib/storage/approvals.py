"""The requests that wait for approval in all of a store's sessions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from fairlib.core.approval import role_names
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.pages import Page, read_cursor
from fairlib.core.types import ApprovalRequest
from fairlib.storage.session_log import SessionLog


class WaitingRequest(NamedTuple):
    key: SessionKey
    run_id: str
    request: ApprovalRequest


async def waiting_requests(
    store: AbstractStore, roles: Iterable[str] | None, expired: bool, limit: int, after: str | None
) -> Page[WaitingRequest]:
    """Oldest first. The index finds them, and each session's log says whether they still wait."""
    number, wanted = read_cursor(after, limit) or 0, None if roles is None else role_names(roles)
    items: list[WaitingRequest] = []
    while entries := await store.waiting.after(number, limit + 1, wanted, expired):
        logs = {entry.key: SessionLog(store, entry.key) for entry in entries}
        for entry in entries:
            if len(items) == limit:
                return Page(items, str(number))
            number, state = entry.number, await logs[entry.key].refresh()
            for request in state.approvals:
                if request.call_id == entry.call_id and state.latest_run:
                    items.append(WaitingRequest(entry.key, state.latest_run.run_id, request))
    return Page(items)
