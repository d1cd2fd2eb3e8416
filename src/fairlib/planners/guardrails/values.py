"""Whether a write's amounts, times and choices were given. A small model fills in any gap."""

from __future__ import annotations

import re
from typing import Any

from fairlib.core.jsontext import dumps
from fairlib.core.message import Action
from fairlib.core.schema import for_grammar
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import is_name, stands_in
from fairlib.planners.guardrails.candidates import held
from fairlib.planners.guardrails.choices import LIKELY, POSSIBLE, SURE, Odds, quoted
from fairlib.planners.guardrails.keys import is_namesake
from fairlib.planners.guardrails.task import Objection, Task

_FIGURES = re.compile(r"[\d\s.,:/+TZ-]{1,40}")
_FIELD = re.compile(r'(\w{1,64})"?[:=]')
_NAME_WORDS = 3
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
        # Flags are left out: asked apart, the model reads "false" into most requests.
        if name in task.chosen or stands_in(name, task.instructions) or isinstance(value, bool):
            continue
        options = [o for o in fields.get(name, {}).get("enum", ()) if isinstance(o, str)]
        is_key = task.facts.is_key(name)
        if value in options:
            objection = None if is_key else await _check_choice(task, given, tool, name, options)
        elif await _changes_nothing(task, given, tool, name):
            objection = _ask_user(task, name)
        else:
            objection = None if is_key else await _check_free_value(task, given, tool, name)
        if objection:
            return objection
    return None


async def _changes_nothing(task: Task, given: dict[str, Any], tool: ToolSpec, name: str) -> bool:
    """With no new value given, a small model writes the old one back, and reports a change.

    Beside other values, an old one may only be kept.
    """
    if len(given) != 2 or stands_in(str(given[name]), task.said):
        return False
    return _is_present_value(task, given, name) and await task.facts.replaces(tool, name)


async def _check_free_value(
    task: Task, given: dict[str, Any], tool: ToolSpec, name: str
) -> Objection | None:
    """A value from nowhere may stand for other words, as 12 does for "a dozen"."""
    if name not in tool.parameters.get("required", ()):
        return None
    sources = [*task.said, *task.found, tool.description, dumps(tool.parameters)]
    if _FIGURES.fullmatch(text := str(given[name])):
        is_new = not set(_NUMBER.findall(" ".join(sources))).issuperset(_NUMBER.findall(text))
    else:
        # A longer text is the model's to write, and so is the title that goes with it.
        is_composed = any(len(str(each).split()) > _NAME_WORDS for each in given.values())
        is_short = text.isalpha() or is_name(text)
        is_new = isinstance(given[name], str) and is_short and not is_composed
        is_new = is_new and not any(stands_in(word, sources) for word in text.split())
    if not is_new:
        return None
    odds = await _ask(task, "guardrail_amount", f"In {tool.name}, what is {name}?")
    is_update = any(is_namesake(name, field) for field in _FIELD.findall(" ".join(task.found)))
    least = _UNKNOWN_FOR_UPDATE if is_update and _FIGURES.fullmatch(text) else _UNKNOWN
    if is_name(text) and " " in text:  # a full name is seldom the request in other words
        least = POSSIBLE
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
    if odds.of("unknown") >= LIKELY:
        if default not in options and name in tool.parameters.get("required", ()):
            return _ask_user(task, name)
        meant = [default] if default in options else []
    if len(meant) != 1 or meant == [value]:
        return None
    task.chosen.add(name)
    kept = {other: [str(key)] for other, key in given.items() if task.facts.is_key(other)}
    return Objection("values", task.go_on(), (held(tool, kept | {name: meant}),))


def _is_present_value(task: Task, given: dict[str, Any], name: str) -> bool:
    """Whether the record has this value already. A small model copies what it has just read."""
    named = {str(value) for other, value in given.items() if other != name}
    latest = [key for key in task.keys if key.is_first and key.value in named][-1:]
    return any(old == str(given[name]) for key in latest for _, old in key.details)


async def _ask(task: Task, slot: str, question: str) -> Odds:
    return await task.ask_of_question(slot, f"Request: {quoted(task.request)}\n{question}")


def _ask_user(task: Task, parameter: str) -> Objection:
    reason = task.exchange.prompt("guardrail_ask_value", parameter=parameter)
    return Objection("values", reason, (), reason)
