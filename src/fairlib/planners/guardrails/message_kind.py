"""Whether the user's message is an order, a question, a condition, a ban or only talk."""

from __future__ import annotations

from fairlib.planners.guardrails.choices import LIKELY, POSSIBLE, SURE, Odds, quoted
from fairlib.planners.guardrails.task import Task

_DOUBT, _DOUBT_OF_BAN, _WANTS_WORK, _HOLDS_BACK = 0.15, 0.02, 0.45, 0.55
# How the examples of `guardrail_to_do` begin where there is no work.
_NO_WORK, _BANS = "nothing", ("don't", "leave", "wait")
# A reason before an order is often taken for a condition.
_SURELY_CONDITIONAL = 0.95


async def message_kind(task: Task) -> Odds:
    """A ban is labelled "keep". Given "forbid", the model takes it for "Turn it off" too."""
    message = f"Message: {quoted(task.question.typed.strip())}"
    kind = await task.ask_of_question("guardrail_message_kind", task.before + message)
    ordered = kind.of("order", "if")
    is_plain = kind.of("keep", "chat") < _DOUBT or ordered >= SURE
    if kind.of("question") >= LIKELY or (is_plain and kind.of("keep") < _DOUBT_OF_BAN):
        return kind
    # The label takes "It came, so tick it off" for a report. Naming the work errs elsewhere.
    to_do = await task.ask_of_question("guardrail_to_do", message)
    work = 1 - to_do.of(_NO_WORK, *_BANS)
    if (ordered + work) / 2 < _WANTS_WORK or to_do.of(*_BANS) >= _HOLDS_BACK:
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
