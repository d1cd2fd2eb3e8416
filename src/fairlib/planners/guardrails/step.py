"""One step under guardrails: the model drafts it, and gets it back if a check objects."""

from __future__ import annotations

from dataclasses import replace

from fairlib.core.errors import PlannerParseError
from fairlib.core.events import GuardrailEvent
from fairlib.core.interfaces.planner import PlannedStep
from fairlib.core.message import PUT_OFF, Action, FinalAnswer, ToolCallBatch
from fairlib.core.run_scope import RunScope
from fairlib.planners.base import CallingPlanner
from fairlib.planners.exchange import Exchange
from fairlib.planners.guardrails.answer_checks import (
    asks_afresh,
    check_answer,
    check_last_result,
    is_false_claim,
)
from fairlib.planners.guardrails.arguments import written
from fairlib.planners.guardrails.call_checks import check_call
from fairlib.planners.guardrails.choices import LIKELY
from fairlib.planners.guardrails.edits import pursue_edit
from fairlib.planners.guardrails.feedback import with_feedback, with_results_first
from fairlib.planners.guardrails.ids import pursue_goal
from fairlib.planners.guardrails.language import check_language, translated
from fairlib.planners.guardrails.message_kind import message_kind
from fairlib.planners.guardrails.task import Objection, Task
from fairlib.planners.written_calls import opening_at

_MAX_DRAFTS = 5
# Enough to tell what kind of reply a small model is writing. On a CPU each word costs.
_OPENING_CHARS = 160


async def guarded_step(planner: CallingPlanner, exchange: Exchange) -> PlannedStep:
    request, shown = exchange.request, planner._tools(exchange)
    if not shown or request.answer_only or request.options.get("tool_choice") == "none":
        return await planner._decide(exchange)
    tools = planner.tool_registry.get_all_tools()
    task = Task(exchange, shown, tools, planner._application_prompt(exchange))
    step = await _checked_step(planner, task)
    if isinstance(step, FinalAnswer) and (objection := await check_language(task, step)):
        _report(task, objection)
        return await translated(planner, task, step, objection)
    return step


async def _checked_step(planner: CallingPlanner, task: Task) -> PlannedStep:
    await task.facts.find_reads()
    objection = check_last_result(task) or await pursue_edit(task) or await pursue_goal(task)
    for _ in range(_MAX_DRAFTS):
        if objection:
            _report(task, objection)
            if objection.among == ():
                break
        step = await _draft(planner, task, objection)
        if isinstance(step, FinalAnswer):
            objection = await check_answer(task, step.text)
            if objection is None:
                return step if task.answer else await _in_full(planner, task)
            continue
        passed, objection = await _passing_calls(task, step)
        if passed:
            return _with_goals(task, replace(step, actions=passed), objection)
    return await _last_word(planner, task, objection)


async def _draft(planner: CallingPlanner, task: Task, objection: Objection | None) -> PlannedStep:
    exchange = task.exchange
    told = (objection.reason, task.draft) if objection else (None, "")
    exchange.history = with_feedback(task, *told)
    if objection and objection.among and exchange.capabilities.constrained_calls:
        several = objection.needs_fit and not task.made and exchange.capabilities.parallel_calls
        return await planner._call_among(exchange, objection.among, several)
    if task.judges_answers:
        exchange.text_limit = 1 if await asks_afresh(task) else _OPENING_CHARS
    try:
        step = await planner._decide(exchange)
    finally:
        exchange.text_limit = None
    if isinstance(step, FinalAnswer):
        task.answer = None if exchange.was_cut else step
        task.draft = "" if await asks_afresh(task) else step.text
    return step


async def _passing_calls(task: Task, step: ToolCallBatch) -> tuple[list[Action], Objection | None]:
    """The calls before the first that a check objects to, since later ones may rest on it."""
    passed: list[Action] = []
    for call in step.actions:
        objection = await check_call(task, call, passed, len(step.actions) == 1)
        if objection is None:
            passed.append(call)
            continue
        objection = replace(objection, call=call)
        if passed:
            _report(task, objection)
        return passed, objection
    return passed, None


def _with_goals(task: Task, step: ToolCallBatch, last: Objection | None) -> ToolCallBatch:
    """Note what was put off in the reply, so that the log has it for the next step."""
    goals = [each.goal for each in (*task.objections, last) if each and each.goal]
    if not (goals and step.reply):
        return step
    noted = {**step.reply.metadata, PUT_OFF: {goal.tool: list(goal.lacks) for goal in goals}}
    return replace(step, reply=replace(step.reply, metadata=noted))


async def _in_full(planner: CallingPlanner, task: Task) -> PlannedStep:
    """Have the model finish an answer whose start passed the checks. Calls in it are checked."""
    task.exchange.shown.take_back()
    step = await planner._decide(task.exchange)
    if isinstance(step, FinalAnswer):
        return step
    passed, objection = await _passing_calls(task, step)
    return replace(step, actions=passed) if passed else await _last_word(planner, task, objection)


async def _last_word(
    planner: CallingPlanner, task: Task, objection: Objection | None
) -> PlannedStep:
    """Have the model answer without tools, unless its earlier answer may stand."""
    if task.answer and task.answer.text and task.does_answer_stand:
        task.exchange.shown.finish(task.answer.text)
        return task.answer
    words = [each.last_word for each in (*task.objections, objection) if each and each.last_word]
    exchange = task.exchange
    has_read = task.made and not task.writes and exchange.uses("follow_through")
    asks = has_read and (await message_kind(task)).of("question") >= LIKELY
    restated = with_results_first(task) if asks else None
    exchange.history = restated or with_feedback(task, words[-1] if words else None)
    exchange.request = replace(exchange.request, hidden_tools=tuple(task.tools))
    step = await planner._decide(exchange)
    if isinstance(step, FinalAnswer) and opening_at(step.text) is not None:
        if task.made and not task.made[-1].failed:  # the work is done, so it must not fail the run
            exchange.shown.take_back()
            exchange.shown.finish(task.made[-1].result)
            return FinalAnswer(task.made[-1].result)
        raise PlannerParseError("that call cannot be made, so answer in words", step.text)
    if isinstance(step, FinalAnswer) and words and await is_false_claim(task, step.text):
        exchange.shown.take_back()
        exchange.shown.finish(text := exchange.prompt("guardrail_not_done"))
        return FinalAnswer(text)
    return step


def _report(task: Task, objection: Objection) -> None:
    task.objections.append(objection)
    task.exchange.shown.take_back()
    if scope := RunScope.current():
        scope.emit(
            GuardrailEvent,
            guardrail=objection.guardrail,
            reason=objection.reason,
            call=written(objection.call) if objection.call else None,
            step=task.exchange.request.step,
        )
