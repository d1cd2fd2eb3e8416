"""Whether the user's message is an order, a question, a condition, a ban or only talk."""

from __future__ import annotations

import re

from fairlib.planners.guardrails.choices import LIKELY, POSSIBLE, Odds, quoted
from fairlib.planners.guardrails.task import Task

_DOUBT = 0.15
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])(?=.)")
# A reason before an order is often taken for a condition.
_SURELY_CONDITIONAL = 0.95


async def message_kind(task: Task) -> Odds:
    async def ask(slot: str, part: str, before: str = "") -> Odds:
        return await task.ask_of_question(slot, f"{before}Message: {quoted(part)}")

    text = task.question.typed.strip()
    kind = await ask("guardrail_message_kind", text, task.before)
    ordered = kind.of("order", "if")
    if kind.of("forbid", "chat") < _DOUBT or kind.of("question") >= LIKELY:
        return kind
    if ordered >= LIKELY and kind.of("forbid") < _DOUBT:
        return kind
    # The label mixes up "Stop it" and "Leave it". How the model would reply tells them apart.
    # After a write, the message may be a correction, and the reply to that would be an apology.
    weight = 0.6 if any(made.changed_something for made in task.made_earlier) else 0.25
    signs = weight * ordered + (await ask("guardrail_first_words", text)).of("right")
    # An order that follows its reason is often taken for a report.
    if signs < POSSIBLE and (last := _SENTENCE_END.split(text)[-1]) != text:
        ending = await ask("guardrail_message_kind", last)
        signs += max(0, ending.of("order") - ending.of("forbid")) / 4
    if signs < POSSIBLE:
        return Odds(chat=1.0)
    return kind if ordered >= POSSIBLE else Odds(order=LIKELY)


async def has_condition(task: Task) -> bool:
    """If so, no write may be forced after a read: the model may have found the condition false."""
    if (await message_kind(task)).of("if") >= LIKELY:
        return True
    material = f"Message: {quoted(task.question.typed)}"
    odds = await task.ask_of_question("guardrail_condition", material)
    return odds.of("conditional") >= _SURELY_CONDITIONAL


async def asks_for_several(task: Task, more_than: int = 1, least: float = LIKELY) -> bool:
    """If so, a call that does one of these things seems not to fit when it is judged alone."""
    material = f"Request: {quoted(task.question.typed)}"
    odds = await task.ask_of_question("guardrail_how_many", material)
    return odds.of(*"123456789"[more_than:]) >= least
