"""A GGUF model that llama.cpp runs on this machine."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import re
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import httpx2

from fairlib.core.config import Config, current_settings
from fairlib.core.config_sources import merged
from fairlib.core.errors import ConfigurationError, DegradedResponse, require_extra
from fairlib.core.interfaces.llm import ModelDescription
from fairlib.core.message import Message
from fairlib.core.types import ToolSpec
from fairlib.models import wire
from fairlib.models.adapters.http import Kind, payloads
from fairlib.models.adapters.openai import OpenAIAdapter
from fairlib.models.adapters.template_probe import call_opening, dropped_from, rendered_probe
from fairlib.models.one_shot import EXAMPLE, LONGEST_LABEL
from fairlib.models.profiles import profile_for
from fairlib.models.requests import Options

T = TypeVar("T")
_NO_ADDRESS = "http://localhost"
# A label does not depend on the day. With today's date, its examples would be read again each day.
_UNDATED = {"chat_template_kwargs": {"today": "01 August 2025"}}


class GGUFAdapter(OpenAIAdapter):
    """A model that llama.cpp runs on this machine. It is downloaded and loaded on first use.

    `model_name` is a path, `owner/repository` or `owner/repository:Q4_K_M`. Without one, it is the
    best default that is available. Adapters for one file share one engine.

    `chat_template` is Jinja text that replaces the model's. `disk_cache` saves the prompt cache of
    the instructions and tools for the next process.
    """

    default_provider = "gguf"

    def __init__(
        self,
        model_name: str | None = None,
        *,
        threads: int | None = None,
        context_window: int | None = None,
        gpu_layers: int | None = None,
        chat_template: str | None = None,
        disk_cache: bool = True,
        timeout: float | None = None,
        options: Mapping[str, Any] | None = None,
        profile: Mapping[str, Any] | None = None,
        config: Config | None = None,
    ) -> None:
        require_extra("local", "A GGUF model", "xllamacpp", "gguf", "psutil")
        from fairlib.models.local.catalog import DEFAULTS
        from fairlib.models.local.engine import Engine, Wishes

        self._given = dict(profile or {})
        window = self._given.pop("context_window", None) or context_window
        _check_counts(threads=(threads, 1), context_window=(window, 1), gpu_layers=(gpu_layers, 0))
        self._wishes, self._disk_cache = (
            Wishes(threads, window, gpu_layers, chat_template),
            disk_cache,
        )
        self._is_default = not model_name
        self._token = (config or current_settings()).api_keys.hf_token
        self._engine: Engine | None = None
        self._call_opening: tuple[str, str] | None = None
        super().__init__(
            model_name=model_name or DEFAULTS[0].name,
            timeout=timeout,
            options=options,
            base_url=_NO_ADDRESS,
            profile={**self._given, **({"context_window": window} if window else {})},
            config=config,
        )

    def describe_config(self) -> ModelDescription:
        description = super().describe_config()
        del description.adapter_kwargs["base_url"]
        given = {
            "threads": self._wishes.threads,
            "gpu_layers": self._wishes.gpu_layers,
            "chat_template": self._wishes.template,
            "disk_cache": None if self._disk_cache else False,
        }
        description.adapter_kwargs.update({k: v for k, v in given.items() if v is not None})
        return description

    def file_here(self) -> Path | None:
        """The model's file, or None if it has yet to be fetched or converted."""
        from fairlib.models.local.catalog import sources_of
        from fairlib.models.local.sources import file_here

        return next(filter(None, map(file_here, sources_of(self.model_name))), None)

    async def _prepare(self) -> None:
        if self._engine and self._engine.is_running:
            self._engine.users.add(self)
            return
        name, engine = await _in_background(self._start)
        if engine.key != self._api_key:
            await super().aclose()
            self._api_key, self._socket = engine.key, engine.socket
            self._aim_at(httpx2.URL(engine.url))
        self.model_name = name
        row = profile_for("gguf", name, _NO_ADDRESS, self._given)
        probe = await rendered_probe(self._fetch_from_root, name)
        native = self._given.get("native_tools", row.native_tools and not dropped_from(probe))
        self._call_opening = call_opening(probe)
        window = min(engine.window, self._wishes.window or engine.window)
        self.profile = replace(row, native_tools=native, context_window=window)
        self._engine = engine

    def _start(self) -> tuple[str, Any]:
        from fairlib.models.local.catalog import first_to_be_had, from_best_source
        from fairlib.models.local.engine import engine_for
        from fairlib.models.local.sources import model_file

        def load(name: str) -> Any:
            return engine_for(model_file(name, self._token), self._wishes, self)

        if self._engine:  # it has crashed, or made way for another model
            return self.model_name, engine_for(self._engine.path, self._wishes, self)
        if self._is_default:
            return first_to_be_had(load)
        return self.model_name, from_best_source(self.model_name, load)

    async def aclose(self) -> None:
        await super().aclose()
        if self._engine:
            self._engine.users.discard(self)

    async def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        """Always streamed: llama.cpp notices a cancel when it next writes."""
        if tools and not self.profile.native_tools:
            raise self._template_failure(["tools, calls or results"])
        if options.get("tool_choice", "auto") not in ("auto", "none"):
            messages, tools = self._forcing_call(messages, tools, options)
        is_label = 0 < (options.get("max_tokens") or 0) <= LONGEST_LABEL
        if is_label and any(EXAMPLE in m.metadata for m in messages):
            options["extra_body"] = merged(_UNDATED, options.get("extra_body", {}))
        if self._disk_cache:
            await self._load_opening(messages, tools, options)
        # llama.cpp's grammar allows further calls all the same.
        is_single = options.get("parallel_tool_calls") is False
        async with contextlib.aclosing(self._by_chat(messages, tools, options, True)) as deltas:
            async for delta in deltas:
                calls = delta.tool_calls
                yield replace(delta, tool_calls=calls[:1]) if calls and is_single else delta

    def _forcing_call(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options
    ) -> tuple[Sequence[Message], Sequence[ToolSpec]]:
        """llama.cpp takes no tool's name, and lets text of any length precede a required call.

        So the reply is begun for the model, which also keeps the cached prompt of all the tools.
        """
        named = [tool for tool in tools if tool.name == options["tool_choice"]]
        if named:
            options |= {"tool_choice": "required", "parallel_tool_calls": False}
        thinks = options.get("reasoning_effort", "none") != "none"
        if thinks or not self._call_opening or messages[-1].role == "assistant":
            return messages, named or tools
        tag, naming = self._call_opening
        begun = tag + (naming % wire.wire_name(named[0].name) if named else "")
        # Without `echo`, the stream leaves out what the beginning implies, such as the first brace.
        options |= {"continue_final_message": True, "add_generation_prompt": False, "echo": True}
        return [*messages, Message("assistant", begun)], tools

    def _fields(self, options: Options, stream: bool) -> dict[str, Any]:
        fields = super()._fields(options, stream)
        if fields.pop("logprobs", None):  # under that name, it is refused in a stream with tools
            fields["n_probs"] = fields.pop("top_logprobs")
        return {**fields, "return_progress": True}

    def _encode(self, message: Message) -> bytes:
        return self._as_text(super()._encode(message))

    def _encoded_tools(self, tools: Sequence[ToolSpec], own: Sequence[Any] = ()) -> list[bytes]:
        return [self._as_text(tool) for tool in super()._encoded_tools(tools, own)]

    def _encoded_history(self, messages: Sequence[Message]) -> list[bytes]:
        return [self._encode(message) for message in self._sendable(messages)]

    def _as_text(self, encoded: bytes) -> bytes:
        """llama.cpp would read `<|im_end|>` in a tool's result as the end of the turn."""
        assert self._engine
        marks = _any_of(self._engine.header.control_tokens)
        return marks.sub(lambda mark: f"{mark[0][0]}\u200b{mark[0][1:]}", encoded.decode()).encode()

    async def _load_opening(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options
    ) -> None:
        from fairlib.models.local.saved_prompts import load_opening, prompt_folder

        assert self._engine
        instructions = [message for message in messages if message.role == "system"]
        if len(instructions) > 1 or not (instructions or tools):
            return  # a later system message belongs to the conversation
        instructions += [message for message in messages if EXAMPLE in message.metadata]
        fields = self._extras(dict(options), tools).around({})
        opening = wire.json_body(
            {"chat_template_kwargs": fields.get("chat_template_kwargs", {})},
            messages=self._encoded_history(instructions),
            tools=self._encoded_tools(tools),
        )
        is_first_turn = len(messages) <= len(instructions) + 1
        if self._engine.may_lack(hash(opening), is_first_turn) and (folder := prompt_folder()):
            # It only saves time. The request itself reports whatever is wrong.
            with contextlib.suppress(DegradedResponse, OSError):
                request = {"messages": [], **json.loads(opening)}
                await load_opening(self._ask, self._engine.path, folder, request)

    async def _ask(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        async with self._post(path, wire.encoded(body)) as response:
            return [payload async for payload in payloads(response) if payload][-1]

    def _explained(self, kind: Kind, what: str, detail: str = "") -> DegradedResponse:
        detail = " ".join(detail.split())[:400].rstrip(".")
        if kind is Kind.CONNECTION and self._engine:
            what, detail = "stopped", self._engine.why_it_stopped()
        cure = {
            Kind.CONNECTION: "It is started again for the next request.",
            Kind.CONTEXT_LENGTH: "Shorten the input, or raise context_window.",
        }.get(kind) or self._cure(kind)
        cause = f"llama.cpp ({self.model_name}) {what}{': ' if detail else ''}{detail}."
        return self._failure(kind, f"{cause} {cure}".strip())


def gguf_model(provider: str, **arguments: Any) -> GGUFAdapter:
    if "base_url" in arguments:
        raise ConfigurationError(
            f"A {provider} model runs on this machine: leave base_url out, or write llamacpp:NAME."
        )
    return GGUFAdapter(**arguments)


def _check_counts(**counts: tuple[Any, int]) -> None:
    for name, (value, least) in counts.items():
        if value is not None and (type(value) is not int or not least <= value < 2**31):
            raise ConfigurationError(f"{name} must be a count of {least} or more, not {value!r}.")


@functools.lru_cache(maxsize=8)
def _any_of(marks: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(mark) for mark in marks if len(mark) > 1) or "(?!)")


async def _in_background(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, it lets a program end in the middle of a download."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, name="fairlib-model-loader", daemon=True).start()
    return await asyncio.wrap_future(result)
