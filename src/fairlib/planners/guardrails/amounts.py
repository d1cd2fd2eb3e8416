"""Whether a write's amounts, dates and times were given. A small model fills in any gap."""

from __future__ import annotations

import re

from fairlib.core.jsontext import dumps
from fairlib.core.message import Action
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import stands_in
from fairlib.planners.guardrails.choices import quoted
from fairlib.planners.guardrails.keys import is_namesake
from fairlib.planners.guardrails.task import Objection, Task

_FIGURES = re.compile(r"[\d\s.,:/+TZ-]{1,40}")
_FIELD = re.compile(r'(\w{1,64})"?[:=]')
_NUMBER = re.compile(r"[1-9]\d*")
# "Turn on the lamp" leaves the brightness open too, and gets odds a little below this.
_UNKNOWN = 0.75
# Where the present value has been read, the new one may follow from it, as in "Raise it by 25".
_UNKNOWN_FOR_UPDATE = 0.95


async def check_amounts(task: Task, call: Action, tool: ToolSpec) -> Objection | None:
    """Figures from nowhere may stand for words, as "a dozen" does, so the model is asked."""
    own = [tool.description, dumps(tool.parameters)]
    known = set(_NUMBER.findall(" ".join([*task.said, *task.found, *own])))
    for name, value in replayed_arguments(call).items():
        is_needed = name in tool.parameters.get("required", ()) and not task.facts.is_key(name)
        if not (is_needed and _FIGURES.fullmatch(text := str(value))):
            continue
        # Instructions that name the parameter may leave its value to the model.
        if known.issuperset(_NUMBER.findall(text)) or stands_in(name, task.instructions):
            continue
        material = f"Request: {quoted(task.request)}\nIn {tool.name}, what is {name}?"
        odds = await task.ask_of_question("guardrail_amount", material)
        is_update = any(is_namesake(name, field) for field in _FIELD.findall(" ".join(task.found)))
        if odds.of("unknown") >= (_UNKNOWN_FOR_UPDATE if is_update else _UNKNOWN):
            reason = task.exchange.prompt("guardrail_ask_amount", parameter=name)
            return Objection("amounts", reason, (), reason)
    return None
