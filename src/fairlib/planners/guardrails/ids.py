"""Sends back a call with a key from nowhere, and leads the model through the look-ups it needs."""

from __future__ import annotations

import re
from typing import Any

from fairlib.core.jsontext import dumps
from fairlib.core.message import Action
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import (
    codes_in,
    is_key,
    is_path,
    leaves,
    looks_like_a_code,
    paths_in,
    stands_in,
    written,
)
from fairlib.planners.guardrails.candidates import candidates, held, held_to_keys, is_settled
from fairlib.planners.guardrails.keys import PATH, is_about, kind_of
from fairlib.planners.guardrails.leads import (
    look_ups_for,
    new_look_ups,
    reads_before,
    searches_again,
)
from fairlib.planners.guardrails.message_kind import has_condition
from fairlib.planners.guardrails.task import MOST_CALLS, Goal, Objection, Task

_DIGITS = re.compile(r"\d+")
_SEPARATORS = re.compile(r"[][\s()#:,]+")


async def check_keys(task: Task, call: Action, tool: ToolSpec) -> Objection | None:
    is_small = task.exchange.capabilities.small
    if task.has_raised("ids") and not is_small:
        return None  # a larger model that insists may be naming something new
    if is_small and (objection := _misnamed(task, call, tool)):
        return objection
    given = list(leaves("", replayed_arguments(call)))
    lacks = [name for name, value in given if await _is_made_up(task, tool, name, value, given)]
    if not lacks:
        return None
    goal = Goal(tool.name, tuple(dict.fromkeys(lacks)))
    last_word = task.exchange.prompt("guardrail_unknown", parameter=lacks[0])
    if not is_small:
        return Objection("ids", _look_up(task, goal), None, last_word)
    kept = {n: [str(v)] for n, v in given if n not in lacks and task.facts.is_key(n)}
    # It has copied a key with the text around it.
    inner = {n: _keys_within(task, n, str(v)) for n, v in given if n in lacks}
    if all(inner.values()):
        return Objection("ids", task.go_on(), (held(tool, kept | inner),), last_word)
    if objection := _towards(task, goal, last_word, held(tool, kept)):
        return objection
    # Records were found, though none in the user's words, which may be in another language.
    if all(candidates(task, name) for name in lacks) and not task.has_raised("ids"):
        reason = task.exchange.prompt("guardrail_found_key", parameter=lacks[0])
        return Objection("ids", reason, None, last_word)
    task.ruled_out.add(tool.name)
    return Objection("ids", _look_up(task, goal), searches_again(task), last_word, goal=goal)


async def pursue_goal(task: Task) -> Objection | None:
    """The next call for a goal that has been put off. A small model would forget it."""
    goal, exchange = task.goal, task.exchange
    if not (goal and exchange.capabilities.small and exchange.uses("ids")):
        return None
    if len(task.made) >= MOST_CALLS:
        return None
    objection = _towards(
        task, goal, exchange.prompt("guardrail_nothing_done"), task.shown[goal.tool]
    )
    is_write = objection and not all(task.is_read(tool.name) for tool in objection.among or ())
    return None if is_write and await has_condition(task) else objection


def _towards(task: Task, goal: Goal, last_word: str, tool: ToolSpec) -> Objection | None:
    """The goal itself if all its keys are at hand, and until then a look-up that is new."""
    open_names = [name for name in goal.lacks if not is_settled(task, name)]
    if open_names and (among := look_ups_for(task, goal)):
        return Objection("ids", _look_up(task, goal), among, last_word, goal=goal)
    open_names = [name for name in open_names if not is_settled(task, name, task.request)]
    if open_names and not (
        task.is_read(goal.tool) and all(candidates(task, n) for n in open_names)
    ):
        return None
    if reads := reads_before(task, goal):
        # Forced to write after the read, it would copy the request in place of the record's text.
        if {tool.name for tool in reads} & {made.call.tool_name for made in task.made}:
            return None
        among = tuple(held_to_keys(task, read, goal.lacks) for read in reads)
        return Objection("ids", task.keep_looking(), among, last_word, goal=goal)
    tool = held_to_keys(task, tool, goal.lacks)
    return Objection("ids", task.go_on(), (tool,), last_word)


def _keys_within(task: Task, name: str, value: str) -> list[str]:
    words = set(_SEPARATORS.split(value)) - {value} if kind_of(name) != PATH else set()
    return [key.value for key in candidates(task, name) if key.value in words]


def _look_up(task: Task, goal: Goal) -> str:
    name = next((name for name in goal.lacks if not is_settled(task, name)), goal.lacks[0])
    return task.exchange.prompt("guardrail_look_up", parameter=name)


async def _is_made_up(
    task: Task, tool: ToolSpec, name: str, value: Any, given: list[tuple[str, Any]]
) -> bool:
    text = str(value)
    is_code = isinstance(value, str) and looks_like_a_code(value)
    # The same code for two different ids, such as a book and its reader, is likely a guess.
    sharing = {other for other, same in given if same == value}
    is_shared = len(sharing) > 1 and codes_in(text)
    if is_shared and all([await _is_key(task, tool, other, value) for other in sharing]):
        return True
    # So is an id that only repeats the one amount that was given.
    if len(sharing) > 1 and _DIGITS.findall(" ".join([*task.said, *task.found])).count(text) == 1:
        return not task.is_read(tool.name) and await _is_key(task, tool, name, value)
    own = [tool.description, dumps(tool.parameters), *task.instructions]
    is_typed = _is_spelt_out(task, text) if is_path(value) else stands_in(text, task.said)
    if stands_in(text, own) or (is_typed and _is_given(task, tool, name, text)):
        return False
    is_found = stands_in(text, task.found)
    if kind_of(name) == PATH or (is_code and not is_key(name)):
        return not (is_found or is_typed) and _may_find(task, tool, name, text)
    keys = candidates(task, name)
    is_search = is_typed and task.is_read(tool.name) and not task.facts.is_key(name)
    if is_search or any(key.value == text for key in keys):
        return False
    if not await _is_key(task, tool, name, value):
        return False
    if is_found or is_typed:
        # A name may be its own key, but a look-up comes first.
        has_better = any(key.kinds and (key.field or key.value in text) for key in keys)
        is_foreign = any(key.value == text for key in task.keys)
        return has_better or ((is_foreign or not is_found) and _has_look_up(task, tool, name))
    # Only the model has called it a key, so a word may be a choice that needs no look-up.
    is_certain = is_key(name) or any(map(str.isdigit, text))
    return is_certain or bool(keys) or _has_look_up(task, tool, name)


async def _is_key(task: Task, tool: ToolSpec, name: str, value: Any) -> bool:
    """A read may try a word, since asking the model costs a request. A number may well exist."""
    matters = not task.is_read(tool.name) or bool(task.objections) or type(value) is int
    if matters and type(value) in (str, int):
        return await task.facts.ask_if_key(task.shown[tool.name], name)
    return task.facts.is_key(name)


def _may_find(task: Task, tool: ToolSpec, name: str, value: str) -> bool:
    """An address is never new. A path or a code may be, once the model has looked."""
    if "@" in value and task.look_ups():
        return True
    if kind_of(name) == PATH and task.exchange.capabilities.small:
        return bool(look_ups_for(task, Goal(tool.name, (name,))))
    return not task.made and _has_look_up(task, tool, name)


def _has_look_up(task: Task, tool: ToolSpec, name: str) -> bool:
    others = [each for each in new_look_ups(task) if each.name != tool.name]
    if task.is_read(tool.name):  # trying it does no harm, so an unrelated search is no better
        others = [each for each in others if is_about(task.shown[each.name], {kind_of(name)})]
    return any(others) and bool(look_ups_for(task, Goal(tool.name, (name,))))


def _is_given(task: Task, tool: ToolSpec, name: str, typed: str) -> bool:
    """Whether what a user typed is the key itself, and not a name or an amount."""
    if typed.isdecimal():
        is_text = tool.parameters.get("properties", {}).get(name, {}).get("type") == "string"
        return not (is_text and is_key(name)) or bool(task.made) or task.is_read(tool.name)
    return not (typed.isalpha() or " " in typed)


def _is_spelt_out(task: Task, path: str) -> bool:
    """A user may give a path whole, or as "notes.txt in the folder home"."""
    parts = path.split("/")
    is_in_parts = all(parts) and all(stands_in(part, task.said) for part in parts)
    return is_in_parts or stands_in(path, task.said)


def _misnamed(task: Task, call: Action, tool: ToolSpec) -> Objection | None:
    """The user has named a file, and the model translates its name or adds a folder."""
    named = paths_in(task.question.typed)
    used = [written(call), *(written(made.call) for made in task.made if not made.failed)]
    values = [value for _, value in leaves("", replayed_arguments(call)) if is_path(value)]
    if len(named) != 1 or all(_is_spelt_out(task, v) or stands_in(v, task.found) for v in values):
        return None
    if any(dumps(named[0]) in each for each in used) or task.has_raised("ids"):
        return None
    return Objection("ids", task.exchange.prompt("guardrail_path", path=dumps(named[0])), (tool,))
