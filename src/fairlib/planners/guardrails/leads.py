"""Finds the reads that may bring the task further, given the keys that are at hand."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from fairlib.core.jsontext import dumps
from fairlib.core.message import Action
from fairlib.core.schema import exact_object, for_grammar
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import (
    codes_in,
    is_key,
    leaves,
    stems,
    with_defaults,
    written,
)
from fairlib.planners.guardrails.candidates import candidates, held, is_settled
from fairlib.planners.guardrails.keys import PATH, Key, is_about, kind_of
from fairlib.planners.guardrails.task import Goal, Made, Task


def latest_leads(task: Task) -> tuple[ToolSpec, ...]:
    """The reads that take a key from the latest result, held to those keys."""
    latest = next((made for made in reversed(task.made) if not made.failed), None)
    keys = set(task.keys_of(latest) if latest else ())
    return tuple(filter(None, (_lead(task, tool, keys) for tool in task.look_ups())))


def new_look_ups(task: Task) -> tuple[ToolSpec, ...]:
    """The leads, and the reads that have not been tried and need no key that is missing."""
    ready = (_lead(task, tool) or _untried(task, tool) for tool in task.look_ups())
    return tuple(filter(None, ready))


def untried_lists(task: Task) -> tuple[ToolSpec, ...]:
    return tuple(tool for tool in new_look_ups(task) if not tool.parameters.get("required"))


def searches_for_a_name(task: Task, first_word: int = 1) -> tuple[ToolSpec, ...]:
    """The untried searches, if the request names somebody whom the calls so far have passed over.

    A name is a code, or two words with capitals. A sentence's first word has one anyway.
    """
    used = (written(made.call) for made in task.made if not made.failed)
    seen = stems(" ".join([*task.found, *used]))
    pairs = itertools.pairwise(task.question.typed.split()[first_word:])
    names = [stems(f"{a} {b}") for a, b in pairs if a.isalpha() and a.istitle() and b.istitle()]
    names += map(stems, codes_in(task.question.typed))
    if not (task.made and any(name and not name & seen for name in names)):
        return ()
    untried = (_untried(task, tool) for tool in task.look_ups() if not _lead(task, tool))
    return tuple(tool for tool in untried if tool and tool.parameters.get("required"))


def reads_before(task: Task, goal: Goal) -> tuple[ToolSpec, ...]:
    """The reads of a record that has only been listed by name, since a write may replace it."""
    keys = [key for name in goal.lacks for key in candidates(task, name)]
    has_values = set(task.shown[goal.tool].parameters.get("required", ())) - set(goal.lacks)
    if task.is_read(goal.tool) or not has_values or any(key.row != key.value for key in keys):
        return ()
    return tuple(tool for tool in task.look_ups() if _takes(tool, set(map(kind_of, goal.lacks))))


def look_ups_for(task: Task, goal: Goal) -> tuple[ToolSpec, ...]:
    """The reads that are most likely to find what the goal lacks."""
    missing = {kind_of(name) for name in goal.lacks if not is_settled(task, name)}
    if PATH in missing:
        return _files_for(task, goal)
    # A read that takes the missing key comes after the one that finds it.
    new = [tool for tool in new_look_ups(task) if not _takes(tool, missing)]
    by_name = tuple(tool for tool in searches_for_a_name(task, 0) if not _takes(tool, missing))
    again = [tool for tool in searches_again(task) if not (by_name and _takes(tool, missing))]
    new += [tool for tool in again if tool.name not in {t.name for t in new}]
    if finders := [tool for tool in new if is_about(tool, missing)]:
        return tuple(finders)
    if by_name:
        return by_name
    if all(any(key.kinds for key in candidates(task, name)) for name in goal.lacks):
        # There are records to choose from, so only a list of others would add to them.
        return tuple(tool for tool in new if not tool.parameters.get("required"))
    # If some tool is known to find the key, an unrelated list does not lead there.
    reads = (tool for tool in task.look_ups() if not _takes(tool, missing))
    known = [tool for tool in reads if is_about(tool, missing)]
    before = {kind_of(name) for tool in known for name in tool.parameters.get("required", ())}
    steps = [t for t in new if not known or t.parameters.get("required") or is_about(t, before)]
    # The model may have taken a search's text, such as `customer`, for a key.
    called = {made.call.tool_name for made in task.made}
    searches = tuple(t for t in known if not any(map(is_key, t.parameters.get("required", ()))))
    return tuple(steps) or tuple(tool for tool in searches if tool.name not in called)


def _files_for(task: Task, goal: Goal) -> tuple[ToolSpec, ...]:
    """A listing, and then one of its files."""
    if _has_opened_file(task) and not task.is_read(goal.tool):
        return ()
    new = [t for t in new_look_ups(task) if _takes(task.shown[t.name], {PATH}, "properties")]
    has_paths = bool(candidates(task, PATH))
    return tuple(tool for tool in new if _takes(tool, {PATH}) == has_paths)


def searches_again(task: Task) -> tuple[ToolSpec, ...]:
    """The searches that found no key, and may with other words."""
    again = []
    for tool in task.look_ups():
        tried = [made for made in task.made if made.call.tool_name == tool.name]
        is_search = tool.parameters.get("required") and _as_search(task, tool)
        if not (tried and is_search) or any(map(task.keys_of, tried)):
            continue
        if (shorter := held(tool, _shorter(tried))) is not tool or len(task.made) == 1:
            again.append(shorter)
    return tuple(again)


def _shorter(searches: Sequence[Made]) -> dict[str, list[str]]:
    """A long text without its first word or its last. Two words stay, or any Ann would do."""
    given = [replayed_arguments(made.call) for made in searches]
    texts = {name: str(value).split() for name, value in given[0].items()}
    return {
        name: [
            text
            for text in (" ".join(words[1:]), " ".join(words[:-1]))
            if all(text != each.get(name) for each in given)
        ]
        for name, words in texts.items()
        if 2 < len(words) < 6
    }


def _has_opened_file(task: Task) -> bool:
    calls = (made.call for made in task.made if made.is_read and not made.failed)
    return any(
        kind_of(name) == PATH and name in task.shown[call.tool_name].parameters.get("required", ())
        for call in calls
        if call.tool_name in task.shown
        for name in replayed_arguments(call)
    )


def _lead(task: Task, tool: ToolSpec, new: set[Key] | None = None) -> ToolSpec | None:
    """The tool, held to the keys that it has not had yet. With `new`, it must take one of those."""
    required = tool.parameters.get("required", ())
    tried = [made for made in task.made if made.call.tool_name == tool.name]
    given = (leaves("", replayed_arguments(made.call)) for made in tried)
    used = {str(value) for each in given for _, value in each} if len(required) == 1 else set()
    choices = {}
    for name in required:
        # A key of an unknown kind is worth one try.
        takes_key = task.facts.is_key(name)
        may_guess = takes_key and not any(made.failed for made in tried)
        keys = [
            key
            for key in candidates(task, name)
            if key.kinds or (may_guess and (key.field or not tried))
        ]
        if takes_key and not keys:
            return None
        choices[name] = [key.value for key in keys if key.value not in used]
        if new is not None and len(required) == 1:
            choices[name] = [key.value for key in keys if key in new and key.value not in used]
    limited = held(tool, choices)
    return None if limited is tool else limited


def _untried(task: Task, tool: ToolSpec) -> ToolSpec | None:
    """A list that was only seen through a filter counts as untried without it."""
    calls = [made.call for made in task.made if made.call.tool_name == tool.name]
    if not calls:
        return _as_search(task, tool)
    unfiltered = with_defaults(Action(tool.name, {}), tool)
    if tool.parameters.get("required") or any(with_defaults(c, tool) == unfiltered for c in calls):
        return None
    return replace(tool, parameters=exact_object())


def _as_search(task: Task, tool: ToolSpec) -> ToolSpec | None:
    """The tool without optional keys and choices, which would be guessed.

    None if it needs a key that nobody has given.
    """
    schema = for_grammar(tool.parameters)
    fields, required = schema.get("properties", {}), schema.get("required", [])
    if any(task.facts.is_key(name) for name in required):
        given = " ".join([*task.said, *task.instructions])
        return tool if any(map(str.isdigit, given)) or codes_in(given) else None
    kept = {
        name: field
        for name, field in fields.items()
        if name in required or not (task.facts.is_key(name) or '"enum"' in dumps(field))
    }
    return tool if kept == fields else replace(tool, parameters={**schema, "properties": kept})


def _takes(tool: ToolSpec, kinds: set[str], among: str = "required") -> bool:
    return any(kind_of(name) in kinds for name in tool.parameters.get(among, ()))
