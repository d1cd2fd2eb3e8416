"""Notices that a list goes on, by the shape of a tool and its result."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from fairlib.core.message import Action
from fairlib.core.schema import exact_object
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.guardrails.arguments import leaves, with_defaults

_STEM = 5
# Four letters, or two of a script that is written without spaces.
_WORD = re.compile(r"[\u2e80-\ud7ff]{2,}|\w{4,}")


def next_page(call: Action, result: str, tool: ToolSpec, question: str) -> ToolSpec | None:
    """The tool, held to the next page, if there is one and no row so far is what was asked for.

    A paging parameter is an optional one that the result names beside its rows, as `page` is named
    by `{"rows": [...], "next_page": 2}` and by "Page 1 of 3".
    """
    optional = tool.parameters.get("properties", {}).keys() - tool.parameters.get("required", ())
    arguments = with_defaults(call, tool)
    for name in sorted(optional):
        rows, marks = _split(result, name)
        choices = _following(arguments.get(name), marks, len(rows))
        if choices and not _mentions_a_row(question, rows):
            fields = {key: {"enum": [value]} for key, value in replayed_arguments(call).items()}
            return replace(tool, parameters=exact_object(**fields | {name: {"enum": choices}}))
    return None


def _split(result: str, name: str) -> tuple[list[str], list[Any]]:
    """The text of each row, and the values beside the rows that speak of this parameter."""
    try:
        value = json.loads(result)
    except (ValueError, RecursionError):
        told = re.search(
            rf"\b{re.escape(name)}\W{{1,3}}(\d{{1,9}})(?:\D{{1,6}}(\d{{1,9}}))?", result, re.I
        )
        if told is None:
            return [], []
        rest = result[: told.start()] + result[told.end() :]
        return rest.strip().splitlines(), [int(number) for number in told.groups() if number]
    lists = [v for v in value.values() if isinstance(v, list)] if isinstance(value, dict) else []
    if len(lists) != 1:
        return [], []
    beside = {key: item for key, item in value.items() if not isinstance(item, list)}
    related = {key: item for key, item in beside.items() if name.lower() in key.lower()}
    # Text under the parameter's own name is a filter's echo.
    marks = [item for key, item in related.items() if key != name or not isinstance(item, str)]
    # Beside such marks, a flag says whether there is more.
    marks += [item for item in beside.values() if marks and isinstance(item, bool)]
    return [" ".join(str(leaf) for _, leaf in leaves("", row)) for row in lists[0]], marks


def _following(current: Any, marks: list[Any], rows: int) -> list[Any]:
    """The values that could ask for the next page. There are none after the last."""
    if not (rows and marks) or any(mark is None or mark is False or mark == "" for mark in marks):
        return []
    if type(current) is not int:
        return [
            mark for mark in marks if isinstance(mark, str | int) and mark not in (current, True)
        ]
    if len(marks) > 1 and all(type(mark) is int and mark <= current for mark in marks):
        return []
    counts_rows = current + rows in marks and current % rows == 0
    return [current + rows if counts_rows else current + 1]


def _mentions_a_row(question: str, rows: list[str]) -> bool:
    """A word that every row has, such as the name that was searched for, picks none of them."""
    asked = question.casefold()
    stems = [{word[:_STEM] for word in _WORD.findall(row.casefold())} for row in rows]
    common = set.intersection(*stems) if len(stems) > 1 else set()
    return any(stem in asked for stem in set.union(*stems) - common)
