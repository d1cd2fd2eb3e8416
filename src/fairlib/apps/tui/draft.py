"""The box that a message is typed in."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.timer import Timer
from textual.widgets import TextArea

from fairlib.apps.terminal import inert

# Keys that come closer together than this were pasted.
_BURST_SECONDS = 0.03


class Draft(TextArea):
    """Enter sends, unless it is part of a paste. Ctrl-J begins a new line."""

    @dataclass
    class Sent(Message):
        text: str

    @dataclass
    class Ambiguous(Message):
        choices: list[str]

    def __init__(self, completions: Callable[[str], list[str]]) -> None:
        super().__init__(
            placeholder="Ask anything, or type /help", compact=True, highlight_cursor_line=False
        )
        self._completions = completions
        self._sent: list[str] = []
        self._recalled = 0
        self._unsent = ""
        self._last_key = 0.0
        self._pasting = False
        self._waiting_enter: Timer | None = None

    async def _on_key(self, event: events.Key) -> None:
        in_burst, self._last_key = event.time - self._last_key < _BURST_SECONDS, event.time
        if self._waiting_enter:
            self._waiting_enter.stop()
            if in_burst:
                self._waiting_enter, self._pasting = None, True
                self.insert("\n")
            else:
                self._send()
        self._pasting &= in_burst
        row = self.cursor_location[0]
        if event.key == "ctrl+j" or (event.key == "enter" and self._pasting):
            self.insert("\n")
        elif event.key == "enter":  # a terminal may not mark a paste, so see if more follows
            self._waiting_enter = self.set_timer(2 * _BURST_SECONDS, self._enter_stood_alone)
        elif event.key == "tab":
            self._complete()
        elif event.key == "up" and row == 0:
            self._recall(1)
        elif event.key == "down" and row == self.document.line_count - 1:
            self._recall(-1)
        else:
            return
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.text = inert(event.text.replace("\r\n", "\n").replace("\r", "\n"))

    def _enter_stood_alone(self) -> None:
        if self._waiting_enter and self.app.message_queue_size + self.message_queue_size:
            self._waiting_enter = self.set_timer(_BURST_SECONDS, self._enter_stood_alone)
        elif self._waiting_enter:
            self._send()

    def _send(self) -> None:
        text, self._waiting_enter = self.text.strip(), None
        if text:
            self._sent.append(text)
            self._recalled = 0
            self.clear()
            self.post_message(self.Sent(text))

    def _show(self, text: str) -> None:
        self.text = text
        self.move_cursor(self.document.end)

    def _recall(self, step: int) -> None:
        if self._recalled == 0:
            self._unsent = self.text
        self._recalled = min(max(self._recalled + step, 0), len(self._sent))
        self._show(self._sent[-self._recalled] if self._recalled else self._unsent)

    def _complete(self) -> None:
        if not self.text.startswith("/"):
            self.insert("\t")
        elif len(choices := self._completions(self.text)) == 1:
            self._show(f"{choices[0]} ")
        elif choices:
            self._show(os.path.commonprefix(choices))  # noqa: RUF071 - they are no paths
            self.post_message(self.Ambiguous(choices))
