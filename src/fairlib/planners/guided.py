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
from fairlib.core.schema import fits, lark_json
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners import confidence
from fairlib.planners.exchange import Exchange
from fairlib.planners.tagged import TaggedPlanner, batch_in, calls_schema, catalogue
from fairlib.planners.written_calls import CLOSING, OPENING, read_calls

_NEXT, _ANSWER = "Next:", "Answer"
_NEXT_QUESTION_TOKENS = 60
_CALL_TOKENS = 1024
# Once the model has seen an answer in words, it no longer calls by reflex.
_THRESHOLD_AFTER_WORDS = 0.9
# Nor does it after a long catalogue, where its doubt about the values tells more.
_MANY_TOOLS, _THRESHOLD_AMONG_MANY = 7, 0.65


class GuidedPlanner(TaggedPlanner):
    async def _decide(self, exchange: Exchange) -> PlannedStep:
        tools, turn = self._tools(exchange), _current_turn(exchange.history)
        batch = None
        if tools and not (turn and turn[-1].metadata.get("feedback") in ("answer", "output")):
            if any(message.tool_calls for message in turn):
                with contextlib.suppress(PlannerParseError):  # what it has can still be told
                    batch = await self._follow_up(exchange, turn, tools)
            else:
                fitting = exchange.messages(self._rules(exchange, tools))
                messages = [self._shown(message) for message in _without_small_talk(fitting)]
                batch = await self._propose(exchange, messages, tools)
        return batch or await self._answer(exchange)

    def _system(self, exchange: Exchange) -> Sequence[str | None]:
        return self._rules(exchange, self._tools(exchange))

    def _rules(self, exchange: Exchange, tools: tuple[ToolSpec, ...]) -> list[str | None]:
        rules = exchange.prompt("guided_format", tools=catalogue(tools))
        return [*self._application_prompt(exchange), rules]

    async def _propose(
        self, exchange: Exchange, messages: list[Message], tools: tuple[ToolSpec, ...]
    ) -> ToolCallBatch | None:
        """The calls that the model would make, if it is sure enough of them."""
        odds = {"logprobs": True} if exchange.supports("logprobs") else {}
        first = await exchange.ask(messages, None, must_stream=False, max_tokens=1, **odds)
        threshold = exchange.capabilities.call_threshold or 0
        if any(m.role == "assistant" and OPENING not in m.content for m in messages):
            threshold = min(threshold, _THRESHOLD_AFTER_WORDS)
        if len(tools) >= _MANY_TOOLS:
            threshold = min(threshold, _THRESHOLD_AMONG_MANY)
        margin = confidence.opening_margin(first, threshold)
        if margin < -confidence.LEEWAY:
            return None
        reply = await _in_trained_form(exchange, messages, tools, odds)
        batch = batch_in(reply, 0, "")
        sources = [*(m.content for m in exchange.history), *self._application_prompt(exchange)]
        known = confidence.known_words(sources)
        if margin < confidence.margin_needed(reply, batch.actions, tools, known):
            return None
        calls = [confidence.without_guesses(call, tools, known) for call in batch.actions]
        return replace(batch, actions=calls)

    async def _follow_up(
        self, exchange: Exchange, turn: list[Message], tools: tuple[ToolSpec, ...]
    ) -> ToolCallBatch | None:
        question = await self._next_question(exchange)
        if question is None:
            return None
        failed = {m.name for m in turn if m.role == "tool" and m.metadata.get("failed")}
        # Left with the tool that failed, it would call it the same way again. Only reads are
        # offered in its place: nobody asked for another kind of write.
        known = self.tool_registry.get_all_tools()
        others = tuple(
            t for t in tools if t.name not in failed and known[t.name].side_effect.is_read
        )
        for offered in (tools, others) if others and turn[-1].metadata.get("failed") else (tools,):
            asked = [Message("user", question)]
            messages = exchange.messages(self._rules(exchange, offered), history=asked)
            batch = await self._propose(exchange, messages, offered)
            if batch and (new := [call for call in batch.actions if _is_progress(call, turn)]):
                return replace(batch, actions=new)
        return None

    async def _next_question(self, exchange: Exchange) -> str | None:
        rules, *examples = exchange.prompt("guided_next").split("\n\n")
        opening = [Message("system", rules)]
        for example in examples:
            given, _, wanted = example.strip().rpartition("\n")
            opening += [Message("user", given), Message("assistant", wanted)]
        turn = _current_turn(exchange.fitting(exchange.history, opening))
        question = next((message.content for message in turn if message.is_question), "")
        asked = Message("user", f"Question: {question}\nFacts:\n{_facts(turn)}")
        reply = await exchange.ask(
            [*opening, asked],
            max_tokens=_NEXT_QUESTION_TOKENS,
            stop=[_ANSWER, "\n"],
        )
        text = reply.content.strip()
        return text.removeprefix(_NEXT).strip() or None if text.startswith(_NEXT) else None

    def _answer_prompt(self, exchange: Exchange, system: list[str | None]) -> list[Message]:
        """Each question with its facts. Calls are left out, or the model would write more."""
        prompt: list[Message] = []
        turn: list[Message] = []
        for message in [*exchange.messages(system), None]:
            if message and turn and not message.is_question:
                turn.append(message)
                continue
            if turn and (facts := _facts(turn)):
                text = exchange.prompt("guided_answer", question=turn[0].content, facts=facts)
                turn[0] = replace(turn[0], content=text)
            prompt += [m for m in turn if m.role != "tool" and not m.tool_calls]
            turn = [message] if message else []
        return prompt


async def _in_trained_form(
    exchange: Exchange, messages: list[Message], tools: tuple[ToolSpec, ...], odds: dict[str, bool]
) -> Message:
    """Calls that fit the tools' schemas, written after the opening tag wherever that can be done.

    Without its tag the model picks the wrong tool more often, and a server's constraint cannot
    begin with one. So there the constraint is for calls that came out wrong without it.
    """
    schema = calls_schema(tools, exchange.capabilities.parallel_calls)
    limit = {"max_tokens": exchange.request.options.get("max_tokens") or _CALL_TOKENS}
    if exchange.supports("grammar"):
        grammar = f"start: {dumps(OPENING)} {lark_json(schema)}"
        return await exchange.ask(messages, None, must_stream=False, grammar=grammar, **odds)
    free: dict[str, Any] = {"stop": [CLOSING], **limit, **odds}
    reply = await exchange.ask(messages, **free)
    with contextlib.suppress(BrokenJSON):
        calls = read_calls(reply.content)[0]
        written = [{"name": call.tool_name, "arguments": call.tool_input} for call in calls]
        if fits(written, schema):
            return reply
    return await exchange.ask(messages, None, must_stream=False, response_schema=schema, **odds)


def _current_turn(history: Sequence[Message]) -> list[Message]:
    start = max((i for i, message in enumerate(history) if message.is_question), default=0)
    return list(history[start:])


def _without_small_talk(messages: Sequence[Message]) -> list[Message]:
    """Less the answers that needed no call: having seen one, the model would stop calling."""
    return [
        message
        for before, message in zip([None, *messages], messages, strict=False)
        if not (
            before and before.is_question and message.role == "assistant" and not message.tool_calls
        )
    ]


def _is_progress(call: Action, turn: Sequence[Message]) -> bool:
    """No call twice. A tool that has worked is used again only for a new part of the question.

    Otherwise the model applies "subtract 7" to each result in turn, without end.
    """
    made = [earlier for message in turn for earlier in message.tool_calls or ()]
    if _written(call) in map(_written, made):
        return False
    succeeded = {m.tool_call_id for m in turn if m.role == "tool" and not m.metadata.get("failed")}
    worked = [c for c in made if c.call_id in succeeded and c.tool_name == call.tool_name]
    unused = confidence.known_words([turn[0].content]) - confidence.known_words(
        map(_written, worked)
    )
    return not worked or bool(unused & confidence.known_words([_written(call)]))


def _written(call: Action) -> str:
    arguments = ", ".join(f"{k}={dumps(v)}" for k, v in replayed_arguments(call).items())
    return f"{call.tool_name}({arguments})"


def _facts(turn: Sequence[Message]) -> str:
    """A line for each result. A failure is dropped once its tool has worked in a later step."""
    calls = {c.call_id: (i, c) for i, m in enumerate(turn) for c in m.tool_calls or ()}
    results = [(*calls[m.tool_call_id], m) for m in turn if m.role == "tool"]
    worked = {call.tool_name: step for step, call, m in results if not m.metadata.get("failed")}
    lines = []
    for step, call, result in results:
        if not result.metadata.get("failed"):
            lines.append(f"{_written(call)} = {result.content}")
        elif worked.get(call.tool_name, -1) <= step:
            lines.append(f"{_written(call)} failed: {result.content.removeprefix('Error: ')}")
    return "\n".join(lines)
