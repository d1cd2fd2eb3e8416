"""The history that the model sees for a new draft. None of it is stored."""

from __future__ import annotations

import itertools
from dataclasses import replace

from fairlib.core.message import Message
from fairlib.planners.guardrails.arguments import written
from fairlib.planners.guardrails.task import Task

# The results stand in one message, which cannot be trimmed to fit the window.
_MOST_RESULT_CHARS = 6000


def with_feedback(task: Task, text: str | None, draft: str = "") -> list[Message]:
    """A draft that was not the end often says rightly what comes next, so it is shown too."""
    said = [Message("assistant", draft)] if draft else []
    told = [Message("user", text, metadata={"feedback": "guard"})] if text else []
    return [*_without_mended_calls(task), *said, *told]


def with_results_first(task: Task) -> list[Message] | None:
    """The question after its results, in one message. A small model overlooks earlier ones."""
    results = "\n".join(
        made.result
        if any(map(str.isalpha, made.result))
        else f"{written(made.call)}: {made.result}"
        for made in task.made
        if not made.failed
    )
    if not 0 < len(results) <= _MOST_RESULT_CHARS:
        return None
    text = task.exchange.prompt("guardrail_answer", results=results, request=task.question.content)
    return [*task.history[: task.start], replace(task.question, content=text)]


def _without_mended_calls(task: Task) -> list[Message]:
    """A small model would copy a call that came too early, and not use what it has read."""
    if not (task.exchange.capabilities.small and task.exchange.uses("errors")):
        return list(task.history)
    mended = {
        early.call.call_id
        for early, later in itertools.pairwise(task.made)
        if task.came_too_early(early, later)
    }
    steps = (m.tool_calls for m in task.history if m.tool_calls)
    alone = mended & {calls[0].call_id for calls in steps if len(calls) == 1}
    return [
        m
        for m in task.history
        if (m.tool_calls[0].call_id if m.tool_calls else m.tool_call_id) not in alone
    ]
