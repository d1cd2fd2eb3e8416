"""Whether anybody asked for a write. A small model also books when it is thanked for a booking."""

from __future__ import annotations

from fairlib.core.message import Action
from fairlib.planners.guardrails.arguments import stands_in, written
from fairlib.planners.guardrails.choices import (
    LIKELY,
    MOST_OPTIONS,
    POSSIBLE,
    SURE,
    Odds,
    numbered,
    odds_of,
    quoted,
)
from fairlib.planners.guardrails.leads import new_look_ups
from fairlib.planners.guardrails.message_kind import asks_for_several, message_kind
from fairlib.planners.guardrails.task import Objection, Task

_QUOTED_CALL_CHARS = 300
_SLIGHT = 0.15
MISFIT = "The call does not fit the request."


async def check_wanted(task: Task, call: Action) -> Objection | None:
    """Object to a write that nobody asked for.

    Each question alone errs too often, so all must agree.
    """
    kind, exchange = await message_kind(task), task.exchange
    if kind.of("order", "if") >= POSSIBLE or not kind.of("question", "keep", "chat"):
        return None
    # A tool that declares no effect may well be a read.
    if await task.facts.may_read(call.tool_name):
        return None
    told = await _said_of(task, call)
    # "Thanks for booking" looks much like "Please book".
    done = [written(made.call) for made in task.made_earlier if made.changed_something]
    is_thanks = written(call) in done and told.of("past") >= POSSIBLE
    if told.of("wanted") >= LIKELY and not is_thanks:
        return None
    may_be_routine = told.of("forbidden") < LIKELY
    if may_be_routine and (await _kind_of_tool(task, call)).of("always") >= SURE:
        return None
    reason = exchange.prompt("guardrail_unasked")
    return await look_instead(task, call, reason, reason)


async def look_instead(
    task: Task, call: Action, reason: str, last_word: str | None = None
) -> Objection:
    """End the step without the write. A question is looked up, or its answer would be made up."""
    is_question = (await message_kind(task)).of("question") >= LIKELY
    among = tuple(tool for tool in new_look_ups(task) if tool.name != call.tool_name)
    if is_question and among and not (task.made or task.objections):
        return Objection("second_look", task.keep_looking(), among)
    return Objection("second_look", reason, (), last_word)


async def wanted_writes(task: Task, words: str = "") -> dict[str, float]:
    """The writes that the request, or these words, may ask for. "List my orders" asks for none."""
    writes = [tool for name, tool in task.shown.items() if not task.is_read(name)]
    unsure = {tool.name: POSSIBLE for tool in writes}
    if not 0 < len(writes) <= MOST_OPTIONS:
        return unsure
    actions = [f"{tool.name}: {tool.description}" for tool in writes]
    material = numbered(actions, words or task.request)
    odds = await task.ask_of_question("guardrail_which_action", material)
    if odds.of("0") >= SURE:
        return {}
    chances = {tool.name: odds.of(str(number)) for number, tool in enumerate(writes, 1)}
    return {name: chance for name, chance in chances.items() if chance >= _SLIGHT} or unsure


async def check_action(task: Task, call: Action) -> Objection | None:
    """After its reads, a small model may have lost the request, and take any write."""
    is_planned = task.goal and task.goal.tool == call.tool_name
    is_known = any(made.call.tool_name == call.tool_name for made in task.made)
    is_forced = any(objection.among for objection in task.objections)
    if not task.made or is_planned or is_known or is_forced:
        return None
    if stands_in(call.tool_name, [*task.instructions, *(made.result for made in task.made)]):
        return None
    if task.writes:
        is_more_due = await asks_for_several(task, task.writes)
        is_wanted = is_more_due or await odds_that_it_helps(task, call) >= SURE
        return None if is_wanted else Objection("second_look", MISFIT, ())
    if (await message_kind(task)).of("order") < POSSIBLE:
        return None  # `check_wanted` has judged it
    wanted = await wanted_writes(task)
    if call.tool_name in wanted or (wanted and await asks_for_several(task)):
        return None
    likely = tuple(task.shown[name] for name, chance in wanted.items() if chance >= LIKELY)
    return Objection("second_look", task.go_on() if likely else MISFIT, likely)


async def odds_that_it_helps(task: Task, call: Action) -> float:
    """A model that gives neither label has no objection."""
    material = f"{task.before}Message: {quoted(task.question.typed)}\nCall: {_quoted_call(call)}"
    return 1 - (await odds_of(task.exchange, "guardrail_call_helps", material)).of("no")


def _quoted_call(call: Action) -> str:
    return written(call)[:_QUOTED_CALL_CHARS]


async def _said_of(task: Task, call: Action) -> Odds:
    lines = [f"Message: {quoted(task.question.typed)}"]
    if task.previous_answer:  # the message may be a bare yes, or a correction
        lines.insert(0, f"Assistant: {quoted(task.previous_answer)}")
    lines.append(f"Action: {_quoted_call(call)}")
    return await odds_of(task.exchange, "guardrail_call_kind", "\n".join(lines))


async def _kind_of_tool(task: Task, call: Action) -> Odds:
    """A program may want a tool used unasked, as for filing each mail that comes in."""
    instructions = "\n".join(task.instructions)
    about = [line for line in instructions.splitlines() if call.tool_name in line]
    return await task.facts.kind_of_tool(call.tool_name, " ".join(about) or instructions)
