"""Reads a reply of Anthropic's Messages API, streamed or whole."""

from __future__ import annotations

import contextlib
from typing import Any

from fairlib.core.jsontext import loads
from fairlib.core.message import Message, Usage
from fairlib.models.adapters.reply_parts import ReplyParts

_GAP = "\n\n"


class MessageReader:
    """`before` is the request's last message, which a paused reply goes on from."""

    def __init__(self, before: Message | None) -> None:
        self.ended = False
        self._head: dict[str, Any] = {}
        self._counts: dict[str, Any] = {}
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        # Texts on either side of the provider's own tool would run together.
        self._has_text = bool(before and before.role == "assistant" and before.content)
        self._needs_gap = self._has_text and bool(before and before.carried)
        self._gaps: set[int] = set()

    @property
    def stop_reason(self) -> str | None:
        return self._head.get("stop_reason")

    def read(self, event: dict[str, Any]) -> Message | None:
        kind = event.get("type", "message")
        new: list[tuple[int, dict[str, Any]]] = []
        if kind in ("message", "message_start"):
            message = event.get("message", event)
            new = list(enumerate(message["content"] or []))
            self._blocks = dict(new)
            self._note(message, message.get("usage"))
        elif kind == "content_block_start":
            new = [(event["index"], event["content_block"])]
            self._blocks.update(new)
        elif kind == "content_block_delta":
            new = [(event["index"], event["delta"])]
            self._grow(*new[0])
        elif kind == "message_delta":
            self._note(event["delta"], event.get("usage"))
        self.ended |= kind in ("message", "message_stop")
        text = "".join(self._text_of(index, block) for index, block in new)
        thinking = "".join(block.get("thinking") or "" for _, block in new)
        return Message("assistant", text, reasoning=thinking or None) if text or thinking else None

    def _grow(self, index: int, delta: dict[str, Any]) -> None:
        for key in ("text", "thinking", "signature", "partial_json"):
            if delta.get(key):
                self._pieces.setdefault((index, key), []).append(delta[key])
        if delta.get("citation"):
            block = self._blocks[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]

    def _text_of(self, index: int, block: dict[str, Any]) -> str:
        text: str = block.get("text") or ""
        if str(block.get("type")).endswith("_tool_result"):
            self._needs_gap = self._has_text
        elif text and self._needs_gap:
            self._needs_gap, text = False, _GAP + text
            self._gaps.add(index)
        self._has_text |= bool(text)
        return text

    def _note(self, head: dict[str, Any], counts: dict[str, Any] | None) -> None:
        self._head |= {key: value for key, value in head.items() if value is not None}
        self._counts |= {key: count for key, count in (counts or {}).items() if count is not None}

    def finish(self, parts: ReplyParts, model_name: str) -> Message:
        for (index, key), pieces in self._pieces.items():
            self._blocks[index][key] = (self._blocks[index].get(key) or "") + "".join(pieces)
        for index, block in self._blocks.items():
            if index in self._gaps:
                parts.add_gap(_GAP)
            _add_block(block, parts)
        reply = parts.finish(self.stop_reason, self._usage(model_name))
        if container := (self._head.get("container") or {}).get("id"):
            reply.metadata["continue_with"] = {"container": container}
        if details := self._head.get("stop_details"):
            reply.metadata["refusal"] = details.get("explanation") or details.get("category")
        return reply

    def _usage(self, model_name: str) -> Usage:
        counts = self._counts
        read, written = (counts.get(f"cache_{k}_input_tokens") for k in ("read", "creation"))
        fresh = counts.get("input_tokens")
        return Usage(
            None if fresh is None else fresh + (read or 0) + (written or 0),
            counts.get("output_tokens"),
            model=self._head.get("model") or model_name,
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=counts.get("output_tokens_details", {}).get("thinking_tokens"),
            long_cache_write_tokens=counts.get("cache_creation", {}).get(
                "ephemeral_1h_input_tokens"
            ),
            web_searches=counts.get("server_tool_use", {}).get("web_search_requests") or None,
            code_sessions=1 if self._head.get("container") else None,
            service_tier="fast" if counts.get("speed") == "fast" else counts.get("service_tier"),
            request_id=self._head.get("id"),
        )


def _add_block(block: dict[str, Any], parts: ReplyParts) -> None:
    if block["type"] == "text":
        cited = block.get("citations") or []
        parts.add_text(block["text"], **({"citations": cited} if cited else {}))
        for citation in cited:
            parts.add_source(citation.get("url"), citation.get("title"), citation.get("cited_text"))
    elif block["type"] == "tool_use":
        arguments = block.get("partial_json") or block.get("input") or None
        parts.add_call(block["name"], arguments, block.get("id"))
    elif block["type"] != "thinking" or block.get("signature"):  # unsigned is refused
        if streamed_input := block.pop("partial_json", None):
            with contextlib.suppress(ValueError):  # the reply was cut off inside it
                block["input"] = loads(streamed_input)
        parts.keep(block)
