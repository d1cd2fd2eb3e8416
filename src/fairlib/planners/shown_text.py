"""What readers see of one step while it is being written."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from typing import Any

from fairlib.core.events import (
    ModelReasoningEvent,
    ModelStreamChunkEvent,
    ModelStreamEndEvent,
    ModelStreamResetEvent,
    ModelStreamStartEvent,
)
from fairlib.core.interfaces.planner import StepRequest
from fairlib.core.message import Usage


class ShownText:
    """After a failed try, the next is silent while it says the same, and then carries on.

    If it says something else, the old stream is reset and a new one begins.
    """

    def __init__(self, source: str, request: StepRequest, emit: Callable[..., None]) -> None:
        self._where = {"source": source, "step": request.step}
        self._wanted = request.stream
        self._emit = emit
        self._stream: dict[str, Any] | None = None
        self._chunks: list[str] = []
        # The end of what readers have seen, which the current try has not reached.
        self._in_doubt = ""

    def add_reasoning(self, text: str | None) -> None:
        if text and self._wanted:
            self._emit(ModelReasoningEvent, step=self._where["step"], reasoning=text)

    def add(self, text: str) -> None:
        if doubted := self._in_doubt:
            if doubted.startswith(text) or text.startswith(doubted):
                self._in_doubt, text = doubted[len(text) :], text[len(doubted) :]
            else:
                text = self._confirmed() + text
                self.end(None)
        if not (text and self._wanted):
            return
        if self._stream is None:
            self._stream = {"stream_id": secrets.token_hex(8), **self._where}
            self._emit(ModelStreamStartEvent, **self._stream)
        self._emit(ModelStreamChunkEvent, text=text, chunk_index=len(self._chunks), **self._stream)
        self._chunks.append(text)

    def take_back(self) -> None:
        self._in_doubt = "".join(self._chunks)

    def finish(self, answer: str) -> None:
        """Show what a watcher held back of a reply that turned out to be the answer."""
        shown = self._confirmed().lstrip()
        if answer.startswith(shown):
            self.add(answer[len(shown) :])
        if self._in_doubt:
            self.end(None)
            self.add(answer)

    def end(self, usage: Usage | None) -> None:
        if self._stream is None:
            return
        if self._in_doubt:
            self._emit(ModelStreamResetEvent, **self._stream)
        self._emit(
            ModelStreamEndEvent,
            finish_reason=usage.done_reason if usage else None,
            chunk_count=len(self._chunks),
            total_chars=sum(map(len, self._chunks)),
            usage=usage,
            **self._stream,
        )
        self._stream, self._chunks, self._in_doubt = None, [], ""

    def _confirmed(self) -> str:
        return "".join(self._chunks).removesuffix(self._in_doubt)
