"""OpenAI's Chat Completions API, and every server that speaks it."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any

import httpx2

from fairlib.core.config_sources import variables
from fairlib.core.jsontext import dumps
from fairlib.core.message import Action, Message
from fairlib.core.schema import Schema
from fairlib.core.schema_dialects import strict
from fairlib.core.tokens import prompt_size
from fairlib.core.types import ToolSpec
from fairlib.models import wire
from fairlib.models.http import HttpAdapter, Kind, payloads
from fairlib.models.openai_stream import ReplyReader
from fairlib.models.profiles import Profile
from fairlib.models.reply_parts import ReplyParts, parts_of
from fairlib.models.requests import Options

_SMALLEST_OLLAMA_WINDOW = 2048


class OpenAIAdapter(HttpAdapter):
    """`provider` picks a row of the profile table. Options that are not neutral go in the body."""

    default_provider = "openai"
    default_model = "gpt-4o"
    chat_path = "/chat/completions"

    def _located(self, url: httpx2.URL) -> httpx2.URL:
        """An Azure resource has a v1 API, and dated ones with the deployment in the path."""
        if self.provider != "azure-openai" or "/openai/" in url.path.rstrip("/"):
            return url
        root = url.path.rstrip("/").removesuffix("/openai").removesuffix("/v1")
        version = url.params.get("api-version") or variables().get("OPENAI_API_VERSION")
        if not version:
            return url.copy_with(path=f"{root}/openai/v1")
        url = url.copy_with(path=f"{root}/openai/deployments/{self.model_name}")
        return url.copy_set_param("api-version", version)

    async def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        features = [name for name in ("response_schema", "logprobs") if options.get(name)]
        local_stops = [] if self.profile.takes_stop else options.pop("stop", [])
        body = wire.json_body(
            self._fields(options, stream),
            messages=list(map(self._encoded, self._sendable(messages))),
            tools=self._encoded_tools(tools),
        )
        reader = ReplyReader(self.model_name, ReplyParts(self.provider, tools), local_stops)
        ended, first = False, True
        used = ("tools", *features) if tools else tuple(features)
        async with self._post(self.chat_path, body, used) as response:
            async for payload in payloads(response):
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
            # Whoever gave the newer name knows the server better than the profile does.
            newer = "max_completion_tokens"
            key = newer if newer in self.options else self.profile.max_tokens_key
            fields[key] = fields.pop("max_tokens")
        if "seed" in fields:
            fields[self.profile.seed_key] = fields.pop("seed")
        if schema := fields.pop("response_schema", None):
            wanted = answer_format(schema, self.profile)
            fields["response_format"] = {"type": "json_schema", "json_schema": wanted}
        if fields.get("logprobs"):
            fields.setdefault("top_logprobs", wire.FIRST_TOKEN_CHOICES)
        if stream:
            fields["stream"] = True
            if self.profile.takes_stream_options:
                fields["stream_options"] = {"include_usage": True}
        return fields

    def _parts(self, message: Message) -> list[Any]:
        turn: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.role == "tool":
            return [{**turn, "tool_call_id": wire.call_id_of(message)}]
        if message.images or message.pdfs:
            turn["content"] = [
                {"type": "text", "text": message.content},
                *({"type": "image_url", "image_url": {"url": i.url}} for i in message.images),
                *(
                    {"type": "file", "file": {"filename": pdf.name, "file_data": pdf.url}}
                    for pdf in message.pdfs
                ),
            ]
        if message.name and self.profile.takes_names:
            turn["name"] = wire.wire_name(message.name)
        for value, kept in parts_of(message, self.provider):
            if isinstance(value, Action):
                turn.setdefault("tool_calls", []).append({**_call(value), **kept})
            else:
                turn |= kept
        if message.tool_calls and self.profile.reasoning_key:
            turn[self.profile.reasoning_key] = message.reasoning or ""
        return [turn]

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


def _call(call: Action) -> dict[str, Any]:
    arguments = dumps(wire.replayed_arguments(call))
    function = {"name": wire.wire_name(call.tool_name), "arguments": arguments}
    return {"id": wire.call_id_of(call), "type": "function", "function": function}


def answer_format(schema: Schema, profile: Profile) -> dict[str, Any]:
    """OpenAI enforces a schema only if it is strict."""
    closed = strict(schema, for_tool=False, ranges=True) if profile.strict_tools else None
    return {"name": "reply", "schema": closed or schema, **({"strict": True} if closed else {})}
