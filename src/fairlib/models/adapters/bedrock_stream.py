"""Reads a reply of Bedrock's Converse API, streamed or whole."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import httpx2

from fairlib.core.jsontext import loads
from fairlib.core.message import Message, Usage
from fairlib.models.adapters.reply_parts import ReplyParts


async def events(response: httpx2.Response) -> AsyncIterator[tuple[str, dict[str, Any]]]:
    """Each event of a stream by its type, or a whole reply as the one event "reply"."""
    if "eventstream" not in response.headers.get("content-type", ""):
        yield "reply", {**loads(await response.aread())}
        return
    from botocore.eventstream import EventStreamBuffer, ParserError

    frames = EventStreamBuffer()
    async for chunk in response.aiter_bytes():
        frames.add_data(chunk)
        try:
            whole = list(frames)
        except ParserError as error:
            raise ValueError("a frame is damaged") from error
        for frame in whole:
            kind = frame.headers.get(":event-type") or frame.headers.get(":exception-type")
            if kind:
                yield kind, {**loads(frame.payload)}
            else:
                yield "streamException", {"message": frame.headers.get(":error-message")}


@dataclass
class _Block:
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    # The signature, or the reasoning as the provider encrypted it.
    sealed: dict[str, str] = field(default_factory=dict)
    call: dict[str, Any] = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)


class ConverseReader:
    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}
        self._ending: dict[str, Any] = {}

    @property
    def stop_reason(self) -> str | None:
        return self._ending.get("stopReason")

    @property
    def ended(self) -> bool:
        """The counts come last, after the reason."""
        return self._ending.keys() >= {"stopReason", "usage"}

    def read(self, kind: str, event: dict[str, Any]) -> Message | None:
        pieces: list[tuple[int, dict[str, Any]]] = []
        if kind == "reply":
            pieces = list(enumerate(event["output"]["message"]["content"]))
        elif kind in ("contentBlockStart", "contentBlockDelta"):
            pieces = [(event["contentBlockIndex"], event.get("start") or event.get("delta") or {})]
        if kind in ("reply", "messageStop", "metadata"):
            self._ending |= event
        said = [self._add(index, piece, whole=kind == "reply") for index, piece in pieces]
        text, reasoning = ("".join(part[side] for part in said) for side in (0, 1))
        return (
            Message("assistant", text, reasoning=reasoning or None) if text or reasoning else None
        )

    def _add(self, index: int, piece: dict[str, Any], *, whole: bool) -> tuple[str, str]:
        block = self._blocks.setdefault(index, _Block())
        thought = piece.get("reasoningContent") or {}
        thought = thought.get("reasoningText") or thought
        cited = (piece.get("citationsContent") or {}).get("content") or ()
        block.text.append(piece.get("text") or "".join(part["text"] for part in cited))
        block.reasoning.append(thought.get("text") or "")
        block.sealed |= {k: thought[k] for k in ("signature", "redactedContent") if thought.get(k)}
        call = dict(piece.get("toolUse") or {})
        if not whole:
            block.arguments.append(call.pop("input", ""))
        block.call |= call
        return block.text[-1], block.reasoning[-1]

    def finish(self, parts: ReplyParts, model_name: str) -> Message:
        for block in self._blocks.values():
            if "signature" in block.sealed:
                signed = {"text": "".join(block.reasoning), **block.sealed}
                parts.keep({"reasoningContent": {"reasoningText": signed}})
            elif block.sealed:
                parts.keep({"reasoningContent": block.sealed})
            elif block.call and block.call.get("type") != "server_tool_use":
                arguments = block.call.get("input") or "".join(block.arguments) or None
                parts.add_call(block.call["name"], arguments, block.call.get("toolUseId"))
            else:
                parts.add_text("".join(block.text))
        counts = self._ending["usage"]
        read, written = counts.get("cacheReadInputTokens"), counts.get("cacheWriteInputTokens")
        by_ttl = {item["ttl"]: item["inputTokens"] for item in counts.get("cacheDetails") or ()}
        usage = Usage(
            counts["inputTokens"] + (read or 0) + (written or 0),
            counts["outputTokens"],
            model=model_name,
            cache_read_tokens=read,
            cache_write_tokens=written,
            long_cache_write_tokens=by_ttl.get("1h"),
            service_tier=(self._ending.get("serviceTier") or {}).get("type"),
        )
        return parts.finish(self.stop_reason, usage)
