"""One step's dealings with the model: fitting the window, and asking."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from fairlib.core.config import current_settings
from fairlib.core.errors import DegradedResponse
from fairlib.core.guard_settings import Guardrail
from fairlib.core.interfaces.llm import AbstractChatModel, ModelCapabilities
from fairlib.core.interfaces.planner import StepRequest
from fairlib.core.jsontext import dumps
from fairlib.core.message import DoneReason, Message, Usage, join_deltas
from fairlib.core.schema import Schema
from fairlib.core.tokens import prompt_size, room_in
from fairlib.core.types import ToolSpec
from fairlib.memory.trimming import fitted
from fairlib.models.one_shot import ask_for_label, constraint_for
from fairlib.models.reasoning_marks import without_unopened_reasoning
from fairlib.models.requests import RESET, Request, request_deltas
from fairlib.planners.shown_text import ShownText

_SHRINK_ON_OVERFLOW = 0.6
_MOST_CALL_TOKENS = 2048


class TextWatcher:
    """Sees a reply's text as it comes. This one shows all of it."""

    # Set to stop reading: the rest of the reply is not wanted.
    seen_enough = False
    # Set while the text may be a call.
    holds_back = False

    def feed(self, text: str) -> str:
        """The part of the text that readers may see now."""
        return text

    def restart(self) -> None:
        """The reply begins again."""


def paragraphs(parts: Sequence[str | None]) -> str:
    return "\n\n".join(part for part in parts if part)


class Exchange:
    def __init__(
        self,
        model: AbstractChatModel,
        capabilities: ModelCapabilities,
        request: StepRequest,
        shown: ShownText,
    ) -> None:
        self.model = model
        self.capabilities = capabilities
        self.request = request
        self.shown = shown
        self.history: Sequence[Message] = ()
        self.usage: Usage | None = None
        # While this is set, a reply that has more text is broken off there.
        self.text_limit: int | None = None
        self.was_cut = False
        self._budget: int | None = None
        self._sent: Sequence[Message] = ()

    def supports(self, option: str) -> bool:
        return option in (self.capabilities.generation_options or ())

    def uses(self, guardrail: Guardrail) -> bool:
        config = self.request.config or current_settings()
        return config.guardrails.uses(guardrail, self.capabilities)

    def prompt(self, slot: str, **values: object) -> str:
        config = self.request.config or current_settings()
        return config.prompt(slot, self.model.describe_config().model_name, **values)

    def output_rule(self) -> str | None:
        schema = self.request.output_schema
        return None if schema is None else self.prompt("output_format", schema=dumps(schema))

    def output_constraint(self) -> dict[str, Any]:
        """The option that holds an answer to the output type. Never use it beside tools."""
        return constraint_for(self.request.output_schema, self.capabilities)

    def call_constraint(self, schema: Schema) -> dict[str, Any]:
        """The options for a call under a grammar, where a small model may write without end."""
        own = self.model.describe_config().adapter_kwargs.get("options", {})
        is_open = self.capabilities.small and "max_tokens" not in {**own, **self.request.options}
        return {"response_schema": schema} | ({"max_tokens": _MOST_CALL_TOKENS} if is_open else {})

    def messages(
        self,
        system: Sequence[str | None],
        render: Callable[[Message], Message] | None = None,
        tools: Sequence[ToolSpec] = (),
        *,
        history: Sequence[Message] | None = None,
    ) -> list[Message]:
        """The system prompt, then as much of the history, or of `history`, as fits the window."""
        text = paragraphs(system)
        opening = [Message("system", text)] if text else []
        kept = self.fitting(self.history if history is None else history, opening, tools)
        return [*opening, *(map(render, kept) if render else kept)]

    def fitting(
        self, history: Sequence[Message], beside: Sequence[Message], tools: Sequence[ToolSpec] = ()
    ) -> Sequence[Message]:
        """As much of `history` as the window has room for, beside these messages and tools."""
        budget = self._budget
        window = self.request.context_window or self.capabilities.max_context_window
        if window:
            room = room_in(window, self.request.options.get("max_tokens"), beside, tools)
            budget = room if budget is None else min(budget, room)
        if budget is not None:
            history = fitted(history, budget)
        self._sent = history
        limit = self.request.context_window
        if limit and prompt_size([*beside, *history], tools) > limit:
            raise DegradedResponse.for_kind(
                DegradedResponse.Kind.CONTEXT_LENGTH,
                f"The question, instructions and tools do not fit context_window={limit}: "
                "shorten them, or raise it.",
            )
        return history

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
        streamed = must_stream or bool(watcher and (self.request.stream or self.text_limit))
        self.was_cut = False
        if "tools" in options and (own := self.request.options.get("tools")):
            options["tools"] = [*options["tools"], *([own] if isinstance(own, str) else own)]
        request = Request(
            list(messages),
            {**self.request.options, **options},
            streamed and self.capabilities.streaming,
            planned_for=self.capabilities,
        )
        try:
            reply = without_unopened_reasoning(
                join_deltas(await self._read_deltas(request, watcher))
            )
        except Exception:
            self.shown.take_back()
            raise
        if reply.usage:
            self.usage = self.usage + reply.usage if self.usage else reply.usage
            if reply.usage.done_reason is DoneReason.CONTENT_FILTER:
                why = reply.metadata.get("refusal") or reply.content or "content filter"
                raise DegradedResponse.for_kind(
                    DegradedResponse.Kind.CONTENT_FILTER,
                    f"The provider refused to answer: {why[:200]}",
                    provider=self.model.describe_config().provider,
                )
        return reply

    async def ask_aside(self, messages: Sequence[Message], tokens: int = 1) -> Message:
        """The start of a reply, with its odds. The run's options are not for this."""
        reply = await ask_for_label(self.model, messages, self.supports("logprobs"), tokens)
        if reply.usage:  # the step ends as its own reply did
            self.usage = reply.usage + self.usage if self.usage else reply.usage
        return reply

    async def _read_deltas(self, request: Request, watcher: TextWatcher | None) -> list[Message]:
        received: list[Message] = []
        length = 0
        async with contextlib.aclosing(request_deltas(self.model, request)) as deltas:
            async for delta in deltas:
                if delta is RESET:
                    received, length = [], 0
                    self.shown.take_back()
                    if watcher:
                        watcher.restart()
                    continue
                received.append(delta)
                self.shown.add_reasoning(delta.reasoning)
                if watcher and delta.content:
                    self.shown.add(watcher.feed(delta.content))
                    length += len(delta.content)
                    if delta.usage is None:
                        is_long = self.text_limit is not None and length > self.text_limit
                        self.was_cut = is_long and not watcher.holds_back
                        if watcher.seen_enough or self.was_cut:
                            break
        return received
