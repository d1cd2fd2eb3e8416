"""Whether a run did what its case expects."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from fairlib.agents.agent import Agent
from fairlib.core.interfaces.tools import AbstractToolRegistry
from fairlib.core.jsontext import dumps
from fairlib.core.message import Action, Message
from fairlib.core.types import Verdict
from fairlib.evaluation.cases import EvalCase, ExpectedCall
from fairlib.evaluation.matching import contains, same_value

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class EvalAttempt:
    """What one run of a case did. `output` is None if it gave no answer."""

    output: str | None
    messages: Sequence[Message]

    @property
    def calls(self) -> list[Action]:
        return [call for message in self.messages for call in message.tool_calls or ()]


class _Judgement(BaseModel):
    reason: str
    passed: bool


async def score(
    case: EvalCase, attempt: EvalAttempt, judge: Agent | None, tools: AbstractToolRegistry
) -> Verdict:
    fits = functools.partial(_is_expected, tools=tools)
    if case.calls is not None and not pair_off(case.calls, attempt.calls, fits):
        made = dumps([{"name": c.tool_name, "arguments": c.tool_input} for c in attempt.calls])
        return Verdict.reject(f"the calls were {made}")
    if not (case.text or case.pattern or case.rubric):
        return Verdict.approve()
    if attempt.output is None:
        return Verdict.reject("there was no answer")
    for text in case.text:
        if not contains(attempt.output, text):
            return Verdict.reject(f"the answer lacks {text!r}")
    if case.pattern and not re.search(case.pattern, attempt.output, re.I):
        return Verdict.reject(f"the answer does not match {case.pattern!r}")
    if case.rubric and judge:
        # As JSON, so that an answer cannot pass itself off as the rubric.
        given = dumps({"question": case.input, "answer": attempt.output, "rubric": case.rubric})
        judgement = await judge.arun(given, output=_Judgement)
        return Verdict(judgement.passed, "" if judgement.passed else f"judge: {judgement.reason}")
    return Verdict.approve()


def _is_expected(expected: ExpectedCall, call: Action, tools: AbstractToolRegistry) -> bool:
    tool = tools.get_all_tools().get(call.tool_name)
    given = call.tool_input if isinstance(call.tool_input, dict) else {}
    listed = {name: value for name, value in given.items() if name in expected.arguments}
    schema = tool.tool_spec.parameters if tool else {}
    return call.tool_name == expected.name and same_value(expected.arguments, listed, schema)


def pair_off(left: Sequence[A], right: Sequence[B], fits: Callable[[A, B], bool]) -> bool:
    """Whether each item on the left can have its own fitting item on the right, with none over."""
    partners: dict[int, A] = {}

    def place(item: A, tried: set[int]) -> bool:
        for index, candidate in enumerate(right):
            if index not in tried and fits(item, candidate):
                tried.add(index)
                if index not in partners or place(partners[index], tried):
                    partners[index] = item
                    return True
        return False

    return len(left) == len(right) and all(place(item, set()) for item in left)
