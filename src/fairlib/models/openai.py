"""OpenAI's Chat Completions API, and every server that speaks it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import httpx2

from fairlib.core.config import Config, current_settings
from fairlib.core.config_sources import variables
from fairlib.core.jsontext import dumps
from fairlib.core.message import Message
from fairlib.core.tokens import prompt_size
from fairlib.core.types import ToolSpec
from fairlib.models.base import Options
from fairlib.models.http import HttpAdapter, Kind, encoded, json_body
from fairlib.models.openai_stream import ReplyReader
from fairlib.models.profiles import profile_for
from fairlib.models.templates import alternating
from fairlib.models.wire import FIRST_TOKEN_CHOICES, encoded_tool, replayed_arguments, wire_name

_SMALLEST_OLLAMA_WINDOW = 2048


class OpenAIAdapter(HttpAdapter):
    """`provider` picks a row of the profile table. Options that are not neutral go in the body."""

    def __init__(
        self,
        api_key: str | None = None,
        model_name: str = "gpt-4o",
        timeout: float | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        base_url: str | None = None,
        provider: str = "openai",
        profile: Mapping[str, Any] | None = None,
        config: Config | None = None,
    ) -> None:
        config = config or current_settings()
        found = variables()
        if provider == "openai":
            base_url = base_url or config.openai_base_url or found.get("OPENAI_BASE_URL")
            api_key = api_key or config.api_keys.openai_api_key
        row = profile_for(provider, model_name, base_url, profile)
        api_key = api_key or found.get(row.key_variable or "")
        super().__init__(
            provider, model_name, row, options, api_key=api_key, timeout=timeout, config=config
        )
        self._wire_key = ("chat completions", row.reasoning_key)

    async def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        features = [name for name in ("response_schema", "logprobs") if options.get(name)]
        local_stops = [] if self.profile.takes_stop else options.pop("stop", [])
        turns = alternating(messages) if self.profile.self_hosted else messages
        body = json_body(
            self._fields(options, stream),
            messages=[message.derived(self._wire_key, self._encoded) for message in turns],
            tools=[encoded_tool(tool) for tool in tools],
        )
        reader = ReplyReader(self.model_name, tools, local_stops)
        ended, first = False, True
        used = ("tools", *features) if tools else tuple(features)
        async with self._post("/chat/completions", body, used) as response:
            async for payload in _payloads(response):
                if payload is None:
                    ended = True
                    continue
                if payload.get("error") or payload.get("object") == "error":
                    raise self._reported_error(payload)
                if first and payload.get("system_fingerprint") == "fp_ollama":
                    await self._refuse_if_cut(messages, tools)
                first = False
                ended |= "message" in (payload.get("choices") or [{}])[0]
                if delta := reader.read(payload):
                    yield delta
            if first or not (ended or reader.finish_reason) or reader.finish_reason == "error":
                raise self._unfinished()
        yield reader.finish()

    def _fields(self, options: Options, stream: bool) -> dict[str, Any]:
        fields = {"model": self.model_name, **options}
        if "max_tokens" in fields:
            fields[self.profile.max_tokens_key] = fields.pop("max_tokens")
        if schema := fields.pop("response_schema", None):
            wrapped = {"name": "reply", "schema": schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": wrapped}
        if fields.get("logprobs"):
            fields.setdefault("top_logprobs", FIRST_TOKEN_CHOICES)
        if stream:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        return fields

    def _encoded(self, message: Message) -> bytes:
        wire: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.role == "tool":
            wire["tool_call_id"] = message.metadata.get("provider_id", message.tool_call_id)
        elif message.images:
            urls = [f"data:{image.media_type};base64,{image.data}" for image in message.images]
            wire["content"] = [
                {"type": "text", "text": message.content},
                *({"type": "image_url", "image_url": {"url": url}} for url in urls),
            ]
        if message.name and message.role != "tool":
            wire["name"] = wire_name(message.name)
        if message.tool_calls:
            wire["tool_calls"] = [
                {
                    "id": call.provider_id or call.call_id,
                    "type": "function",
                    "function": {
                        "name": wire_name(call.tool_name),
                        "arguments": dumps(replayed_arguments(call)),
                    },
                }
                for call in message.tool_calls
            ]
            if self.profile.reasoning_key:
                wire[self.profile.reasoning_key] = message.reasoning or ""
        return encoded(wire)

    async def _refuse_if_cut(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> None:
        """Ollama's `/v1` drops what does not fit and answers 200, so ask it for its window."""
        needed = prompt_size(messages, tools)
        if needed <= _SMALLEST_OLLAMA_WINDOW:
            return
        window = None
        with contextlib.suppress(httpx2.HTTPError, ValueError, KeyError, StopIteration):
            client = await self._client()
            loaded = (await client.get(self._endpoint("/").join("../api/ps"))).json()["models"]
            names = {self.model_name.lower(), f"{self.model_name.lower()}:latest"}
            window = next(m["context_length"] for m in loaded if m["name"].lower() in names)
        if window:
            self.profile = replace(self.profile, context_window=window)
            if needed > window:
                raise self._failure(
                    Kind.CONTEXT_LENGTH,
                    f"The prompt (about {needed} tokens) does not fit the {window}-token window of "
                    f"Ollama's /v1: use 'ollama:{self.model_name}', which sets the window.",
                )


async def _payloads(response: httpx2.Response) -> AsyncIterator[dict[str, Any] | None]:
    """Each JSON object of a response, and None for the end marker of a stream."""
    if "text/event-stream" not in response.headers.get("content-type", ""):
        yield json.loads(await response.aread())
        return
    async for event in httpx2.EventSource(response, max_event_size=64 * 2**20):
        if event.data.strip() == "[DONE]":
            yield None
        elif event.event == "error":
            yield {"error": event.data or "error"}
        elif event.data:
            yield json.loads(event.data)
