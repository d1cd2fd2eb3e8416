"""Planning by `<tool_call>` tags, the form that most small open models were trained on."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from fairlib.core.errors import PlannerParseError
from fairlib.core.interfaces.planner import PlannedStep
from fairlib.core.jsontext import BrokenJSON, UnfinishedJSON, dumps
from fairlib.core.message import FinalAnswer, Message, Thought, ToolCallBatch
from fairlib.core.schema import Schema, exact_object, for_grammar
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.base import CallingPlanner, answer_of
from fairlib.planners.exchange import Exchange, TextWatcher
from fairlib.planners.written_calls import (
    CLOSING,
    OPENING,
    CallWatcher,
    opening_at,
    read_calls,
    written_batch,
)

_NO_CALLS = re.compile(rf"{OPENING}\s*\[\s*\]")


class TaggedPlanner(CallingPlanner):
    """A planner for models without native calls.

    Once the reply opens a `<tool_call>`, the model writes the call under a grammar.
    """

    def _system(self, exchange: Exchange) -> Sequence[str | None]:
        tools = self._tools(exchange)
        rules = exchange.prompt("tagged_format", tools=catalogue(tools)) if tools else None
        own = self._application_prompt(exchange)
        return [self._rules(exchange), *own, rules, exchange.output_rule()]

    async def _decide(self, exchange: Exchange) -> PlannedStep:
        tools = self._tools(exchange)
        if not tools or (exchange.request.answer_only and exchange.output_constraint()):
            return await self._answer(exchange)
        messages = exchange.messages(self._system(exchange), self._shown)
        constrained = exchange.capabilities.constrained_calls
        watcher = CallWatcher(tools, stop_at_call=constrained)
        reply = await exchange.ask(messages, watcher, must_stream=constrained)
        begun = opening_at(reply.content)
        if begun is None:
            return written_batch(reply, tools) or answer_of(reply, exchange)
        thought = reply.content[:begun].strip()
        if watcher.seen_enough:
            schema = calls_schema(tools, exchange.capabilities.parallel_calls)
            rewritten = await exchange.ask(messages, **exchange.call_constraint(schema))
            return batch_in(rewritten, 0, thought)
        if _NO_CALLS.match(reply.content, begun):
            return await self._answer(exchange)
        return batch_in(reply, begun, thought, tools)

    async def _call_among(
        self, exchange: Exchange, among: tuple[ToolSpec, ...], several: bool
    ) -> ToolCallBatch:
        messages = exchange.messages(self._system(exchange), self._shown)
        constraint = exchange.call_constraint(calls_schema(among, several))
        reply = await exchange.ask(messages, **constraint)
        return batch_in(reply, 0, "")

    async def _answer(self, exchange: Exchange) -> FinalAnswer:
        """Ask without the tools."""
        system = [*self._application_prompt(exchange), exchange.output_rule()]
        messages = exchange.messages(system, self._shown)
        reply = await exchange.ask(messages, TextWatcher(), **exchange.output_constraint())
        return answer_of(reply, exchange)

    def _shown(self, message: Message) -> Message:
        return message.derived(type(self), self.as_text)

    def format_turn_for_memory(self, step: PlannedStep) -> Message:
        if isinstance(step, FinalAnswer):
            return Message("assistant", step.text)
        calls = [{"name": c.tool_name, "arguments": replayed_arguments(c)} for c in step.actions]
        return Message(
            "assistant", f"{step.thought.text}\n{OPENING}{dumps(calls)}{CLOSING}".strip()
        )

    def format_result(self, result: Message) -> str:
        return f"Result of {result.name}: {result.content}"


def batch_in(
    reply: Message, start: int, thought: str, tools: Sequence[ToolSpec] = ()
) -> ToolCallBatch:
    try:
        calls = read_calls(reply.content[start:], tools)[0]  # what follows them is invented
    except UnfinishedJSON:
        raise PlannerParseError("the call was cut off, so it did not run", reply.content) from None
    except BrokenJSON as error:
        raise PlannerParseError(str(error), reply.content) from None
    if not calls:
        raise PlannerParseError('it holds no call with a "name" and "arguments"', reply.content)
    return ToolCallBatch(Thought(thought), calls, reply=reply)


@functools.lru_cache(maxsize=64)
def catalogue(tools: tuple[ToolSpec, ...]) -> str:
    def entry(tool: ToolSpec) -> dict[str, object]:
        parameters = {"type": "object", **tool.parameters}
        if parameters.get("additionalProperties") is False:
            del parameters["additionalProperties"]
        function = {"name": tool.name, "description": tool.description, "parameters": parameters}
        return {"type": "function", "function": function}

    return dumps([entry(tool) for tool in tools])


@functools.lru_cache(maxsize=64)
def calls_schema(tools: tuple[ToolSpec, ...], parallel: bool) -> Schema:
    calls = [
        exact_object(name={"enum": [t.name]}, arguments=for_grammar(t.parameters)) for t in tools
    ]
    most = {} if parallel else {"maxItems": 1}
    return {"type": "array", "minItems": 1, **most, "items": {"anyOf": calls}}
