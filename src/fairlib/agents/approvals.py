"""What waits for approval in all of a store's sessions, and a person's answer to it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fairlib.agents.run import Run, RunArguments
from fairlib.core.approval import role_names
from fairlib.core.errors import InputError, ToolInputValidationError
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.pages import Page, read_cursor
from fairlib.core.types import ApprovalRequest
from fairlib.tools.gate import validated_input

if TYPE_CHECKING:
    from fairlib.agents.agent import Agent


@dataclass(frozen=True)
class WaitingApproval:
    """Answer it with `run.decide(request.call_id, ...)`, and then `run.resume()`."""

    request: ApprovalRequest
    run: Run


async def waiting_approvals(
    agent: Agent, roles: Iterable[str] | None, expired: bool, limit: int, after: str | None
) -> Page[WaitingApproval]:
    number, wanted = read_cursor(after, limit) or 0, None if roles is None else role_names(roles)
    items: list[WaitingApproval] = []
    while entries := await agent.store.waiting.after(number, limit + 1, wanted, expired):
        sessions = {key: agent.session(key.id, user=key.user) for _, key, _ in entries}
        for entry in entries:
            if len(items) == limit:
                return Page(items, str(number))
            number, session = entry.number, sessions[entry.key]
            state = await session._log.refresh()
            for request in state.approvals:
                if request.call_id == entry.call_id and state.latest_run:
                    run = Run(session, state.latest_run.run_id, RunArguments(stream=True))
                    items.append(WaitingApproval(request, run))
    return Page(items)


def checked_correction(given: Mapping[str, Any], tool: AbstractTool | None) -> dict[str, Any]:
    """A slip is refused while the person can still mend it. The gate checks it again."""
    try:
        arguments: dict[str, Any] = json.loads(json.dumps({**given}, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        raise InputError("arguments must be a mapping of JSON values.") from None
    try:
        if tool:
            validated_input(tool, arguments)
    except ToolInputValidationError as error:
        raise InputError(str(error)) from None
    return arguments
