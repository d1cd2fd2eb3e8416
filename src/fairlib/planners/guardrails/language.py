"""Has a small model report in the user's language. After a tool's result it goes on in English."""

from __future__ import annotations

import re
from dataclasses import replace

from fairlib.core.interfaces.planner import PlannedStep
from fairlib.core.message import FinalAnswer, Message
from fairlib.models.one_shot import LONGEST_LABEL, example_turns
from fairlib.planners.base import CallingPlanner
from fairlib.planners.guardrails.choices import Odds, quoted
from fairlib.planners.guardrails.task import Objection, Task
from fairlib.planners.written_calls import opening_at

_PLAINLY = 0.8
# A longer text is more than a report, and would take long to write twice.
_LONGEST_REPORT = 500
# Labels that call for nothing: the language that the model falls back on, and none.
_AS_IT_IS = ("english", "unknown")
_DIGITS = re.compile(r"\d+")


async def check_language(task: Task, answer: FinalAnswer) -> Objection | None:
    """Only a report of a write, or a question about one, is surely due in the user's language.

    Another answer may be a translation, and instructions may name a language.
    """
    exchange = task.exchange
    is_report = task.writes or task.has_raised("records") or task.has_raised("values")
    is_free = not (task.instructions or task.is_judged_by_program)
    is_short = 0 < len(answer.text) <= _LONGEST_REPORT
    if not (exchange.uses("language") and is_report and is_free and is_short):
        return None
    asked = example_turns(exchange.prompt("guardrail_language"))
    asked.append(Message("user", f"Text: {quoted(task.request)}"))
    reply = await exchange.ask_aside(asked, LONGEST_LABEL)
    odds, name = Odds.in_reply(reply), reply.content.strip().partition(" ")[0]
    if not name.isalpha() or name.lower() in _AS_IT_IS or odds.of(name.lower()) < _PLAINLY:
        return None
    return Objection("language", exchange.prompt("guardrail_translate", language=name))


async def translated(
    planner: CallingPlanner, task: Task, answer: FinalAnswer, objection: Objection
) -> PlannedStep:
    """The answer in other words. It stays as it was if a number would change."""
    exchange = task.exchange
    told = Message("user", objection.reason, metadata={"feedback": "guard"})
    exchange.history = [*exchange.history, Message("assistant", answer.text), told]
    options = {**exchange.request.options, "tool_choice": "none"}
    exchange.request = replace(exchange.request, options=options)
    step = await planner._decide(exchange)
    text = step.text if isinstance(step, FinalAnswer) and opening_at(step.text) is None else ""
    if text and set(_DIGITS.findall(text)) == set(_DIGITS.findall(answer.text)):
        return step
    exchange.shown.take_back()
    exchange.shown.finish(answer.text)
    return answer
