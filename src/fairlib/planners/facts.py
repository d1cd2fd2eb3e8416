"""What the calls of the current turn have found, as the guided planner shows and judges it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fairlib.core.jsontext import dumps
from fairlib.core.message import Action, Message
from fairlib.models.wire import replayed_arguments
from fairlib.planners.confidence import known_words, values_of


@dataclass(frozen=True)
class Fact:
    step: int
    call: Action
    result: str
    failed: bool

    def __str__(self) -> str:
        if self.failed:
            return f"{_written(self.call)} failed: {self.result.removeprefix('Error: ')}"
        return f"{_written(self.call)} = {self.result}"


def latest_run(history: Sequence[Message]) -> list[Message]:
    start = max((i for i, message in enumerate(history) if message.is_question), default=0)
    return list(history[start:])


def facts_of(turn: Sequence[Message]) -> list[Fact]:
    calls = {c.call_id: (i, c) for i, m in enumerate(turn) for c in m.tool_calls or ()}
    return [
        Fact(*calls[m.tool_call_id], m.content, bool(m.metadata.get("failed")))
        for m in turn
        if m.role == "tool"
    ]


def standing(facts: Sequence[Fact]) -> list[Fact]:
    """Less each failure whose tool has worked in a later step."""
    worked = {fact.call.tool_name: fact.step for fact in facts if not fact.failed}
    return [f for f in facts if not f.failed or worked.get(f.call.tool_name, -1) <= f.step]


def listed(facts: Iterable[Fact]) -> str:
    return "\n".join(dict.fromkeys(map(str, facts)))


def distinct(calls: Iterable[Action]) -> list[Action]:
    """The model repeats a call where it cannot write the second one that was asked for."""
    return list({_written(call): call for call in calls}.values())


def is_progress(call: Action, question: str, facts: Sequence[Fact]) -> bool:
    """No call twice. A tool that has worked is used again only for a new part of the question.

    Otherwise the model applies "subtract 7" to each result in turn, without end.
    """
    if any(_written(call) == _written(fact.call) for fact in facts):
        return False
    worked = [f.call for f in facts if not f.failed and f.call.tool_name == call.tool_name]
    unused = known_words([question]) - known_words(map(_written, worked))
    return not worked or bool(unused & known_words([_written(call)]))


def repeats_a_refused_value(call: Action, facts: Iterable[Fact]) -> bool:
    """A value that an error names is of no more use to another tool."""
    return any(
        value in values_of(fact.call) and value.lower() in fact.result.lower()
        for fact in facts
        if fact.failed
        for value in values_of(call)
    )


def _written(call: Action) -> str:
    arguments = ", ".join(f"{k}={dumps(v)}" for k, v in replayed_arguments(call).items())
    return f"{call.tool_name}({arguments})"
