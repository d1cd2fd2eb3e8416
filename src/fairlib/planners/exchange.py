"""One step's dealings with the model: fitting the window, asking, and reporting events."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from typing import Any

from fairlib.core.config import current_settings
from fairlib.core.errors import DegradedResponse
from fairlib.core.events import (
    ModelReasoningEvent,
    ModelStreamChunkEvent,
    ModelStreamEndEvent,
    ModelStreamStartEvent,
)
from fairlib.core.interfaces.llm import AbstractChatModel, ModelCapabilities, reported
from fairlib.core.interfaces.planner import StepRequest
from fairlib.core.jsontext import dumps
from fairlib.core.message import DoneReason, Message, Usage, join_deltas
from fairlib.core.schema import for_grammar
from fairlib.core.tokens import prompt_size
from fairlib.core.types import ToolSpec
from fairlib.memory.trimming import fitted
from fairlib.models.base import Adapter
from fairlib.models.replies import cleaned, without_unopened_think

_ROOM_FOR_REPLY = 1024
_SHRINK_ON_OVERFLOW = 0.6


class TextWatcher:
    """Sees a reply's text as it comes. This one shows all of it."""

    # Set to stop reading: the rest of the reply is not wanted.
    seen_enough = False

    def feed(self, text: str) -> str:
        """The part of the text that readers may see now."""
        return text


class Exchange:
    def __init__(
        self,
        model: AbstractChatModel,
        capabilities: ModelCapabilities,
        request: StepRequest,
        history: Sequence[Message],
        source: str,
    ) -> None:
        self.model = model
        self.capabilities = capabilities
        self.request = request
        self.history = history
        self.usage: Usage | None = None
        self._source = source
        self._budget: int | None = None
        self._sent: Sequence[Message] = ()
        self._stream: dict[str, Any] | None = None
        self._chunks = 0
        self._shown: list[str] = []

    def supports(self, option: str) -> bool:
        return option in (self.capabilities.generation_options or ())

    def prompt(self, slot: str, **values: object) -> str:
        config = self.request.config or current_settings()
        return config.prompt(slot, self.model.describe_config().model_name, **values)

    def output_rule(self) -> str | None:
        schema = self.request.output_schema
        return None if schema is None else self.prompt("output_format", schema=dumps(schema))

    def output_constraint(self) -> dict[str, Any]:
        """The option that holds an answer to the output type. Never use it beside tools."""
        schema = self.request.output_schema
        if schema is None or not self.supports("response_schema"):
            return {}
        if self.capabilities.constrained_calls:
            return {"response_schema": for_grammar(schema)}
        return {"response_schema": schema} if schema.get("type") == "object" else {}

    def messages(
        self,
        system: Sequence[str | None],
        render: Callable[[Message], Message] | None = None,
        tools: Sequence[ToolSpec] = (),
    ) -> list[Message]:
        """The system prompt, then as much history as fits the window."""
        text = "\n\n".join(part for part in system if part)
        opening = [Message("system", text)] if text else []
        history, budget = self.history, self._budget
        window = self.request.context_window or self.capabilities.max_context_window
        if window:
            reply = min(self.request.options.get("max_tokens") or _ROOM_FOR_REPLY, window // 4)
            room = window - reply - prompt_size(opening, tools)
            budget = room if budget is None else min(budget, room)
        if budget is not None:
            history = fitted(history, budget)
        self._sent = history
        limit = self.request.context_window
        if limit and prompt_size([*opening, *history], tools) > limit:
            raise DegradedResponse.for_kind(
                DegradedResponse.Kind.CONTEXT_LENGTH,
                f"The question, instructions and tools do not fit context_window={limit}: "
                "shorten them, or raise it.",
            )
        return [*opening, *(map(render, history) if render else history)]

    def shrink(self) -> bool:
        """Send less history from now on. False if there is nothing left to drop."""
        sent = prompt_size(self._sent)
        self._budget = int(sent * _SHRINK_ON_OVERFLOW)
        return prompt_size(fitted(self.history, self._budget)) < sent

    async def ask(
        self,
        messages: Sequence[Message],
        watcher: TextWatcher | None = None,
        *,
        must_stream: bool = False,
        **options: Any,
    ) -> Message:
        """The model's reply. Only text that a `watcher` lets through is streamed to readers."""
        options = {**self.request.options, **options}
        received: list[Message] = []
        streamed = must_stream or (self.request.stream and watcher is not None)
        async with contextlib.aclosing(self._deltas(messages, options, streamed)) as deltas:
            async for delta in deltas:
                received.append(delta)
                if delta.reasoning and self.request.stream:
                    step = self.request.step
                    self.request.emit(ModelReasoningEvent, step=step, reasoning=delta.reasoning)
                if watcher and delta.content:
                    self.show(watcher.feed(delta.content))
                    if watcher.seen_enough and delta.usage is None:
                        break
        reply = without_unopened_think(join_deltas(received))
        if reply.usage:
            self.usage = self.usage + reply.usage if self.usage else reply.usage
            if reply.usage.done_reason is DoneReason.CONTENT_FILTER:
                raise DegradedResponse.for_kind(
                    DegradedResponse.Kind.CONTENT_FILTER,
                    f"The provider refused to answer: {reply.content[:200] or 'content filter'}",
                    provider=self.model.describe_config().provider,
                )
        return reply

    def _deltas(
        self, messages: Sequence[Message], options: dict[str, Any], streamed: bool
    ) -> AsyncGenerator[Message, None]:
        model = self.model

        async def whole() -> AsyncIterator[Message]:
            yield await model.ainvoke(list(messages), **options)

        streamed = streamed and self.capabilities.streaming
        deltas = model.astream(list(messages), **options) if streamed else whole()
        if not isinstance(model, Adapter):
            deltas = cleaned(deltas)
        elif model.event_bus is not None and model.event_bus is self.request.bus:
            return reported(deltas, model, len(messages), StepRequest().emit)  # it reports itself
        return reported(deltas, model, len(messages), self.request.emit)

    def show(self, text: str) -> None:
        if not (text and self.request.stream):
            return
        if self._stream is None:
            where = {"source": self._source, "step": self.request.step}
            self._stream = {"stream_id": secrets.token_hex(8), **where}
            self.request.emit(ModelStreamStartEvent, **self._stream)
        self.request.emit(
            ModelStreamChunkEvent, text=text, chunk_index=self._chunks, **self._stream
        )
        self._chunks += 1
        self._shown.append(text)

    def show_rest(self, answer: str) -> None:
        """Show what a watcher held back of a reply that turned out to be the answer."""
        shown = "".join(self._shown).lstrip()
        if answer.startswith(shown):
            self.show(answer[len(shown) :])

    def end_stream(self) -> None:
        if self._stream is not None:
            self.request.emit(
                ModelStreamEndEvent,
                finish_reason=self.usage.done_reason if self.usage else None,
                chunk_count=self._chunks,
                total_chars=sum(map(len, self._shown)),
                usage=self.usage,
                **self._stream,
            )
