"""The keys that have been found for a parameter, and tools that are held to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.schema import for_grammar
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import is_key, leaves, stands_in, stems
from fairlib.planners.guardrails.keys import PATH, Key, kind_of
from fairlib.planners.guardrails.task import Task

# Among more, the model copies a key freely: the right one must never be left out.
_MOST_CHOICES = 500
_MOST_AT_ONCE = 3


def candidates(task: Task, parameter: str) -> list[Key]:
    """The keys that were found and may be meant for this parameter."""
    kind = kind_of(parameter)
    if not kind:
        return [key for key in task.keys if is_key(key.field) or not key.field]
    return [key for key in task.keys if kind in key.kinds or not (key.kinds or kind == PATH)]


def is_settled(task: Task, parameter: str, words: str = "") -> bool:
    """Whether a record has been found in the user's words, or by a search for them or for a key."""
    kind, said = kind_of(parameter), stems(words or task.question.typed)
    if kind == PATH:
        return False
    fitting = set(candidates(task, parameter))
    if any(stems(key.row) & said for key in fitting if not kind or kind in key.kinds):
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
    if field.get("type") == "string" and "enum" not in field:
        typed = values
    elif field.get("type") == "integer":
        typed = [int(value) for value in values if value.isdecimal() and len(value) < 19]
    typed = list(dict.fromkeys(typed))
    return {"enum": typed} if 0 < len(typed) <= _MOST_CHOICES else None
