"""What all of fairlib's adapters share: options, profile and capabilities."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.config import LLMSettings
from fairlib.core.errors import ConfigurationError, DegradedResponse, UnreadableAttachmentError
from fairlib.core.interfaces.llm import NEUTRAL_OPTIONS, ModelCapabilities, ModelDescription
from fairlib.core.message import Message, Usage
from fairlib.core.prices import listed_cost, listed_window
from fairlib.core.sync import close_iterator
from fairlib.core.types import ToolSpec
from fairlib.models.metering import metered
from fairlib.models.profiles import Profile
from fairlib.models.replies import cleaned
from fairlib.models.requests import Deltas, ManagedModel, Options, Request, retried

# A budget must see the limit on a reply, whichever provider's name it has.
_OTHER_NAMES = dict.fromkeys(
    ("max_output_tokens", "maxOutputTokens", "max_completion_tokens", "max_new_tokens"),
    "max_tokens",
)
_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema")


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
        layers = (self.profile.default_options, self.options, request.options)
        merged = {_OTHER_NAMES.get(k, k): value for layer in layers for k, value in layer.items()}
        options = {name: value for name, value in merged.items() if value is not None}
        options["tools"] = [_as_spec(tool) for tool in options.get("tools", ())]
        _check_neutral(options)
        for name in options.keys() & self.profile.refused_options:
            raise ConfigurationError(f"{self.provider} does not take {name}: leave it out.")

        def ask(final: Options) -> Deltas:
            tools = final.pop("tools")
            return cleaned(self._generate_if_able(request.messages, tools, final, request.stream))

        return metered(self, request.messages, options, ask)

    def chat(self, messages: Sequence[Message], temperature: float | None = None) -> str:
        """The reply's text. With no temperature given or set, it is 0.7 where one is taken."""
        already_set = "temperature" in {**self.profile.default_options, **self.options}
        if temperature is None and (already_set or not self.profile.takes_temperature):
            return self.invoke(messages).content
        return super().chat(messages, 0.7 if temperature is None else temperature)

    async def _generate_if_able(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        await self._prepare()
        if not self.profile.vision and any(message.images for message in messages):
            raise self._cannot_read("images: choose a vision model")
        if not self.profile.pdfs and any(message.pdfs for message in messages):
            raise self._cannot_read("PDFs: ask by an Agent, which sends their text")
        deltas = self._generate(messages, tools, options, stream)
        try:
            async for delta in deltas:
                yield delta
        except DegradedResponse as error:
            # Not sooner: most sessions never come near it, and need not be measured at each step.
            if error.kind is error.Kind.CONTEXT_LENGTH and not self.profile.context_window:
                window = listed_window(self.provider, self.model_name)
                self.profile = replace(self.profile, context_window=window)
            raise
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
            parallel_calls=self.profile.parallel_calls,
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

    def _cannot_read(self, what: str) -> DegradedResponse:
        kind, message = DegradedResponse.Kind.UNSUPPORTED, f"{self.model_name} cannot read {what}."
        return UnreadableAttachmentError(message, kind=kind, provider=self.provider)

    def __repr__(self) -> str:
        return f"{type(self).__name__}('{self.provider}:{self.model_name}')"


def _check_neutral(options: Options) -> None:
    if isinstance(stops := options.get("stop"), str):
        options["stop"] = [stops]
    elif stops is not None:
        if not (isinstance(stops, Collection) and all(isinstance(stop, str) for stop in stops)):
            raise ConfigurationError("stop must be text, or a list of texts.")
        options["stop"] = list(stops)
    if not (isinstance(most := options.get("max_tokens", 1), int) and most > 0):
        raise ConfigurationError(f"max_tokens must be a count above 0, not {most!r}.")


def _as_spec(tool: Any) -> ToolSpec:
    """From a tool, or from its definition in any provider's format."""
    if isinstance(spec := getattr(tool, "tool_spec", tool), ToolSpec):
        return spec
    function = tool.get("function", tool) if isinstance(tool, Mapping) else {}
    if "name" not in function:
        raise ConfigurationError("Each of tools must be a tool, or a definition with a name.")
    schema: dict[str, Any] = next((function[key] for key in _SCHEMA_KEYS if key in function), {})
    return ToolSpec(function["name"], function.get("description", ""), {"type": "object", **schema})
