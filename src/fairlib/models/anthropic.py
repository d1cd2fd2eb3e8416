"""Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from typing import Any

from fairlib.core.errors import ConfigurationError
from fairlib.core.message import Action, Image, Message, Pdf, Usage
from fairlib.core.schema_dialects import strict
from fairlib.core.types import ToolSpec
from fairlib.models import wire
from fairlib.models.http import HttpAdapter, Kind, payloads
from fairlib.models.reply_parts import ReplyParts, parts_of
from fairlib.models.requests import Options
from fairlib.models.templates import system_text, two_sided

_LEAST_THINKING = 1024
_VERSION = "2026-10-21"
# The current version refuses these options, so a request that has one is sent under the older.
_SAMPLING_OPTIONS, _SAMPLING_VERSION = {"temperature", "top_p", "top_k"}, "2023-06-01"


class AnthropicAdapter(HttpAdapter):
    """Options that are not neutral, such as `thinking` and `output_config`, go in the body."""

    default_provider = "anthropic"
    default_model = "claude-opus-4-8"

    async def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        used = ["tools"] * bool(tools) + ["response_schema"] * ("response_schema" in options)
        version = _SAMPLING_VERSION if _SAMPLING_OPTIONS & options.keys() else _VERSION
        body = wire.json_body(
            self._fields(system_text(messages), options, stream),
            messages=two_sided(self._sendable(messages), self._encoded, "assistant", "content"),
            tools=self._encoded_tools(tools),
        )
        path = "/messages" if self.address.endswith("/v1") else "/v1/messages"
        reader = _Reader()
        async with self._post(path, body, used, {"anthropic-version": version}) as response:
            async for event in payloads(response):
                if event and event.get("type") == "error":
                    raise self._reported_error(event)
                if event and (delta := reader.read(event)):
                    yield delta
            if not reader.ended:
                raise self._unfinished()
            reply = reader.finish(ReplyParts(self.provider, tools), self.model_name)
        if reader.stop_reason == "schema_enforcement_failed":
            raise self._unusable(Kind.SERVER_ERROR, reply)
        yield reply

    def _fields(self, system: str, options: Options, stream: bool) -> dict[str, Any]:
        fields = {"model": self.model_name, **options, **({"stream": True} if stream else {})}
        if "stop" in fields:
            fields["stop_sequences"] = fields.pop("stop")
        if closed := strict(fields.pop("response_schema", {}), for_tool=False):
            wanted = {"format": {"type": "json_schema", "schema": closed}}
            fields["output_config"] = {**fields.get("output_config", {}), **wanted}
        thinking, most = fields.get("thinking") or {}, fields.get("max_tokens", 0)
        if thinking.get("budget_tokens", 0) >= most > 0:  # thinking counts within the limit
            if most <= _LEAST_THINKING:
                raise ConfigurationError(
                    f"max_tokens or the budget leaves {most} tokens: too few for thinking."
                )
            fields["thinking"] = {**thinking, "budget_tokens": max(_LEAST_THINKING, most // 2)}
        if system:
            # A second mark, after the tools and the system prompt, which all sessions share.
            mark = {key: fields[key] for key in ("cache_control",) if key in fields}
            fields["system"] = [{"type": "text", "text": system, **mark}]
        return fields

    def _parts(self, message: Message) -> list[Any]:
        if message.role == "assistant":
            return [_said(*part) for part in parts_of(message, self.provider)]
        text = [{"type": "text", "text": message.content}] if message.content.strip() else []
        blocks = [*map(_attachment, message.images), *map(_attachment, message.pdfs), *text]
        if message.role != "tool":
            return blocks
        result: dict[str, Any] = {"type": "tool_result", "tool_use_id": wire.call_id_of(message)}
        if blocks:
            result["content"] = blocks if message.images else message.content
        return [result | ({"is_error": True} if message.metadata.get("failed") else {})]


def _said(value: str | Action | None, kept: Any) -> Any:
    if not isinstance(value, Action):
        return kept if value is None else {"type": "text", "text": value}
    return {
        "type": "tool_use",
        "id": wire.call_id_of(value),
        "name": wire.wire_name(value.tool_name),
        "input": wire.replayed_arguments(value),
    }


def _attachment(file: Image | Pdf) -> dict[str, Any]:
    source = {"type": "base64", "media_type": file.media_type, "data": file.data}
    if isinstance(file, Image):
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": file.name}


class _Reader:
    """Gathers the blocks of a whole message, or of a stream of events."""

    def __init__(self) -> None:
        self.ended = False
        self.stop_reason: str | None = None
        self._model: str | None = None
        self._counts: dict[str, Any] = {}
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}

    def read(self, event: dict[str, Any]) -> Message | None:
        kind = event.get("type", "message")
        new: list[dict[str, Any]] = []
        if kind in ("message", "message_start"):
            message = event.get("message", event)
            self._model, new = message.get("model"), message["content"] or []
            self._blocks = dict(enumerate(new))
            self._note(message, message.get("usage"))
        elif kind == "content_block_start":
            new = [event["content_block"]]
            self._blocks[event["index"]] = new[0]
        elif kind == "content_block_delta":
            new = [event["delta"]]
            for key in ("text", "thinking", "signature", "partial_json"):
                if new[0].get(key):
                    self._pieces.setdefault((event["index"], key), []).append(new[0][key])
        elif kind == "message_delta":
            self._note(event["delta"], event.get("usage"))
        self.ended |= kind in ("message", "message_stop")
        text, thinking = ("".join(b.get(key) or "" for b in new) for key in ("text", "thinking"))
        return Message("assistant", text, reasoning=thinking or None) if text or thinking else None

    def _note(self, ending: dict[str, Any], counts: dict[str, Any] | None) -> None:
        self.stop_reason = ending.get("stop_reason") or self.stop_reason
        self._counts |= {key: count for key, count in (counts or {}).items() if count is not None}

    def finish(self, parts: ReplyParts, model_name: str) -> Message:
        for (index, key), pieces in self._pieces.items():
            self._blocks[index][key] = (self._blocks[index].get(key) or "") + "".join(pieces)
        for block in self._blocks.values():
            if block["type"] == "text":
                parts.add_text(block["text"])
            elif block["type"] == "tool_use":
                arguments = block.get("partial_json") or block.get("input") or None
                parts.add_call(block["name"], arguments, block.get("id"))
            elif block["type"] != "thinking" or block.get("signature"):  # unsigned is refused
                parts.keep(block)
        read, written = (self._counts.get(f"cache_{k}_input_tokens") for k in ("read", "creation"))
        fresh = self._counts.get("input_tokens")
        counts = Usage(
            None if fresh is None else fresh + (read or 0) + (written or 0),
            self._counts.get("output_tokens"),
            model=self._model or model_name,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        return parts.finish(self.stop_reason, counts)
