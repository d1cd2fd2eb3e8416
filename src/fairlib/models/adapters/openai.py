"""OpenAI's Chat Completions API, and every server that speaks it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any

import httpx2

from fairlib.core.config_sources import variables
from fairlib.core.default_models import DEFAULT_MODELS
from fairlib.core.errors import DegradedResponse
from fairlib.core.jsontext import dumps
from fairlib.core.message import Action, Message
from fairlib.core.tokens import prompt_size
from fairlib.core.types import ToolSpec
from fairlib.models import wire
from fairlib.models.adapters.http import HttpAdapter, Kind, payloads
from fairlib.models.adapters.openai_common import answer_format, azure_root
from fairlib.models.adapters.openai_responses import OpenAIResponsesAdapter
from fairlib.models.adapters.openai_stream import ReplyReader
from fairlib.models.adapters.reply_parts import ReplyParts, parts_of
from fairlib.models.adapters.template_probe import dropped_from, rendered_probe
from fairlib.models.requests import Deltas, Options

_SMALLEST_OLLAMA_WINDOW = 2048
# The server stopped by itself, before the reply was whole.
_BROKEN_OFF = ("error", "insufficient_system_resource")


class OpenAIAdapter(HttpAdapter):
    """A model on OpenAI, or on a compatible server that `provider` names.

    Unknown options go into the body. A request that OpenAI takes only through its Responses API is
    sent there.
    """

    wire = "chat"
    default_provider = "openai"
    default_model = DEFAULT_MODELS["openai"]
    chat_path = "/chat/completions"
    _responses: OpenAIResponsesAdapter | None = None
    # What the server's chat template leaves out, once that has been looked into.
    _dropped: list[str] | None = None

    def _located(self, url: httpx2.URL) -> httpx2.URL:
        """An Azure resource has a v1 API, and dated ones with the deployment in the path."""
        if self.profile.cloud != "azure" or "/openai/" in url.path.rstrip("/"):
            return url
        version = url.params.get("api-version") or variables().get("OPENAI_API_VERSION")
        if not version:
            return url.copy_with(path=f"{azure_root(url)}/openai/v1")
        url = url.copy_with(path=f"{azure_root(url)}/openai/deployments/{self.model_name}")
        return url.copy_set_param("api-version", version)

    async def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        """Each way is tried at most once. A wrong one is refused before anything is written."""
        if tools and self.profile.guardrails:  # not at any gateway that speaks the format
            await self._refuse_if_dropped()
        ways = [self._by_chat]
        if self.profile.responses_provider and "provider_tools" in options:
            ways = [self._by_responses]
        elif self.profile.responses_provider and tools:
            ways.insert(not self.profile.tools_need_responses, self._by_responses)
        for way in ways:
            try:
                async with contextlib.aclosing(way(messages, tools, dict(options), stream)) as made:
                    async for delta in made:
                        yield delta
                return
            except DegradedResponse as error:
                # A deployment's name does not tell its model, and a gateway may lack Responses.
                is_chat = way == self._by_chat
                is_wrong_way = error.refused_feature == ("tools_in_chat" if is_chat else "path")
                if way == ways[-1] or not is_wrong_way:
                    raise
                self.profile = replace(self.profile, tools_need_responses=is_chat)

    async def _refuse_if_dropped(self) -> None:
        """A server whose template leaves out calls still answers, as if none had been made."""
        if self._dropped is None:
            with contextlib.suppress(DegradedResponse):  # a server that is down is asked again
                probe = await rendered_probe(self._fetch_from_root, self.model_name)
                self._dropped = dropped_from(probe)
        if self._dropped:
            self._refused.add("tools")
            raise self._template_failure(self._dropped)

    async def _fetch_from_root(self, path: str, body: Any = None) -> dict[str, Any]:
        above = "/.." if self._url.path.rstrip("/").endswith("/v1") else ""
        return await self.fetch(above + path, body)

    def _template_failure(self, dropped: Sequence[str]) -> DegradedResponse:
        return self._failure(
            Kind.UNSUPPORTED,
            f"The chat template of {self.model_name} leaves out {' and '.join(dropped)}: give the "
            "tools to an Agent, which then describes them in the prompt.",
        )

    def _by_responses(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> Deltas:
        if self._responses is None:
            self._responses = OpenAIResponsesAdapter.beside(self)
        return self._responses.generate_for_chat(messages, tools, options, stream)

    async def aclose(self) -> None:
        await super().aclose()
        if self._responses:
            await self._responses.aclose()

    async def _by_chat(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> Deltas:
        extras = self._extras(options, tools)
        features = [name for name in ("response_schema", "logprobs") if options.get(name)]
        local_stops = [] if self.profile.takes_stop else options.pop("stop", [])
        body = wire.json_body(
            extras.around(self._fields(options, stream)),
            messages=self._encoded_history(messages),
            tools=self._encoded_tools(tools, extras.provider_tools),
        )
        parts = ReplyParts(self.provider, tools)
        reader = ReplyReader(self.model_name, parts, local_stops)
        ended, first = False, True
        used = ("tools_in_chat", "tools", *features) if tools else tuple(features)
        async with self._post(self.chat_path, body, used, extras.headers) as response:
            parts.read_headers(response.headers)
            async for payload in payloads(response):
                if payload is None:
                    ended = True
                    continue
                if payload.get("error") or payload.get("object") == "error":
                    raise self._reported_error(payload, response)
                if first and payload.get("system_fingerprint") == "fp_ollama":
                    await self._refuse_if_cut(messages, tools)
                first = False
                ended |= "message" in (payload.get("choices") or [{}])[0]
                if delta := reader.read(payload):
                    yield delta
                if self.profile.small and reader.is_looping():
                    reader.finish_reason = "tool_calls"
                    break
            if first or not (ended or reader.finish_reason):
                raise self._unfinished()
        reply = reader.finish(_billed(response.headers))
        if reader.finish_reason in _BROKEN_OFF:
            raise self._unusable(Kind.SERVER_ERROR, reply)
        yield reply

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
                if "content" in kept and message.content:  # Mistral's thinking, before the text
                    turn["content"] = [*kept["content"], {"type": "text", "text": message.content}]
        if message.role == "assistant" and self.profile.reasoning_key:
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


def _billed(headers: httpx2.Headers) -> float | None:
    """LiteLLM's proxy knows what an alias costs, and we do not."""
    with contextlib.suppress(ValueError):
        cost = float(headers.get("x-litellm-response-cost", ""))
        return cost if 0 < cost < math.inf else None
    return None
