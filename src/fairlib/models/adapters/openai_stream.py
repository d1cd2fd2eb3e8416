"""Reads a Chat Completions reply, streamed or whole, as the many compatible servers send it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from fairlib.core.jsontext import BrokenJSON, dumps, value_end, with_all_digits
from fairlib.core.message import DoneReason, Message, with_fields
from fairlib.models.adapters.openai_common import add_citations, usage_from
from fairlib.models.adapters.reply_parts import ReplyParts, is_loop
from fairlib.models.replies import StopCutter
from fairlib.models.wire import odds_metadata

# Where gateways put the reasoning that the provider behind them wants back: OpenRouter, LiteLLM.
_CARRIED_LISTS = ("reasoning_details", "thinking_blocks")
_GROWING_FIELDS = ("text", "summary", "thinking", "signature")


@dataclass
class _PartialCall:
    index: int | None
    id: str | None = None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    kept: dict[str, Any] = field(default_factory=dict)

    def is_complete(self) -> bool:
        if not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            return bool(value_end("".join(self.arguments)))
        except BrokenJSON:
            return False


class ReplyReader:
    def __init__(self, model_name: str, parts: ReplyParts, local_stops: list[str]) -> None:
        self.finish_reason: str | None = None
        self._model_name = model_name
        self._parts = parts
        self._carried: dict[str, list[dict[str, Any]]] = {}
        self._cutter = StopCutter(local_stops)
        self._calls: list[_PartialCall] = []
        self._usage: dict[str, Any] = {}
        self._tier: str | None = None
        self._id: str | None = None
        self._thinking: list[str] = []
        self._thinking_signature: dict[str, str] = {}
        self._refused = False
        self._logprobs: list[Any] = []

    def read(self, payload: dict[str, Any]) -> Message | None:
        """The text in one chunk or whole reply. Calls and usage are kept for `finish`."""
        self._usage = payload.get("usage") or self._usage  # counts are running totals
        self._model_name = payload.get("model") or self._model_name
        self._tier = payload.get("service_tier") or self._tier
        self._id = payload.get("id") or self._id
        if not payload.get("choices"):
            return None
        choice = payload["choices"][0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        part = choice.get("delta") or choice.get("message") or {}
        for fragment in part.get("tool_calls") or ():
            self._add(fragment, whole="delta" not in choice)
        self._refused |= bool(part.get("refusal"))
        content = part.get("content") or part.get("refusal") or ""
        reasoning = part.get("reasoning_content") or part.get("reasoning")
        if isinstance(content, list):  # Mistral's reasoning comes as blocks among the text
            thoughts = [inner for block in content for inner in block.get("thinking") or ()]
            self._thinking.append("".join(block.get("text", "") for block in thoughts))
            reasoning = reasoning or self._thinking[-1]
            for block in filter(lambda block: block.get("signature"), content):
                self._thinking_signature = {"signature": block["signature"]}
            content = "".join(block.get("text", "") for block in content)
        add_citations(part.get("annotations"), self._parts)
        for key in _CARRIED_LISTS:
            for block in part.get(key) or ():
                _extend(self._carried.setdefault(key, []), block, whole="delta" not in choice)
        self._logprobs += (choice.get("logprobs") or {}).get("content") or ()
        text = self._cutter.feed(content)
        return (
            Message("assistant", text, reasoning=reasoning or None) if text or reasoning else None
        )

    def is_looping(self) -> bool:
        is_whole = bool(self._calls) and self._calls[-1].is_complete()
        return is_whole and is_loop([(call.name, "".join(call.arguments)) for call in self._calls])

    def _add(self, fragment: dict[str, Any], *, whole: bool) -> None:
        # Servers repeat, omit or misnumber both `index` and `id`, so neither decides alone.
        index, call_id = fragment.get("index"), fragment.get("id")
        function = fragment.get("function") or {}
        name, arguments = function.get("name"), function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else dumps(with_all_digits(arguments))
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
        if not whole and self._calls and call is not self._calls[-1]:
            call = self._renumbered(call, call_id, name, arguments)
        if call is None:
            self._calls.append(call := _PartialCall(index))
        call.id, call.name = call.id or call_id, call.name or name or ""
        call.kept |= {key: fragment[key] for key in ("extra_content",) if fragment.get(key)}
        if arguments:
            call.arguments.append(arguments)

    def _renumbered(
        self, match: _PartialCall | None, call_id: str | None, name: str | None, arguments: str
    ) -> _PartialCall | None:
        """The call that a fragment continues, where its number leads nowhere or to a whole one."""
        if not arguments.strip() or (match and not match.is_complete()):
            return match
        waiting = [call for call in self._calls if not call.is_complete()]
        own = [call for call in waiting if call_id and call.id == call_id]
        if name:
            return own[-1] if own and own[-1].name == name else match
        return next(reversed(own or waiting), match)

    def finish(self, billed: float | None = None) -> Message:
        """`billed` is the cost that a gateway gave beside the reply."""
        if thinking := "".join(self._thinking):
            block = {"type": "thinking", "thinking": [{"type": "text", "text": thinking}]}
            self._carried["content"] = [block | self._thinking_signature]
        if self._carried:
            self._parts.keep(self._carried)
        for call in (c for c in self._calls if c.name or c.arguments):
            self._parts.add_call(call.name, "".join(call.arguments), call.id, **call.kept)
        stopped = DoneReason.STOP if self._cutter.stopped and not self._parts.calls else None
        counts = usage_from(self._usage, "prompt_tokens", "completion_tokens")
        counts = with_fields(
            counts,
            model=self._model_name,
            done_reason=DoneReason.CONTENT_FILTER if self._refused else stopped,
            cost=billed or counts.cost,
            service_tier=self._tier,
            request_id=self._id,
        )
        reply = self._parts.finish(self.finish_reason, counts, self._cutter.feed("", last=True))
        reply.metadata = odds_metadata(self._logprobs)
        return reply


def _extend(blocks: list[dict[str, Any]], piece: dict[str, Any], *, whole: bool) -> None:
    """A streamed block comes in pieces, and ends with its signature."""
    last = blocks[-1] if blocks and not whole else {}
    same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if not (last and same) or last.get("signature") or "data" in piece:
        blocks.append(dict(piece))
        return
    for key, value in piece.items():
        if value is not None:
            last[key] = (last.get(key) or "") + value if key in _GROWING_FIELDS else value
