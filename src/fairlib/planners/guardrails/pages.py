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
from fairlib.planners.guardrails.arguments import leaves, stems, with_defaults


def next_page(call: Action, result: str, tool: ToolSpec, question: str) -> ToolSpec | None:
    """The tool, held to the next page, if there is one and no row so far is what was asked for.

    A paging parameter is an optional one that the result names beside its rows, as `page` is named
    by `{"rows": [...], "next_page": 2}` and by "Page 1 of 3", one that counts from 1, or one that
    counts from 0 where a flag says that there is more.
    """
    fields, arguments = tool.parameters.get("properties", {}), with_defaults(call, tool)
    defaults = with_defaults(Action(tool.name, {}), tool)
    starts = {name: repr(defaults.get(name)) for name in fields}
    counters = [name for name, start in starts.items() if start in ("0", "1")]
    for name in sorted(fields.keys() - tool.parameters.get("required", ())):
        rows, marks, flags = _split(result, name)
        if not rows or False in flags or _mentions_a_row(question, rows):
            continue
        current = arguments.get(name)
        if type(current) is not int:
            choices = [mark for mark in marks if isinstance(mark, str | int) and mark != current]
        elif marks or (len(rows) > 1 and starts[name] == "1"):
            choices = _following(current, marks, len(rows))
        elif True in flags and counters == [name]:
            choices = [current + len(rows), current + 1]  # it counts rows, or pages
        else:
            continue
        if choices and "" not in choices:
            same = {key: {"enum": [value]} for key, value in replayed_arguments(call).items()}
            return replace(tool, parameters=exact_object(**same | {name: {"enum": choices}}))
    return None


def _split(result: str, name: str) -> tuple[list[str], list[Any], list[bool]]:
    """The text of each row, the values beside them that speak of the parameter, and any flags."""
    try:
        value = json.loads(result)
    except (ValueError, RecursionError):
        numbers = r"\W{1,3}(\d{1,9})(?:[^\d\n]{1,6}(\d{1,9}))?"
        if not (told := re.search(rf"\b{re.escape(name)}{numbers}", result, re.I)):
            return [], [], []
        lines = result.strip().splitlines()
        rows = [line for line in lines if line.strip() and told[0] not in line]
        return rows or [result.replace(told[0], "")], [int(n) for n in told.groups() if n], []
    parts = dict(value) if isinstance(value, dict) else {"": value}
    for key, part in list(parts.items()):  # such as "meta": {"next_cursor": ...}
        if isinstance(part, dict) and any(name.lower() in inner.lower() for inner in part):
            parts = {k: v for k, v in parts.items() if k != key} | part
    lists = [part for part in parts.values() if isinstance(part, list)]
    lists = lists or [list(map(list, p.items())) for p in parts.values() if isinstance(p, dict)]
    if len(lists) != 1:
        return [], [], []
    marks: list[Any] = []
    for key, item in parts.items():
        if name.lower() not in key.lower() or isinstance(item, list | dict | bool):
            continue
        if key == name and isinstance(item, str):  # "1/3", or else the echo of a filter
            marks += map(int, re.findall(r"\d{1,9}", item) if "/" in item else ())
        else:
            marks.append(item)
    rows = [" ".join(str(leaf) for _, leaf in leaves("", row)) for row in lists[0]]
    return rows, marks, [item for item in parts.values() if isinstance(item, bool)]


def _following(current: int, marks: list[Any], rows: int) -> list[Any]:
    """The next page or offset, unless the marks say that this was the last."""
    if None in marks or marks.count(current) > 1 or (current and 0 in marks):
        return []
    counts_rows = current + rows in marks and current % rows == 0
    return [current + rows if counts_rows else current + 1]


def _mentions_a_row(question: str, rows: list[str]) -> bool:
    """A word that every row has, such as the name that was searched for, picks none of them."""
    asked = question.casefold()
    found = [stems(row) for row in rows]
    common = set.intersection(*found) if len(found) > 1 else set()
    return any(stem in asked for stem in set.union(*found) - common)
