"""Planning for a model that was trained on one question and one list of calls, and no more.

Beside tools, such a model never answers: it calls something whether or not it fits, and after a
result it repeats the call. So each request here asks only what the model can do. It proposes calls
for one question; it names the next simple question, given the facts; it answers without tools.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.errors import PlannerParseError
from fairlib.core.interfaces.planner import PlannedStep
from fairlib.core.jsontext import BrokenJSON, dumps
from fairlib.core.message import Action, Message, ToolCallBatch
from fairlib.core.schema import Schema, fits, lark_json
from fairlib.core.types import ToolSpec
from fairlib.planners import confidence
from fairlib.planners.exchange import Exchange
from fairlib.planners.facts import (
    Fact,
    distinct,
    facts_of,
    is_progress,
    latest_run,
    listed,
    repeats_a_refused_value,
    standing,
)
from fairlib.planners.tagged import TaggedPlanner, batch_in, calls_schema, catalogue
from fairlib.planners.written_calls import CLOSING, OPENING, read_calls

_NEXT, _ANSWER = "Next:", "Answer"
_NEXT_QUESTION_TOKENS = 60
_CALL_TOKENS = 1024
# Once the model has seen an answer in words, it no longer calls by reflex.
_THRESHOLD_AFTER_WORDS = 0.9
# Nor does it after a long catalogue, where its doubt about the values tells more.
_MANY_TOOLS, _THRESHOLD_AMONG_MANY = 7, 0.65
_OTHER_TOOLS_TRIED = 2


class GuidedPlanner(TaggedPlanner):
    async def _decide(self, exchange: Exchange) -> PlannedStep:
        tools, turn = self._tools(exchange), latest_run(exchange.history)
        batch = None
        if tools and not (turn and turn[-1].metadata.get("feedback") in ("answer", "output")):
            if facts := facts_of(turn):
                with contextlib.suppress(PlannerParseError):  # what it has can still be told
                    batch = await self._mend(exchange, turn[0].content, facts)
                    batch = batch or await self._follow_up(exchange, turn[0].content, facts)
            else:
                fitting = exchange.messages(self._system(exchange))
                messages = [self._shown(message) for message in _without_small_talk(fitting)]
                batch = await self._propose(exchange, messages)
        return batch or await self._answer(exchange)

    def _system(self, exchange: Exchange) -> Sequence[str | None]:
        rules = exchange.prompt("guided_format", tools=catalogue(self._tools(exchange)))
        return [*self._application_prompt(exchange), rules]

    def _reads(self, exchange: Exchange) -> list[ToolSpec]:
        """The tools that the model may be held to. A write must be its own choice."""
        known = self.tool_registry.get_all_tools()
        return [tool for tool in self._tools(exchange) if known[tool.name].side_effect.is_read]

    def _asking(self, exchange: Exchange, question: str) -> list[Message]:
        return exchange.messages(self._system(exchange), history=[Message("user", question)])

    async def _propose(
        self, exchange: Exchange, messages: list[Message], among: tuple[ToolSpec, ...] | None = None
    ) -> ToolCallBatch | None:
        """The calls that the model would make, if it is sure enough of them.

        `among` holds it to some of the tools, and to values from the conversation.
        """
        tools = self._tools(exchange)
        first = await exchange.ask(messages, max_tokens=1, **_odds(exchange))
        threshold = exchange.capabilities.call_threshold or 0
        if any(m.role == "assistant" and OPENING not in m.content for m in messages):
            threshold = min(threshold, _THRESHOLD_AFTER_WORDS)
        if len(tools) >= _MANY_TOOLS:
            threshold = min(threshold, _THRESHOLD_AMONG_MANY)
        margin = confidence.opening_margin(first, threshold)
        if margin < -confidence.LEEWAY:
            return None
        # Held to a tool that it did not choose, it would list calls without end.
        several = exchange.capabilities.parallel_calls and among is None
        reply = await _in_trained_form(exchange, messages, calls_schema(among or tools, several))
        batch = batch_in(reply, 0, "")
        # An error repeats the guess that caused it, so it is no source.
        said = [m.content for m in exchange.history if not m.metadata.get("failed")]
        known = confidence.known_words([*said, *self._application_prompt(exchange)])
        if margin < confidence.margin_needed(reply, batch.actions, tools, known):
            return None
        if among and not confidence.are_copied(batch.actions, known):
            return None
        return replace(batch, actions=distinct(batch.actions))

    async def _mend(
        self, exchange: Exchange, question: str, facts: list[Fact]
    ) -> ToolCallBatch | None:
        """Write a failed read again with the results in view: it often needed one of them."""
        found = [fact for fact in facts if not fact.failed]
        failed = {fact.call.tool_name for fact in standing(facts) if fact.failed}
        among = tuple(tool for tool in self._reads(exchange) if tool.name in failed)
        if not (found and among):
            return None
        asked = exchange.prompt("guided_again", question=question, facts=listed(found))
        batch = await self._propose(exchange, self._asking(exchange, asked), among)
        calls = _new(batch, question, facts)
        return replace(batch, actions=calls) if batch and calls else None

    async def _follow_up(
        self, exchange: Exchange, question: str, facts: list[Fact]
    ) -> ToolCallBatch | None:
        missing = await self._next_question(exchange)
        if missing is None:
            return None
        messages = self._asking(exchange, missing)
        batch = await self._propose(exchange, messages)
        calls = _new(batch, question, facts)
        # Left with the tool that failed, it would call it the same way again.
        tried = {fact.call.tool_name for fact in facts}
        for _ in range(_OTHER_TOOLS_TRIED if facts[-1].failed else 0):
            among = tuple(tool for tool in self._reads(exchange) if tool.name not in tried)
            if calls or not among or not (batch := await self._propose(exchange, messages, among)):
                break
            tried |= {call.tool_name for call in batch.actions}
            calls = [call for call in batch.actions if not repeats_a_refused_value(call, facts)]
        return replace(batch, actions=calls) if batch and calls else None

    async def _next_question(self, exchange: Exchange) -> str | None:
        rules, *examples = exchange.prompt("guided_next").split("\n\n")
        opening = [Message("system", rules)]
        for example in examples:
            given, _, wanted = example.strip().rpartition("\n")
            opening += [Message("user", given), Message("assistant", wanted)]
        turn = latest_run(exchange.fitting(exchange.history, opening))
        question = next((message.content for message in turn if message.is_question), "")
        asked = Message("user", f"Question: {question}\nFacts:\n{listed(standing(facts_of(turn)))}")
        reply = await exchange.ask(
            [*opening, asked],
            max_tokens=_NEXT_QUESTION_TOKENS,
            stop=[_ANSWER, "\n"],
        )
        text = reply.content.strip()
        return text.removeprefix(_NEXT).strip() or None if text.startswith(_NEXT) else None

    def _answer_prompt(self, exchange: Exchange, system: list[str | None]) -> list[Message]:
        """Each question with its facts. Calls are left out, or the model would write more.

        So are the loop's warnings: the model would apologize for them, and forget its answer.
        """
        prompt: list[Message] = []
        turn: list[Message] = []
        for message in [*exchange.messages(system), None]:
            if message and turn and not message.is_question:
                turn.append(message)
                continue
            if facts := listed(standing(facts_of(turn))):
                text = exchange.prompt("guided_answer", question=turn[0].content, facts=facts)
                turn[0] = replace(turn[0], content=text)
            said = [m for m in turn if m.role != "tool" and not m.tool_calls]
            prompt += [m for m in said if m.metadata.get("feedback") != "guard"]
            turn = [message] if message else []
        return prompt


def _odds(exchange: Exchange) -> dict[str, Any]:
    return {"logprobs": True} if exchange.supports("logprobs") else {}


def _new(batch: ToolCallBatch | None, question: str, facts: list[Fact]) -> list[Action]:
    return [call for call in batch.actions if is_progress(call, question, facts)] if batch else []


async def _in_trained_form(exchange: Exchange, messages: list[Message], schema: Schema) -> Message:
    """Calls that fit the tools' schemas, written after the opening tag wherever that can be done.

    Without its tag the model picks the wrong tool more often, and a server's constraint cannot
    begin with one. So there the constraint is for calls that came out wrong without it.
    """
    odds = _odds(exchange)
    if exchange.supports("grammar"):
        grammar = f"start: {dumps(OPENING)} {lark_json(schema)}"
        return await exchange.ask(messages, grammar=grammar, **odds)
    limit = exchange.request.options.get("max_tokens") or _CALL_TOKENS
    reply = await exchange.ask(messages, stop=[CLOSING], max_tokens=limit, **odds)
    with contextlib.suppress(BrokenJSON):
        calls = read_calls(reply.content)[0]
        written = [{"name": call.tool_name, "arguments": call.tool_input} for call in calls]
        if fits(written, schema):
            return reply
    return await exchange.ask(messages, response_schema=schema, **odds)


def _without_small_talk(messages: Sequence[Message]) -> list[Message]:
    """Less the answers that needed no call: having seen one, the model would stop calling."""
    return [
        message
        for before, message in zip([None, *messages], messages, strict=False)
        if not (
            before and before.is_question and message.role == "assistant" and not message.tool_calls
        )
    ]
