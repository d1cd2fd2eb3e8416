"""OpenAI's Responses API. Nothing is stored there: each request holds the whole history."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.jsontext import dumps
from fairlib.core.message import Action, DoneReason, Message, Usage
from fairlib.core.types import ToolSpec
from fairlib.models import wire
from fairlib.models.http import HttpAdapter, payloads
from fairlib.models.openai import answer_format
from fairlib.models.replies import StopCutter
from fairlib.models.reply_parts import ReplyParts, parts_of
from fairlib.models.requests import Options

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")
_REASONING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_FEWEST_OUTPUT_TOKENS = 16


class OpenAIResponsesAdapter(HttpAdapter):
    """Options that are not neutral, such as `reasoning`, go in the body."""

    default_provider = "openai-responses"
    default_model = "gpt-4o"

    async def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        cutter = StopCutter(options.pop("stop", []))
        used = (*(["tools"] if tools else []), *({"response_schema"} & options.keys()))
        body = wire.json_body(
            self._fields(options, stream),
            input=list(filter(None, map(self._encoded, self._sendable(messages)))),
            tools=self._encoded_tools(tools),
        )
        parts, streamed = ReplyParts(self.provider, tools), False
        items: list[dict[str, Any]] = []
        whole: dict[str, Any] | None = None
        async with self._post("/responses", body, used) as response:
            async for event in payloads(response):
                event = event or {"type": "end"}
                kind = event.get("type")
                if kind == "error" or event.get("error"):
                    raise self._reported_error(event)
                if kind in _TEXT_EVENTS:
                    streamed = True
                    yield Message("assistant", cutter.feed(event["delta"]))
                elif kind in _REASONING_EVENTS:
                    yield Message("assistant", "", reasoning=event["delta"])
                elif kind == "response.output_item.done":
                    items.append(event["item"])  # only here is the encrypted reasoning whole
                elif kind is None or kind in _LAST_EVENTS:
                    whole = event.get("response", event)
            if whole is None:
                raise self._unfinished()
            if whole.get("error") or whole.get("status") == "failed":
                raise self._reported_error(whole)
            items = items or whole["output"]
            text = _gather(items, parts)
            text = cutter.feed("" if streamed else text, last=True)
            reason = (whole.get("incomplete_details") or {}).get("reason") or whole.get("status")
            reply = parts.finish(reason or "completed", self._counts(whole, items), text)
            reasoning = None if stream else _reasoning(items)
        yield replace(reply, reasoning=reasoning)

    def _fields(self, options: Options, stream: bool) -> dict[str, Any]:
        fields = {"model": self.model_name, **options, **({"stream": True} if stream else {})}
        if "max_tokens" in fields:
            fields["max_output_tokens"] = max(fields.pop("max_tokens"), _FEWEST_OUTPUT_TOKENS)
        if schema := fields.pop("response_schema", None):
            wanted = {"type": "json_schema", "strict": False, **answer_format(schema, self.profile)}
            fields["text"] = {**fields.get("text", {}), "format": wanted}
        if self.profile.encrypted_reasoning or "reasoning" in fields:
            fields["include"] = sorted({*fields.get("include", ()), "reasoning.encrypted_content"})
        return fields

    def _parts(self, message: Message) -> list[Any]:
        if message.role == "assistant":
            return [_said(*part) for part in parts_of(message, self.provider)]
        files = [
            *(
                {"type": "input_image", "image_url": i.url, "detail": "auto"}
                for i in message.images
            ),
            *({"type": "input_file", "filename": p.name, "file_data": p.url} for p in message.pdfs),
        ]
        text = message.content
        content = [{"type": "input_text", "text": text}, *files] if files else text
        if message.role != "tool":
            return [{"role": message.role, "content": content}]
        answered = wire.call_id_of(message)
        return [{"type": "function_call_output", "call_id": answered, "output": content}]

    def _counts(self, whole: dict[str, Any], items: list[dict[str, Any]]) -> Usage:
        counts = whole.get("usage") or {}
        cache = counts.get("input_tokens_details") or {}
        blocks = (block for item in items for block in item.get("content") or ())
        refused = any(block.get("type") == "refusal" for block in blocks)
        return Usage(
            counts.get("input_tokens"),
            counts.get("output_tokens"),
            model=whole.get("model") or self.model_name,
            done_reason=DoneReason.CONTENT_FILTER if refused else None,
            cache_read_tokens=cache.get("cached_tokens"),
            cache_write_tokens=cache.get("cache_write_tokens"),
        )


def _gather(items: list[dict[str, Any]], parts: ReplyParts) -> str:
    """The text of the items. Ids go back only beside reasoning, to which they tie an item."""
    texts, reasoned = [], False
    for item in items:
        wanted = ("id", "phase") if reasoned else ("phase",)
        kept = {key: item[key] for key in wanted if item.get(key)}
        if item["type"] == "reasoning" and item.get("encrypted_content"):
            parts.keep(item)
            reasoned = True
        elif item["type"] == "function_call":
            parts.add_call(item["name"], item.get("arguments"), item.get("call_id"), **kept)
        elif item["type"] == "message":
            texts.append("".join(b.get("text") or b.get("refusal") or "" for b in item["content"]))
            parts.add_text(texts[-1], **kept)
    return "".join(texts)


def _reasoning(items: list[dict[str, Any]]) -> str | None:
    thoughts = (item for item in items if item["type"] == "reasoning")
    blocks = (
        block for item in thoughts for block in item.get("summary") or item.get("content") or ()
    )
    return "\n\n".join(block["text"] for block in blocks) or None


def _said(value: str | Action | None, kept: Any) -> Any:
    if isinstance(value, Action):
        return {
            "type": "function_call",
            "call_id": wire.call_id_of(value),
            "name": wire.wire_name(value.tool_name),
            "arguments": dumps(wire.replayed_arguments(value)),
            **kept,
        }
    if value is None or "id" not in kept:
        return kept if value is None else {"role": "assistant", "content": value, **kept}
    content = [{"type": "output_text", "text": value, "annotations": []}]
    return {
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": content,
        **kept,
    }
