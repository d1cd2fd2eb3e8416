"""The keys that have been found for a parameter, and tools that are held to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.schema import for_grammar
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import is_key, leaves, stands_in, stems
from fairlib.planners.guardrails.keys import PATH, Key, is_about, kind_of
from fairlib.planners.guardrails.task import Task

# Among more, the model copies a key freely: the right one must never be left out.
_MOST_CHOICES = 500
_MOST_AT_ONCE = 3


def candidates(task: Task, parameter: str) -> list[Key]:
    """The keys that were found and may be meant for this parameter."""
    kind = kind_of(parameter)
    if not kind:
        return [key for key in task.keys if is_key(key.field) or not key.field]
    kinds = {kind, *_implied_kinds(task, parameter)}
    return [key for key in task.keys if kinds & key.kinds or not (key.kinds or kind == PATH)]


def _is_vague(task: Task, kind: str) -> bool:
    """Whether no read speaks of it, as with `to` or `number`."""
    reads = (tool for name, tool in task.shown.items() if task.is_read(name))
    return kind != PATH and not any(is_about(tool, {kind}) for tool in reads)


def _implied_kinds(task: Task, parameter: str) -> set[str]:
    """The `to` of "Send an email" takes an `email`, if no other parameter does."""
    found = {kind for key in task.keys for kind in key.kinds} - {PATH}
    if kind_of(parameter) in found or not _is_vague(task, kind_of(parameter)):
        return set()
    takers = [t for t in task.shown.values() if parameter in t.parameters.get("required", ())]
    for tool in takers:
        others = set(map(kind_of, tool.parameters["required"]))
        found = {k for k in found - others if is_about(tool, {k}) and not task.is_read(tool.name)}
    return found if takers else set()


def is_settled(task: Task, parameter: str, words: str = "") -> bool:
    """Whether a record has been found in the user's words, or by a search for them or for a key."""
    kind, said = kind_of(parameter), stems(words or task.question.typed)
    if kind == PATH:
        return False
    fitting, is_vague = set(candidates(task, parameter)), _is_vague(task, kind)
    sure = (key for key in fitting if not kind or kind in key.kinds or (is_vague and key.is_first))
    if any(stems(key.row) & said for key in sure):
        return True
    found = {key.value for key in task.keys}
    for made in task.made:
        given = [str(value) for _, value in leaves("", replayed_arguments(made.call))]
        if any(v in found or (len(v) > 2 and stands_in(v, task.said)) for v in given):
            own = (key for key in task.keys_of(made) if key.is_first and key in fitting)
            if any(kind in key.kinds or not key.field for key in own):
                return True
    return False


def held_to_keys(task: Task, tool: ToolSpec, names: Sequence[str]) -> ToolSpec:
    """The tool, with each of these parameters limited to the keys that were found for it."""
    return held(tool, {name: [key.value for key in candidates(task, name)] for name in names})


def held(tool: ToolSpec, choices: dict[str, list[str]]) -> ToolSpec:
    """The tool, with these parameters limited to these values."""
    schema = for_grammar(tool.parameters)
    fields = schema.get("properties", {})
    limited = {
        name: _limited(field, choices[name]) for name, field in fields.items() if name in choices
    }
    limited = {name: field for name, field in limited.items() if field}
    return replace(tool, parameters={**schema, "properties": fields | limited}) if limited else tool


def _limited(field: dict[str, Any], values: list[str]) -> dict[str, Any] | None:
    """None if no value is of the field's type, or if there are too many."""
    if field.get("type") == "array":
        items = _limited(field.get("items", {}), values)
        return items and {
            **field,
            "items": items,
            "maxItems": min(len(items["enum"]), _MOST_AT_ONCE),
        }
    typed: list[Any] = []
    if "enum" in field:
        typed = [option for option in field["enum"] if str(option) in values]
    elif field.get("type") == "string":
        typed = values
    elif field.get("type") == "integer":
        typed = [int(value) for value in values if value.isdecimal() and len(value) < 19]
    typed = list(dict.fromkeys(typed))
    return {"enum": typed} if 0 < len(typed) <= _MOST_CHOICES else None
