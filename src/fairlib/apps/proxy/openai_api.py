"""Requests and replies of OpenAI's /v1/chat/completions."""

import json
import secrets
import time
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from fairlib.apps.api.chat_request import ChatRequest
from fairlib.apps.proxy.step import ClientRequest, Reply
from fairlib.core.config import LimitSettings
from fairlib.core.jsontext import dumps
from fairlib.core.types import ToolSpec
from fairlib.memory.message_lists import from_openai


class _Function(BaseModel):
    """Whatever `strict` says, each call is checked."""

    name: str = Field(min_length=1)
    description: str | None = None
    parameters: dict[str, Any] | None = None


class _Tool(BaseModel):
    type: Literal["function"]
    function: _Function


class OpenAIRequest(ChatRequest):
    why_refused: ClassVar[str] = "the proxy cannot ask that of every model"

    tools: list[_Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | _Tool | None = None
    parallel_tool_calls: bool | None = None

    def read(self, limits: LimitSettings) -> ClientRequest:
        functions = [tool.function for tool in self.tools or () if self.tool_choice != "none"]
        return ClientRequest(
            from_openai(self.messages, limits),
            [ToolSpec(f.name, f.description or "", f.parameters or {}) for f in functions],
            self.options(),
            must_call=self.tool_choice not in (None, "none", "auto"),
            only=self.tool_choice.function.name if isinstance(self.tool_choice, _Tool) else None,
            one_call=self.parallel_tool_calls is False,
            answer_schema=self.response_format.wanted_schema() if self.response_format else None,
        )


class OpenAIWriter:
    keep_alive = ":\n\n"

    def __init__(self, body: OpenAIRequest, model_name: str) -> None:
        self._with_usage = bool(body.stream_options and body.stream_options.include_usage)
        id = f"chatcmpl-{secrets.token_hex(12)}"
        self._about = {"id": id, "created": int(time.time()), "model": model_name}

    def whole(self, reply: Reply) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": reply.text or None}
        if reply.calls:
            message["tool_calls"] = _calls(reply)
        choices = [{"index": 0, "message": message, "finish_reason": _finish(reply)}]
        usage = _usage(reply)
        return {**self._about, "object": "chat.completion", "choices": choices, "usage": usage}

    def start(self) -> str:
        return self._delta(role="assistant", content="")

    def text(self, piece: str) -> str:
        return self._delta(content=piece)

    def end(self, reply: Reply) -> str:
        lines = [self._delta(tool_calls=[{"index": n, **c}]) for n, c in enumerate(_calls(reply))]
        lines.append(self._delta(_finish(reply)))
        if self._with_usage:
            lines.append(self._line(choices=[], usage=_usage(reply)))
        return "".join(lines) + "data: [DONE]\n\n"

    def error(self, message: str) -> str:
        return self._line(error={"message": message})

    def _delta(self, finish: str | None = None, **fields: Any) -> str:
        return self._line(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])

    def _line(self, **fields: Any) -> str:
        chunk = {**self._about, "object": "chat.completion.chunk", **fields}
        return f"data: {json.dumps(chunk)}\n\n"


def _calls(reply: Reply) -> list[dict[str, Any]]:
    return [
        {
            "id": call.call_id,
            "type": "function",
            "function": {"name": call.tool_name, "arguments": dumps(call.tool_input)},
        }
        for call in reply.calls
    ]


def _finish(reply: Reply) -> str:
    return "tool_calls" if reply.calls else "length" if reply.was_cut_off else "stop"


def _usage(reply: Reply) -> dict[str, int]:
    read, written = reply.usage.prompt_tokens or 0, reply.usage.completion_tokens or 0
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
