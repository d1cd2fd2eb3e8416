"""Messages that reach a run from outside, before its next step."""

from __future__ import annotations

import threading
from collections import deque
from typing import TYPE_CHECKING

from fairlib.core.errors import InputError
from fairlib.core.message import Message
from fairlib.core.records import Feedback
from fairlib.core.sync import resolved

if TYPE_CHECKING:
    from fairlib.agents.run import Run

MAX_UNREAD = 100


class Inbox:
    def __init__(self) -> None:
        self.unread: deque[str] = deque()
        self.is_open = True
        self._lock = threading.Lock()

    def put(self, text: str) -> bool:
        """False if the run has its answer, or has stopped."""
        with self._lock:
            if len(self.unread) >= MAX_UNREAD:
                raise InputError(f"{MAX_UNREAD} messages are unread: wait for the next step.")
            if self.is_open:
                self.unread.append(text)
            return self.is_open

    def close(self) -> bool:
        """False, and it stays open, while any message is unread."""
        with self._lock:
            self.is_open = bool(self.unread)
            return not self.is_open


async def take_messages(run: Run, reply: Message | None = None) -> None:
    """Record each unread message, after the `reply` that the model gave before it saw them."""
    while run.setup.inbox and run.setup.inbox.unread:
        text = run.setup.inbox.unread.popleft()
        try:
            for module in run.setup.modules:
                changed = await resolved(module.on_input(text, run.context))
                text = text if changed is None else changed
        except InputError as refusal:
            text = f"The user sent a message that is withheld. {refusal}"
        message = Message("user", text, metadata={"feedback": "message"})
        await run.record(Feedback("message", message, reply))
        reply = None
