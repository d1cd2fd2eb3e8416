"""Planning by the provider's own tool calls."""

from __future__ import annotations

from collections.abc import Sequence

from fairlib.core.errors import DegradedResponse
from fairlib.core.interfaces.planner import PlannedStep
from fairlib.core.message import Message, Thought, ToolCallBatch
from fairlib.core.types import ToolSpec
from fairlib.planners.base import CallingPlanner, answer_of
from fairlib.planners.exchange import Exchange, TextWatcher
from fairlib.planners.tagged import batch_in, calls_schema
from fairlib.planners.written_calls import CallWatcher, written_batch


class NativePlanner(CallingPlanner):
    """A planner that uses the provider's own tool calls."""

    _has_native_calls = True

    def _system(self, exchange: Exchange) -> Sequence[str | None]:
        return [self._rules(exchange), *self._application_prompt(exchange), exchange.output_rule()]

    async def _decide(self, exchange: Exchange) -> PlannedStep:
        constraint = exchange.output_constraint()
        tools = () if constraint and exchange.request.answer_only else self._tools(exchange)
        if tools and not exchange.capabilities.tool_calling:
            raise DegradedResponse.for_kind(
                DegradedResponse.Kind.UNSUPPORTED,
                "This model has no native tool calls: use AutoPlanner or a ReAct planner.",
            )
        messages = exchange.messages(self._system(exchange), tools=tools)
        if tools:
            reply = await exchange.ask(messages, CallWatcher(tools), tools=tools)
        else:
            reply = await exchange.ask(messages, TextWatcher(), must_stream=False, **constraint)
        if reply.tool_calls:
            return ToolCallBatch(Thought(reply.content), reply.tool_calls, reply=reply)
        written = written_batch(reply, tools) if tools else None
        return written or answer_of(reply, exchange)

    async def _call_among(
        self, exchange: Exchange, among: tuple[ToolSpec, ...], several: bool
    ) -> ToolCallBatch:
        # All the tools stay in the prompt, so that the server's cache of it still holds.
        tools = self._tools(exchange)
        messages = exchange.messages(self._system(exchange), tools=tools)
        schema = calls_schema(among, several)
        schema = schema if several else schema["items"]
        reply = await exchange.ask(
            messages, tools=tools, tool_choice="none", **exchange.call_constraint(schema)
        )
        if reply.tool_calls:  # the server has parsed them itself
            return ToolCallBatch(Thought(""), reply.tool_calls, reply=reply)
        return batch_in(reply, 0, "")

    def for_memory(self, message: Message) -> Message:
        return message
