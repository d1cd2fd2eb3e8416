"""Requests and replies of Anthropic's /v1/messages."""

import json
import secrets
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fairlib.apps.api.response_format import ResponseFormat
from fairlib.apps.proxy.step import ClientRequest, Reply
from fairlib.core.config import LimitSettings
from fairlib.core.errors import InputError
from fairlib.core.jsontext import dumps
from fairlib.core.types import ToolSpec
from fairlib.memory.message_lists import AnthropicMessage, Block, from_anthropic

# They tune Anthropic's own models, records and caches, and its clients send them unasked.
_WITHOUT_EFFECT = frozenset(
    {"cache_control", "context_management", "inference_geo", "metadata", "service_tier", "thinking"}
)


class _Tool(BaseModel):
    type: str | None = None
    name: str = Field(min_length=1)
    description: str | None = None
    input_schema: dict[str, Any] | None = None

    def spec(self) -> ToolSpec:
        if self.type not in (None, "custom") or self.input_schema is None:
            raise InputError(
                f"{self.name} needs an input_schema: Anthropic's own tools are absent."
            )
        return ToolSpec(self.name, self.description or "", self.input_schema)


class _ToolChoice(BaseModel):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class _OutputConfig(BaseModel):
    format: ResponseFormat | None = None


class AnthropicRequest(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    model: str | None = None
    messages: list[AnthropicMessage] = Field(min_length=1)
    system: list[Block] | str | None = None
    tools: list[_Tool] | None = None
    tool_choice: _ToolChoice | None = None
    output_config: _OutputConfig | None = None
    stream: bool | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    temperature: float | None = Field(default=None, ge=0, le=1)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, ge=1)
    stop_sequences: list[str] | None = None

    def read(self, limits: LimitSettings) -> ClientRequest:
        extra = (self.model_extra or {}).items()
        if refused := [name for name, value in extra if value and name not in _WITHOUT_EFFECT]:
            raise InputError(f"The proxy does not support {', '.join(refused)}.")
        options = self.model_dump(include={"max_tokens", "temperature", "top_p", "top_k"})
        options["stop"] = list(filter(None, self.stop_sequences or ())) or None
        choice = self.tool_choice or _ToolChoice()
        form = self.output_config.format if self.output_config else None
        return ClientRequest(
            from_anthropic(self.messages, limits, self.system),
            [tool.spec() for tool in self.tools or () if choice.type != "none"],
            {name: value for name, value in options.items() if value is not None},
            must_call=choice.type in ("any", "tool"),
            only=choice.name if choice.type == "tool" else None,
            one_call=bool(choice.disable_parallel_tool_use),
            answer_schema=form.wanted_schema() if form else None,
        )


def _event(type: str, **fields: Any) -> str:
    return f"event: {type}\ndata: {json.dumps({'type': type, **fields})}\n\n"


class AnthropicWriter:
    keep_alive = _event("ping")

    def __init__(self, model_name: str) -> None:
        id = f"msg_{secrets.token_hex(12)}"
        self._about = {"id": id, "type": "message", "role": "assistant", "model": model_name}
        self._has_text = False

    def whole(self, reply: Reply) -> dict[str, Any]:
        text = [{"type": "text", "text": reply.text}] if reply.text else []
        content = [*text, *_uses(reply)]
        return {**self._about, "content": content, **_stop(reply), "usage": _usage(reply)}

    def start(self) -> str:
        return _event("message_start", message={**self.whole(Reply("")), "stop_reason": None})

    def text(self, piece: str) -> str:
        opening = _event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        delta = _event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
        is_first, self._has_text = not self._has_text, True
        return opening + delta if is_first else delta

    def end(self, reply: Reply) -> str:
        events = [_event("content_block_stop", index=0)] if self._has_text else []
        for index, use in enumerate(_uses(reply), int(self._has_text)):
            arguments = {"type": "input_json_delta", "partial_json": dumps(use["input"])}
            events += [
                _event("content_block_start", index=index, content_block={**use, "input": {}}),
                _event("content_block_delta", index=index, delta=arguments),
                _event("content_block_stop", index=index),
            ]
        events.append(_event("message_delta", delta=_stop(reply), usage=_usage(reply)))
        return "".join(events) + _event("message_stop")

    def error(self, message: str) -> str:
        return _event("error", error={"type": "api_error", "message": message})


def _uses(reply: Reply) -> list[dict[str, Any]]:
    return [
        {"type": "tool_use", "id": call.call_id, "name": call.tool_name, "input": call.tool_input}
        for call in reply.calls
    ]


def _stop(reply: Reply) -> dict[str, str | None]:
    reason = "tool_use" if reply.calls else "max_tokens" if reply.was_cut_off else "end_turn"
    return {"stop_reason": reason, "stop_sequence": None}


def _usage(reply: Reply) -> dict[str, int]:
    used = reply.usage
    return {"input_tokens": used.prompt_tokens or 0, "output_tokens": used.completion_tokens or 0}
