"""Reads a Chat Completions reply, streamed or whole, as the many compatible servers send it."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fairlib.core.jsontext import BrokenJSON, value_end
from fairlib.core.message import Action, DoneReason, Message, Usage
from fairlib.core.types import ToolSpec
from fairlib.models.replies import StopCutter
from fairlib.models.wire import done_reason, odds_metadata, own_name


@dataclass
class _PartialCall:
    index: int | None
    id: str | None = None
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    def is_complete(self) -> bool:
        if not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            return bool(value_end("".join(self.arguments)))
        except BrokenJSON:
            return False


class ReplyReader:
    def __init__(self, model_name: str, tools: Sequence[ToolSpec], local_stops: list[str]) -> None:
        self.finish_reason: str | None = None
        self._model_name = model_name
        self._tools = tools
        self._cutter = StopCutter(local_stops)
        self._calls: list[_PartialCall] = []
        self._usage: dict[str, Any] = {}
        self._refused = False
        self._began = time.perf_counter()
        self._logprobs: list[Any] = []

    def read(self, payload: dict[str, Any]) -> Message | None:
        """The text in one chunk or whole reply. Calls and usage are kept for `finish`."""
        self._usage = payload.get("usage") or self._usage  # counts are running totals
        self._model_name = payload.get("model") or self._model_name
        if not payload.get("choices"):
            return None
        choice = payload["choices"][0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        part = choice.get("delta") or choice.get("message") or {}
        for fragment in part.get("tool_calls") or ():
            self._add(fragment, whole="delta" not in choice)
        self._refused |= bool(part.get("refusal"))
        content = part.get("content") or part.get("refusal") or ""
        if isinstance(content, list):
            content = "".join(block.get("text", "") for block in content)
        reasoning = part.get("reasoning_content") or part.get("reasoning")
        self._logprobs += (choice.get("logprobs") or {}).get("content") or ()
        text = self._cutter.feed(content)
        return (
            Message("assistant", text, reasoning=reasoning or None) if text or reasoning else None
        )

    def _add(self, fragment: dict[str, Any], *, whole: bool) -> None:
        # Servers repeat, omit or misnumber both `index` and `id`, so neither decides alone.
        index, call_id = fragment.get("index"), fragment.get("id")
        function = fragment.get("function") or {}
        name, arguments = function.get("name"), function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        matching = (
            call
            for call in reversed(self._calls)
            if (index is None or call.index in (index, None))
            and (not call_id or call.id in (call_id, None))
        )
        call = None if whole else next(matching, None)
        if call and name and call.name:
            again = call.is_complete() and bool(arguments or not call_id)
            call = None if name != call.name or again else call
        if call is None and not name and not whole and call_id and self._calls:
            call = self._calls[-1] if self._calls[-1].index == index else None
        if call is None:
            self._calls.append(call := _PartialCall(index))
        call.id, call.name = call.id or call_id, call.name or name or ""
        if arguments:
            call.arguments.append(arguments)

    def finish(self) -> Message:
        calls: list[Action] = []
        for number, call in enumerate(c for c in self._calls if c.name or c.arguments):
            taken = {earlier.call_id for earlier in calls}
            call_id = call.id if call.id and call.id not in taken else f"call_{id(self):x}_{number}"
            calls.append(Action(own_name(call.name, self._tools), "".join(call.arguments), call_id))
        reason = done_reason(self.finish_reason, bool(calls))
        if self._refused:
            reason = DoneReason.CONTENT_FILTER
        elif self._cutter.stopped and not calls:
            reason = DoneReason.STOP
        usage = Usage(
            self._usage.get("prompt_tokens"),
            self._usage.get("completion_tokens"),
            (time.perf_counter() - self._began) * 1000,
            self._model_name,
            reason,
            self.finish_reason,
        )
        text, metadata = self._cutter.feed("", last=True), odds_metadata(self._logprobs)
        return Message("assistant", text, calls or None, metadata=metadata, usage=usage)
