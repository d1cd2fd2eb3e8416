"""Whether a write's amounts, times and choices were given. A small model fills in any gap."""

from __future__ import annotations

import re
from typing import Any

from fairlib.core.jsontext import dumps
from fairlib.core.message import Action
from fairlib.core.schema import for_grammar
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import stands_in
from fairlib.planners.guardrails.candidates import held
from fairlib.planners.guardrails.choices import LIKELY, SURE, Odds, quoted
from fairlib.planners.guardrails.keys import is_namesake
from fairlib.planners.guardrails.task import Objection, Task

_FIGURES = re.compile(r"[\d\s.,:/+TZ-]{1,40}")
_FIELD = re.compile(r'(\w{1,64})"?[:=]')
_NUMBER = re.compile(r"[1-9]\d*")
# "Turn on the lamp" leaves the brightness open too, and gets odds a little below this.
_UNKNOWN = 0.75
# Where the present value has been read, the new one may follow from it, as in "Raise it by 25".
_UNKNOWN_FOR_UPDATE = 0.95


async def check_values(task: Task, call: Action, tool: ToolSpec) -> Objection | None:
    given = replayed_arguments(call)
    fields = for_grammar(tool.parameters).get("properties", {})
    for name, value in given.items():
        # Instructions that name the parameter may leave its value to the model.
        if task.facts.is_key(name) or name in task.chosen or stands_in(name, task.instructions):
            continue
        # Flags are left out: asked apart, the model reads "false" into most requests.
        options = [o for o in fields.get(name, {}).get("enum", ()) if isinstance(o, str)]
        if value in options:
            objection = await _check_choice(task, given, tool, name, options)
        else:
            objection = await _check_free_value(task, tool, name, value)
        if objection:
            return objection
    return None


async def _check_free_value(task: Task, tool: ToolSpec, name: str, value: Any) -> Objection | None:
    """A value from nowhere may stand for other words, as 12 does for "a dozen"."""
    if name not in tool.parameters.get("required", ()):
        return None
    sources = [*task.said, *task.found, tool.description, dumps(tool.parameters)]
    if _FIGURES.fullmatch(text := str(value)):
        is_new = not set(_NUMBER.findall(" ".join(sources))).issuperset(_NUMBER.findall(text))
    else:  # a longer text is the model's to write
        is_new = isinstance(value, str) and text.isalpha() and not stands_in(text, sources)
    if not is_new:
        return None
    odds = await _ask(task, "guardrail_amount", f"In {tool.name}, what is {name}?")
    is_update = any(is_namesake(name, field) for field in _FIELD.findall(" ".join(task.found)))
    least = _UNKNOWN_FOR_UPDATE if is_update and not text.isalpha() else _UNKNOWN
    return _ask_user(task, name) if odds.of("unknown") >= least else None


async def _check_choice(
    task: Task, given: dict[str, Any], tool: ToolSpec, name: str, options: list[str]
) -> Objection | None:
    value, default = given[name], tool.parameters["properties"][name].get("default")
    is_unchanged = _is_present_value(task, given, name)
    if not is_unchanged and (value == default or stands_in(value, [*task.said, *task.found])):
        return None
    question = f"In {tool.name}, what is {name}? Options: {', '.join(options)}"
    odds = await _ask(task, "guardrail_choice", question)
    meant = [o for o in options if is_unchanged and odds.of(o.lower()) >= SURE]
    if default in options and odds.of("unknown") >= LIKELY:
        meant = [default]
    elif name in tool.parameters.get("required", ()) and odds.of("unknown") >= _UNKNOWN:
        return _ask_user(task, name)
    if len(meant) != 1 or meant == [value]:
        return None
    task.chosen.add(name)
    kept = {other: [str(key)] for other, key in given.items() if task.facts.is_key(other)}
    return Objection("values", task.go_on(), (held(tool, kept | {name: meant}),))


def _is_present_value(task: Task, given: dict[str, Any], name: str) -> bool:
    """Whether the record has this value already. A small model copies what it has just read."""
    named = {str(value) for other, value in given.items() if other != name}
    rows = [key.row for key in task.keys if key.is_first and key.value in named]
    return stands_in(given[name], rows[-1:])


async def _ask(task: Task, slot: str, question: str) -> Odds:
    return await task.ask_of_question(slot, f"Request: {quoted(task.request)}\n{question}")


def _ask_user(task: Task, parameter: str) -> Objection:
    reason = task.exchange.prompt("guardrail_ask_value", parameter=parameter)
    return Objection("values", reason, (), reason)
