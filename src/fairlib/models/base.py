"""What all of fairlib's adapters share: options, profile and capabilities."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from fairlib.core.config import LLMSettings
from fairlib.core.errors import ConfigurationError, DegradedResponse
from fairlib.core.interfaces.llm import NEUTRAL_OPTIONS, ModelCapabilities, ModelDescription
from fairlib.core.message import Message, Usage
from fairlib.core.prices import listed_cost
from fairlib.core.sync import close_iterator
from fairlib.core.types import ToolSpec
from fairlib.models.metering import metered
from fairlib.models.profiles import Profile
from fairlib.models.replies import cleaned
from fairlib.models.requests import Deltas, ManagedModel, Options, Request, retried


class Adapter(ManagedModel):
    """A subclass writes `_generate`, for streamed and whole replies alike."""

    extra_options = frozenset({"response_schema", "logprobs"})
    # None to go by the run's settings, or else the process's.
    retry_settings: LLMSettings | None = None

    def __init__(
        self, provider: str, model_name: str, profile: Profile, options: Mapping[str, Any] | None
    ) -> None:
        if not model_name or not model_name.strip():
            raise ConfigurationError(f"No model is named: write '{provider}:<model name>'.")
        self.provider = provider
        self.model_name = model_name
        self.profile = profile
        self.options: Options = dict(options or {})
        # What the server turned out not to support: "tools", or one of `extra_options`.
        self._refused: set[str] = set()

    @abstractmethod
    def _generate(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        """The reply's deltas. The last has the usage and any calls."""

    def deltas(self, request: Request) -> Deltas:
        return retried(self, request, lambda: self.attempt(request), self.retry_settings)

    def attempt(self, request: Request) -> Deltas:
        """One try."""
        merged = {**self.profile.default_options, **self.options, **request.options}
        options = {name: value for name, value in merged.items() if value is not None}
        options["tools"] = [_as_spec(tool) for tool in options.get("tools", ())]
        if "stop" in options:
            stops = options["stop"]
            options["stop"] = [stops] if isinstance(stops, str) else list(stops)
        for name in options.keys() & self.profile.refused_options:
            raise ConfigurationError(f"{self.provider} does not take {name}: leave it out.")

        def ask(final: Options) -> Deltas:
            tools = final.pop("tools")
            return cleaned(self._generate_if_able(request.messages, tools, final, request.stream))

        return metered(self, request.messages, options, ask)

    def chat(self, messages: Sequence[Message], temperature: float | None = None) -> str:
        """The reply's text. The temperature is 0.7 unless given, where the model takes one."""
        if temperature is None and not self.profile.takes_temperature:
            return self.invoke(messages).content
        return super().chat(messages, 0.7 if temperature is None else temperature)

    async def _generate_if_able(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        await self._prepare()
        if not self.profile.vision and any(message.images for message in messages):
            raise self._failure(
                DegradedResponse.Kind.UNSUPPORTED,
                f"{self.model_name} cannot read images: choose a vision model.",
            )
        if not self.profile.pdfs and any(message.pdfs for message in messages):
            raise self._failure(
                DegradedResponse.Kind.UNSUPPORTED,
                f"{self.model_name} cannot read PDFs: ask by an Agent, which sends their text.",
            )
        deltas = self._generate(messages, tools, options, stream)
        try:
            async for delta in deltas:
                yield delta
        finally:
            await close_iterator(deltas)

    async def _prepare(self) -> None:
        """Learn the rest of the profile from the server or the weights, once."""

    async def aget_model_capabilities(self) -> ModelCapabilities:
        try:
            await self._prepare()
        except DegradedResponse as error:
            if not error.retryable:  # the request prepares again, with retries and failover
                raise
        return self.get_model_capabilities()

    def get_model_capabilities(self) -> ModelCapabilities:
        options = (NEUTRAL_OPTIONS | self.extra_options) - self._refused
        options -= set(self.profile.refused_options)
        return ModelCapabilities(
            streaming=True,
            tool_calling=self.profile.native_tools and "tools" not in self._refused,
            vision=self.profile.vision,
            max_context_window=self.profile.context_window,
            generation_options=options,
            constrained_calls=self.profile.self_hosted and "response_schema" in options,
            call_threshold=self.profile.call_threshold,
            pdfs=self.profile.pdfs,
        )

    def cost_of(self, usage: Usage) -> float | None:
        rates = self.profile.rates
        return rates.cost_of(usage) if rates else listed_cost(self.provider, self.model_name, usage)

    def describe_config(self) -> ModelDescription:
        settings = {"options": dict(self.options)} if self.options else {}
        return ModelDescription(type(self).__name__, self.model_name, self.provider, settings)

    def _failure(self, kind: DegradedResponse.Kind, message: str) -> DegradedResponse:
        return DegradedResponse.for_kind(kind, message, provider=self.provider)

    def __repr__(self) -> str:
        return f"{type(self).__name__}('{self.provider}:{self.model_name}')"


def _as_spec(tool: ToolSpec | Mapping[str, Any]) -> ToolSpec:
    if isinstance(tool, ToolSpec):
        return tool
    function = tool.get("function", tool)
    return ToolSpec(
        function["name"], function.get("description", ""), function.get("parameters", {})
    )
