"""What all of fairlib's adapters share: options, profile, cleaning and reporting."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from fairlib.core.errors import ConfigurationError, DegradedResponse
from fairlib.core.interfaces.llm import (
    NEUTRAL_OPTIONS,
    AbstractChatModel,
    ModelCapabilities,
    ModelDescription,
    reported,
)
from fairlib.core.message import Message, join_deltas
from fairlib.core.sync import close_iterator
from fairlib.core.types import ToolSpec
from fairlib.models.profiles import Profile
from fairlib.models.replies import cleaned, without_unopened_think

Options = dict[str, Any]


class Adapter(AbstractChatModel, ABC):
    """A subclass writes `_generate`, for streamed and whole replies alike."""

    extra_options = frozenset({"response_schema", "logprobs"})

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

    async def ainvoke(self, messages: Sequence[Message], **kwargs: Any) -> Message:
        deltas = [delta async for delta in self._request(messages, kwargs, stream=False)]
        return without_unopened_think(join_deltas(deltas))

    def astream(self, messages: Sequence[Message], **kwargs: Any) -> AsyncIterator[Message]:
        return self._request(messages, kwargs, stream=True)

    def _request(
        self, messages: Sequence[Message], kwargs: Options, *, stream: bool
    ) -> AsyncIterator[Message]:
        merged = {**self.profile.default_options, **self.options, **kwargs}
        options = {name: value for name, value in merged.items() if value is not None}
        tools = [_as_spec(tool) for tool in options.pop("tools", ())]
        if "stop" in options:
            stops = options["stop"]
            options["stop"] = [stops] if isinstance(stops, str) else list(stops)
        if "top_k" in options and not self.profile.takes_top_k:
            raise ConfigurationError(f"{self.provider} does not take top_k: use top_p instead.")
        deltas = cleaned(self._generate_if_able(messages, tools, options, stream))
        if bus := self.event_bus:
            return reported(deltas, self, len(messages), lambda kind, **f: bus.emit(kind(**f)))
        return deltas

    async def _generate_if_able(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], options: Options, stream: bool
    ) -> AsyncIterator[Message]:
        await self._prepare()
        if not self.profile.vision and any(message.images for message in messages):
            raise self._failure(
                DegradedResponse.Kind.UNSUPPORTED,
                f"{self.model_name} cannot read images: choose a vision model.",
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
        await self._prepare()
        return self.get_model_capabilities()

    def get_model_capabilities(self) -> ModelCapabilities:
        options = (NEUTRAL_OPTIONS | self.extra_options) - self._refused
        return ModelCapabilities(
            streaming=True,
            tool_calling=self.profile.native_tools and "tools" not in self._refused,
            vision=self.profile.vision,
            max_context_window=self.profile.context_window,
            generation_options=options if self.profile.takes_top_k else options - {"top_k"},
            constrained_calls=self.profile.self_hosted and "response_schema" in options,
            call_threshold=self.profile.call_threshold,
        )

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
