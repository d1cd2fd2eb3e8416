"""A reply as an ordered list of parts, and the same parts again when it goes back as history.

Providers want their reasoning and signatures back unchanged and in place. Only those are carried.
Text and calls are marked by position, so a later edit, such as masking a secret, is what is sent.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fairlib.core.message import Action, Message, Source, Usage, with_fields
from fairlib.core.types import ToolSpec
from fairlib.models.wire import done_reason, own_name

PAUSED = "pause_turn"
_CALLS_OF_A_LOOP = 3
_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")


class Part(NamedTuple):
    """Text, a call, or neither. `kept` is the provider's own: all of the part, or more fields."""

    value: str | Action | None
    kept: Mapping[str, Any]


class ReplyParts:
    def __init__(self, provider: str, tools: Sequence[ToolSpec]) -> None:
        self.calls: list[Action] = []
        self.request_id: str | None = None
        self._sources: dict[Source, None] = {}
        self._provider = provider
        self._tools = tools
        self._layout: list[dict[str, Any]] = []
        self._began = time.perf_counter()

    def read_headers(self, headers: Mapping[str, str]) -> None:
        self.request_id = next(filter(None, map(headers.get, _REQUEST_ID_HEADERS)), None)

    def add_source(self, url: str | None, title: str | None, quote: str | None = None) -> None:
        if url:
            self._sources[Source(url, title or "", quote or "")] = None

    def add_gap(self, text: str) -> None:
        """Blank space that we put between two texts. It is not sent back."""
        self._layout.append({"text": len(text), "kept": {"gap": True}})

    def keep(self, item: Mapping[str, Any]) -> None:
        self._layout.append({"kept": item})

    def add_text(self, text: str, **kept: Any) -> None:
        last = self._layout[-1] if self._layout else {}
        if "text" in last and not (kept or last["kept"]):
            last["text"] += len(text)
        elif text:
            self._layout.append({"text": len(text), "kept": kept})

    def add_call(self, name: str, arguments: Any, call_id: str | None, **kept: Any) -> None:
        if not call_id or any(call.call_id == call_id for call in self.calls):
            call_id = f"call_{secrets.token_hex(8)}"
        self._layout.append({"call": len(self.calls), "kept": kept})
        self.calls.append(Action(own_name(name, self._tools), arguments, call_id))

    def finish(self, raw_reason: str | None, counts: Usage, text: str = "") -> Message:
        """The last delta."""
        usage = with_fields(
            counts,
            total_duration_ms=counts.total_duration_ms or (time.perf_counter() - self._began) * 1e3,
            done_reason=counts.done_reason or done_reason(raw_reason, bool(self.calls)),
            raw_done_reason=raw_reason,
            request_id=self.request_id or counts.request_id,
        )
        carried = {self._provider: self._layout} if any(p["kept"] for p in self._layout) else None
        calls, sources = self.calls or None, tuple(self._sources)
        return Message("assistant", text, calls, usage=usage, carried=carried, sources=sources)


def is_loop(calls: Sequence[tuple[str, Any]]) -> bool:
    """Whether the last call is there a third time. A small model would go on to its token limit."""
    return bool(calls) and calls.count(calls[-1]) >= _CALLS_OF_A_LOOP


def parts_of(message: Message, provider: str) -> list[Part]:
    """A turn of the model's, as this provider wrote it. Other providers' parts are left out."""
    layout = (message.carried or {}).get(provider, ())
    calls, text = list(message.tool_calls or ()), message.content
    unedited = sum(slot.get("text", 0) for slot in layout) == len(text)
    has_place = any("text" in slot for slot in layout)
    parts: list[Part] = []
    placed = 0
    for slot in layout:
        if "text" in slot:
            length = slot["text"] if unedited else 0 if "gap" in slot["kept"] else len(text)
            parts.append(Part(text[:length], slot["kept"]))
            text = text[length:]
        elif "call" not in slot:
            parts.append(Part(None, slot["kept"]))
        elif placed < len(calls):
            if not has_place:
                parts.append(Part(text, {}))
                text = ""
            parts.append(Part(calls[placed], slot["kept"]))
            placed += 1
    parts += [Part(text, {}), *(Part(call, {}) for call in calls[placed:])]
    # Blank text is refused, as is a turn that has only reasoning.
    parts = [part for part in parts if not isinstance(part.value, str) or part.value.strip()]
    is_paused = message.usage is not None and message.usage.raw_done_reason == PAUSED
    return parts if is_paused or any(part.value for part in parts) else []
