"""Whether a run did what its case expects."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

from pydantic import BaseModel

from fairlib.agents.agent import Agent
from fairlib.core.jsontext import dumps
from fairlib.core.message import Action, Message
from fairlib.core.types import Verdict
from fairlib.evaluation.cases import EvalCase, ExpectedCall

A = TypeVar("A")
B = TypeVar("B")
# Scripts that put no space between words give no boundary to go by.
_IN_WORD = r"[^\W\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]"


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


async def score(case: EvalCase, attempt: EvalAttempt, judge: Agent | None) -> Verdict:
    if case.calls is not None and not pair_off(case.calls, attempt.calls, _is_expected):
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


def contains(answer: str, expected: str) -> bool:
    """As whole words, whatever the case and spacing. 1,200.0 holds 1200; 12 and -1200 do not."""

    def plain(text: str) -> str:
        text = re.sub(
            r"(?<=\d),(?=\d{3}(?!\d))", "", " ".join(text.casefold().replace("−", "-").split())
        )
        return re.sub(
            r"(?<![\d.])\d+\.\d+(?!\.?\d)", lambda n: f"{Decimal(n[0]).normalize():f}", text
        )

    wanted = plain(expected)
    before = rf"(?<!{_IN_WORD})" + (r"(?<!\d\.)(?<!(?<!\w)-)" if wanted[0].isdigit() else "")
    after = rf"(?!{_IN_WORD})(?!(?<=\d)\.\d)"
    return re.search(before + re.escape(wanted) + after, plain(answer)) is not None


def _is_expected(expected: ExpectedCall, call: Action) -> bool:
    given = call.tool_input if isinstance(call.tool_input, dict) else {}
    return call.tool_name == expected.name and all(
        name in given and _same(value, given[name]) for name, value in expected.arguments.items()
    )


def _same(expected: Any, given: Any) -> bool:
    if isinstance(expected, str) or isinstance(given, str):
        return str(expected).strip().casefold() == str(given).strip().casefold()
    if isinstance(expected, list) and isinstance(given, list):
        return len(expected) == len(given) and all(map(_same, expected, given))
    if isinstance(expected, dict) and isinstance(given, dict):
        return expected.keys() == given.keys() and all(
            _same(v, given[k]) for k, v in expected.items()
        )
    return bool(expected == given) and isinstance(expected, bool) == isinstance(given, bool)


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
