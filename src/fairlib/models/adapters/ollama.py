"""Ollama's own API, which alone lets a request set the context window."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import httpx2

from fairlib.core.config import Config, current_settings
from fairlib.core.errors import ConfigurationError, DegradedResponse
from fairlib.core.jsontext import loads
from fairlib.core.message import Message, Usage
from fairlib.core.tokens import prompt_size
from fairlib.core.types import ToolSpec
from fairlib.models import wire
from fairlib.models.adapters.credentials import Key
from fairlib.models.adapters.http import HttpAdapter, Kind
from fairlib.models.adapters.reply_parts import ReplyParts, is_loop
from fairlib.models.adapters.template_probe import ollama_drops_calls
from fairlib.models.providers import PROVIDERS
from fairlib.models.requests import Options

FIRST_WINDOW = 4096
# A model's full window can need tens of gigabytes. The `num_ctx` option goes beyond this.
LARGEST_DEFAULT_WINDOW = 32768
_ROOM_FOR_REPLY = 1024
_TOP_LEVEL_OPTIONS = ("think", "keep_alive", "format", "logprobs", "top_logprobs")


def ollama_url(host: str | None) -> str:
    """A URL from any form that OLLAMA_HOST takes, such as `0.0.0.0` or `:11500`."""
    if not host:
        return str(PROVIDERS["ollama"].profile["base_url"])
    host = host.strip()
    if "://" not in host:
        host = f"localhost{host}" if host.startswith(":") else host
        name, slash, path = host.partition("/")
        has_port = ":" in name.rpartition("]")[2]
        host = f"http://{name}{'' if has_port else ':11434'}{slash}{path}"
    host = host.replace("://0.0.0.0", "://127.0.0.1", 1)
    return host.rstrip("/").removesuffix("/v1")


_SMALL_PARAMETERS = 5e9


class OllamaAdapter(HttpAdapter):
    """A model on an Ollama server.

    `host` defaults to OLLAMA_HOST. Unless `vision` is given, the server is asked whether the model
    reads images.
    """

    wire = "ollama"
    default_provider = "ollama"

    def __init__(
        self,
        model_name: str = "llama3",
        host: str | None = None,
        timeout: float | None = None,
        vision: bool | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        api_key: Key | None = None,
        provider: str = "ollama",
        profile: Mapping[str, Any] | None = None,
        config: Config | None = None,
    ) -> None:
        self._given = {**({} if vision is None else {"vision": vision}), **(profile or {})}
        if options and options.get("num_ctx"):
            self._given["context_window"] = options["num_ctx"]
        settings = config or current_settings()
        url = ollama_url(host or settings.ollama_host) if provider == "ollama" else host
        super().__init__(
            api_key,
            model_name,
            timeout,
            options,
            base_url=url,
            provider=provider,
            profile=self._given,
            config=config,
        )
        self._inspected = False
        # It only grows: each change makes Ollama load the model again.
        self._num_ctx = FIRST_WINDOW

    def _cure(self, kind: Kind) -> str:
        return {
            Kind.CONNECTION: "Start it with `ollama serve`, or set OLLAMA_HOST.",
            Kind.NOT_FOUND: f"Fetch the model with `ollama pull {self.model_name}`.",
        }.get(kind) or super()._cure(kind)

    async def _prepare(self) -> None:
        if not self._inspected:
            learned: dict[str, Any] = {}
            try:
                async with self._post(
                    "/api/show",
                    wire.encoded({"model": self.model_name}),
                    (),
                    self.options.get("extra_headers"),
                ) as response:
                    learned = self._read_card(json.loads(await response.aread()))
            except DegradedResponse as error:
                # A proxy may serve chat alone. If the model is missing, the chat request says so.
                if error.kind in (Kind.CONNECTION, Kind.TIMEOUT):
                    raise
            self._inspected = True
            self.profile = replace(self.profile, **{**learned, **self._given})

    def _read_card(self, card: dict[str, Any]) -> dict[str, Any]:
        learned: dict[str, Any] = {}
        if abilities := card.get("capabilities"):
            has_calls = "tools" in abilities and not ollama_drops_calls(card)
            learned["native_tools"] = self.profile.native_tools and has_calls
            learned["vision"] = "vision" in abilities
        for key, value in (card.get("model_info") or {}).items():
            if key.endswith(".context_length"):
                learned["context_window"] = min(value, LARGEST_DEFAULT_WINDOW)
            elif key == "general.parameter_count":
                learned["small"] = value < _SMALL_PARAMETERS
        return learned

    async def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        extras = self._extras(options, tools)
        if extras.provider_tools:
            raise ConfigurationError(f"{self.provider} has no tools of its own.")
        features = [name for name in ("response_schema", "logprobs") if options.get(name)]
        options["num_ctx"] = self._window_for(prompt_size(messages, tools), options)
        body = wire.json_body(
            extras.around(self._fields(options, stream)),
            messages=self._encoded_history(messages),
            tools=self._encoded_tools(tools),
        )
        parts = ReplyParts(self.provider, tools)
        last: dict[str, Any] | None = None
        logprobs: list[Any] = []
        used = ("tools", *features) if tools else tuple(features)
        async with self._post("/api/chat", body, used, extras.headers) as response:
            parts.read_headers(response.headers)
            async for payload in _payloads(response, stream):
                if payload.get("error"):
                    raise self._reported_error(payload, response)
                part = payload.get("message") or {}
                for call in part.get("tool_calls") or ():
                    function = call["function"]
                    parts.add_call(function["name"], function.get("arguments"), call.get("id"))
                logprobs += payload.get("logprobs") or ()
                text, thinking = part.get("content") or "", part.get("thinking") or None
                if text or thinking:
                    yield Message("assistant", text, reasoning=thinking)
                if payload.get("done", not stream):
                    last = payload
                elif self.profile.small and is_loop(
                    [(c.tool_name, c.tool_input) for c in parts.calls]
                ):
                    last = {"done_reason": "stop"}
                    break
        if last is None:
            raise self._unfinished()
        nanoseconds = last.get("total_duration")
        counts = Usage(
            last.get("prompt_eval_count"),
            last.get("eval_count"),
            None if nanoseconds is None else nanoseconds / 1e6,
            last.get("model", self.model_name),
        )
        reply = parts.finish(last.get("done_reason"), counts)
        yield replace(reply, metadata=wire.odds_metadata(logprobs))

    def _window_for(self, estimate: int, options: Options) -> int:
        largest = options.get("num_ctx") or self.profile.context_window or LARGEST_DEFAULT_WINDOW
        # The estimate runs up to half too high. Between the two, the server's own count decides.
        if estimate > largest * 1.5:
            raise self._failure(
                Kind.CONTEXT_LENGTH,
                f"The prompt (about {estimate} tokens) does not fit the {largest}-token window of "
                f"{self.model_name}: shorten it, or raise the num_ctx option.",
            )
        wanted = estimate + options.get("max_tokens", _ROOM_FOR_REPLY)
        while self._num_ctx < min(wanted, largest):
            self._num_ctx *= 2
        return int(options.get("num_ctx") or min(self._num_ctx, largest))

    def _fields(self, options: Options, stream: bool) -> dict[str, Any]:
        if "max_tokens" in options:
            options["num_predict"] = options.pop("max_tokens")
        if "response_schema" in options:
            options["format"] = options.pop("response_schema")
        if options.get("logprobs"):
            options.setdefault("top_logprobs", wire.FIRST_TOKEN_CHOICES)
        fields = {name: options.pop(name) for name in _TOP_LEVEL_OPTIONS if name in options}
        never_cut = {"truncate": False, "shift": False}
        return {
            "model": self.model_name,
            "stream": stream,
            "options": options,
            **never_cut,
            **fields,
        }

    def _parts(self, message: Message) -> list[Any]:
        turn: dict[str, Any] = {"role": message.role, "content": message.content}
        if message.images:
            turn["images"] = [image.data for image in message.images]
        if message.role == "tool" and message.name:
            turn["tool_name"] = wire.wire_name(message.name)
        for call in message.tool_calls or ():
            name, arguments = wire.wire_name(call.tool_name), wire.replayed_arguments(call)
            made = {"function": {"name": name, "arguments": arguments}}
            turn.setdefault("tool_calls", []).append(made)
        if message.tool_calls and message.reasoning:
            turn["thinking"] = message.reasoning
        return [turn]


def ollama_model(base_url: str | None = None, **arguments: Any) -> OllamaAdapter:
    if base_url:
        arguments["host"] = base_url
    return OllamaAdapter(**arguments)


async def _payloads(response: httpx2.Response, stream: bool) -> AsyncIterator[dict[str, Any]]:
    # Split as bytes: text lines would also end at U+2028, which may stand inside a JSON string.
    held = bytearray()
    async for chunk in response.aiter_bytes():
        held += chunk
        if stream and b"\n" in chunk:
            *lines, held = held.split(b"\n")
            for line in filter(bytearray.strip, lines):
                yield loads(line)
    if held.strip():
        yield loads(held)
