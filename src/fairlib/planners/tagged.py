"""Planning by `<tool_call>` tags, the form that most small open models were trained on."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Sequence

from fairlib.core.errors import PlannerParseError
from fairlib.core.interfaces.planner import PlannedStep
from fairlib.core.jsontext import BrokenJSON, UnfinishedJSON, dumps
from fairlib.core.message import FinalAnswer, Message, Thought, ToolCallBatch
from fairlib.core.schema import Schema, exact_object, for_grammar
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.base import ModelPlanner, answer_of
from fairlib.planners.exchange import Exchange, TextWatcher
from fairlib.planners.written_calls import (
    CLOSING,
    OPENING,
    CallWatcher,
    calls_in_whole,
    opening_at,
    read_calls,
)

# How far hesitation over a call's words can lower its odds. Bounded, since free text is
# hesitant by nature.
_MOST_DOUBT = 2.0
_NO_CALLS = re.compile(rf"{OPENING}\s*\[\s*\]")


class TaggedPlanner(ModelPlanner):
    """The reply is free until a call begins; the call is then written under the tools' schemas."""

    def _system(self, exchange: Exchange) -> Sequence[str | None]:
        tools = self._tools()
        rules = exchange.prompt("tagged_format", tools=_catalogue(tools)) if tools else None
        return [*self._application_prompt(exchange), rules, exchange.output_rule()]

    async def _decide(self, exchange: Exchange) -> PlannedStep:
        if not self._tools() or (exchange.request.answer_only and exchange.output_constraint()):
            return await self._answer(exchange)
        messages = exchange.messages(self._system(exchange), self._shown)
        constrained = exchange.capabilities.constrained_calls
        threshold = exchange.capabilities.call_threshold
        if constrained and threshold is not None:
            return await self._call_if_sure(exchange, messages, threshold)
        watcher = CallWatcher(stop_at_call=constrained)
        reply = await exchange.ask(messages, watcher, must_stream=constrained)
        begun = opening_at(reply.content)
        if begun is None:
            written = calls_in_whole(reply.content, {tool.name for tool in self._tools()})
            if written:
                return ToolCallBatch(Thought(""), written, reply=reply)
            return answer_of(reply, exchange)
        thought = reply.content[:begun].strip()
        if watcher.seen_enough:
            return _batch(await self._write_calls(exchange, messages), 0, thought)
        if _NO_CALLS.match(reply.content, begun):
            return await self._answer(exchange)
        return _batch(reply, begun, thought)

    async def _call_if_sure(
        self, exchange: Exchange, messages: list[Message], threshold: float
    ) -> PlannedStep:
        """For a model that calls whether or not a tool fits, and cannot answer beside tools."""
        odds = {"logprobs": True} if exchange.supports("logprobs") else {}
        first = await exchange.ask(messages, None, must_stream=False, max_tokens=1, **odds)
        chances = first.metadata.get("first_tokens") or {first.content: 1.0}
        opens = sum(chance for token, chance in chances.items() if _opens_call(token))
        margin = _log_odds(opens) - _log_odds(threshold)
        if margin >= 0:
            reply = await self._write_calls(exchange, messages, **odds)
            batch = _batch(reply, 0, "")
            doubt = -sum(reply.metadata.get("token_logprobs", ())[1:]) / len(batch.actions)
            if margin >= min(2 * doubt, _MOST_DOUBT):
                return batch
        return await self._answer(exchange)

    async def _write_calls(
        self, exchange: Exchange, messages: list[Message], **options: bool
    ) -> Message:
        schema = _calls_schema(self._tools())
        return await exchange.ask(
            messages, None, must_stream=False, response_schema=schema, **options
        )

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


def _batch(reply: Message, start: int, thought: str) -> ToolCallBatch:
    try:
        calls, _invented = read_calls(reply.content[start:])
    except UnfinishedJSON:
        raise PlannerParseError("the call was cut off, so it did not run", reply.content) from None
    except BrokenJSON as error:
        raise PlannerParseError(str(error), reply.content) from None
    if not calls:
        raise PlannerParseError('it holds no call with a "name" and "arguments"', reply.content)
    return ToolCallBatch(Thought(thought), calls, reply=reply)


def _opens_call(token: str) -> bool:
    return bool(token) and (OPENING.startswith(token) or token.startswith(OPENING))


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-9), 1 - 1e-9)
    return math.log(chance / (1 - chance))


@functools.lru_cache(maxsize=64)
def _catalogue(tools: tuple[ToolSpec, ...]) -> str:
    def entry(tool: ToolSpec) -> dict[str, object]:
        parameters = {"type": "object", **tool.parameters}
        if parameters.get("additionalProperties") is False:
            del parameters["additionalProperties"]
        function = {"name": tool.name, "description": tool.description, "parameters": parameters}
        return {"type": "function", "function": function}

    return dumps([entry(tool) for tool in tools])


@functools.lru_cache(maxsize=64)
def _calls_schema(tools: tuple[ToolSpec, ...]) -> Schema:
    calls = [
        exact_object(name={"enum": [t.name]}, arguments=for_grammar(t.parameters)) for t in tools
    ]
    return {"type": "array", "minItems": 1, "items": {"anyOf": calls}}
