"""Asks the person at a plain terminal."""

from __future__ import annotations

import asyncio
import select
import sys
import threading

from fairlib.apps.terminal import note
from fairlib.apps.view import lasting_scopes, request_detail, request_title
from fairlib.core.interfaces.callbacks import Answer
from fairlib.core.types import ApprovalRequest

_ANSWERS: dict[str, Answer] = {
    "y": True,
    "yes": True,
    "a": "always",
    "always": "always",
    "never": "never",
}
_POLL_SECONDS = 0.05
_asking = threading.Lock()


async def _line_after(*shown: str) -> str:
    """One question at a time. It polls, so that a cancelled run leaves no reader behind."""
    while not _asking.acquire(blocking=False):
        await asyncio.sleep(_POLL_SECONDS)
    try:
        for text in filter(None, shown):
            note(text)
        while sys.platform != "win32" and not select.select([sys.stdin], [], [], 0)[0]:
            await asyncio.sleep(_POLL_SECONDS)
        return sys.stdin.readline().strip()
    finally:
        _asking.release()


async def approve(request: ApprovalRequest) -> Answer:
    lasting = lasting_scopes(request)
    choices = "[y]es, [n]o" + (f", or type [a]lways or never for: {lasting}" if lasting else "")
    answer = await _line_after(
        request_title(request), request_detail(request), f"Allow it? {choices}"
    )
    return _ANSWERS.get(answer.lower(), False)


def refuse(request: ApprovalRequest) -> Answer:
    hosts = [host for scope in request.scopes for host in scope.hosts]
    if hosts:  # --auto-approve allows no host
        cure = "use a terminal, or add it to sandbox.hosts in the settings"
        note(f"{request.tool_name} needs approval to reach {', '.join(hosts)}: {cure}.")
    if not hosts or any(not scope.hosts for scope in request.scopes):
        note(f"{request.tool_name} needs approval: use a terminal, --auto-approve or seed_scopes.")
    return False


async def ask_user(question: str) -> str:
    return await _line_after(question)
