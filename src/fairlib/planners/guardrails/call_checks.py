"""The checks of a call. Each lets it run as written, or sends it back."""

from __future__ import annotations

from collections.abc import Sequence

from fairlib.core.errors import ToolInputValidationError
from fairlib.core.message import Action
from fairlib.core.schema import fits, for_grammar
from fairlib.core.types import ToolSpec
from fairlib.planners.guardrails.arguments import with_defaults, written
from fairlib.planners.guardrails.choices import LIKELY, POSSIBLE
from fairlib.planners.guardrails.edits import check_edit
from fairlib.planners.guardrails.ids import check_keys
from fairlib.planners.guardrails.leads import untried_lists
from fairlib.planners.guardrails.message_kind import asks_for_several, message_kind
from fairlib.planners.guardrails.records import check_record
from fairlib.planners.guardrails.second_look import (
    MISFIT,
    check_action,
    check_wanted,
    look_instead,
    odds_that_it_helps,
)
from fairlib.planners.guardrails.task import Objection, Task
from fairlib.planners.guardrails.values import check_values
from fairlib.tools.arguments import to_arguments

_FAINT = 0.015
_GIVE_UP = Objection("follow_through", "No further call fits.", ())


async def check_call(
    task: Task, call: Action, beside: Sequence[Action], is_alone: bool
) -> Objection | None:
    """`beside` are the calls of the same step that have passed. More may follow."""
    tool, uses = task.shown.get(call.tool_name), task.exchange.uses
    if tool is None or call.problem:
        return None  # the executor says what is wrong
    is_write = not task.is_read(tool.name)
    objection = (
        (uses("schema") and _misfit(task, call, tool))
        or (uses("repeats") and _repeated(task, call, tool, beside))
        or (uses("second_look") and is_write and await check_wanted(task, call))
        or await check_edit(task, call)
        or (uses("second_look") and is_write and await check_action(task, call))
        or (uses("ids") and await check_keys(task, call, tool))
        or (uses("records") and await check_record(task, call, tool))
        or (uses("values") and is_write and await check_values(task, call, tool))
        or None
    )
    # One of several reads seems no help, since it answers only a part of the request.
    is_part = not (is_alone or is_write or task.objections)
    return objection or (None if beside or is_part else await _irrelevant(task, call, is_alone))


async def _irrelevant(task: Task, call: Action, is_alone: bool) -> Objection | None:
    """A call that the model was pushed to make needs a better reason than one of its own."""
    # A call with nothing to search for is hard to judge.
    least = POSSIBLE if task.shown[call.tool_name].parameters.get("required") else _FAINT
    if any(earlier.goal for earlier in task.objections):
        return None  # it is a look-up for a call of the model's own
    if any(earlier.needs_fit for earlier in task.objections):
        needed = least if task.is_read(call.tool_name) else LIKELY
        fits_it = await odds_that_it_helps(task, call) >= needed
        return None if fits_it else _list_instead(task, call)
    # A first message stands alone, so the call can be judged by it.
    is_first = not (task.made or task.previous_answer or task.instructions)
    may_write = not task.tools[call.tool_name].side_effect.is_read
    if is_first and may_write and task.exchange.uses("second_look"):
        kind = await message_kind(task)
        asks = kind.of("order", "question") >= LIKELY
        is_misfit = asks and await odds_that_it_helps(task, call) < least
        if is_misfit and (is_alone or not await asks_for_several(task)):
            return await look_instead(task, call, MISFIT)
    return None


def _list_instead(task: Task, call: Action) -> Objection:
    """A search may be badly worded, where a listing would show what there is."""
    task.ruled_out.add(call.tool_name)
    lists = untried_lists(task)
    if len(task.ruled_out) > 1 or task.made or not (lists and task.is_read(call.tool_name)):
        return _GIVE_UP
    return Objection("follow_through", task.keep_looking(), lists, needs_fit=True)


def _misfit(task: Task, call: Action, tool: ToolSpec) -> Objection | None:
    """Check the call against its schema, since not every server does."""
    if task.has_raised("schema") or not task.exchange.capabilities.constrained_calls:
        return None
    try:
        if fits(to_arguments(call.tool_input, tool.parameters), for_grammar(tool.parameters)):
            return None
    except ToolInputValidationError:
        pass
    return Objection("schema", task.exchange.prompt("guardrail_schema", tool=tool.name), (tool,))


def _repeated(
    task: Task, call: Action, tool: ToolSpec, beside: Sequence[Action]
) -> Objection | None:
    """The same call again, with no write in between that could change its result."""

    def is_same(other: Action) -> bool:
        same_tool = other.tool_name == tool.name
        return same_tool and with_defaults(other, tool) == with_defaults(call, tool)

    earlier, has_learnt = [], False
    for made in reversed(task.made):
        if is_same(made.call) and not (made.failed and has_learnt):
            earlier.append(made)
        if made.changed_something:
            break
        has_learnt |= not made.failed
    # A larger model may repeat a call within one step on purpose, as to roll a die twice.
    is_doubled = task.exchange.capabilities.small and any(map(is_same, beside))
    if not (earlier or is_doubled):
        return None
    result = earlier[0].result[:200] if earlier and earlier[0].failed else ""
    reason = task.exchange.prompt("guardrail_repeat", call=written(call), error=result).strip()
    last = task.objections[-1] if task.objections else Objection("repeats", "")
    if not task.has_raised("repeats"):
        others = tuple(other for other in last.among or () if other.name != tool.name)
        return Objection("repeats", reason, others or last.among, goal=last.goal)
    # A model that insists may be polling or retrying. The loop stops it if nothing changes.
    insists = len(task.objections) == 1 and earlier and not earlier[0].changed_something
    is_first_retry = len(earlier) == 1 and earlier[0].failed
    if insists and (is_first_retry or not task.exchange.capabilities.small):
        return None
    return Objection("repeats", reason, ())
