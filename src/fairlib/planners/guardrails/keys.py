"""Finds the keys of records in results, and tells which parameters they are for.

A key's kind is a parameter's first word: `order_id`, `orderNo` and `order` all take an `order`.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fairlib.core.types import ToolSpec
from fairlib.planners.guardrails.arguments import (
    code_matches,
    codes_in,
    is_key,
    is_path,
    leaves,
    looks_like_a_code,
)

PATH = "path"
_FILE_LISTS = ("list_tree", "list_dir")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NAME = re.compile(r"[^\W\d]{1,40}(?:[ -][^\W\d]{1,40}){0,3}")
# A number is a key if it is marked as one, or opens its line.
_NUMBERED = re.compile(r"(?:#|\b(?i:id)\W{0,3}|\A\W{0,3})(\d{1,18})(?![\w.:,/-]\w|\w)")
_LABELLED = re.compile(r"\b([A-Za-z]{2,30})[ :=#]{1,3}(?=([A-Za-z-]{0,9}\d[\w-]*+)(?![.:,/]\w))")
# A longer result is no list to choose from, and would take long to go through at each step.
_MOST_CHARS = 100_000


@dataclass(frozen=True)
class Key:
    value: str
    # The name of its field. In plain text it is the word before it, or empty.
    field: str
    # Empty if nothing tells what it is the key of.
    kinds: frozenset[str]
    # What stands with it: each of its record's fields with the value, or its line.
    details: tuple[tuple[str, str], ...]
    # Whether it is the first key of its row, and so no reference to another record.
    is_first: bool

    @property
    def row(self) -> str:
        return " ".join(value for _, value in self.details)


@functools.lru_cache(maxsize=1024)
def _name_parts(name: str) -> tuple[str, ...]:
    return tuple(part.lower() for part in _NAME_PART.findall(name))


def kind_of(parameter: str) -> str:
    """Empty for a bare `id`."""
    parts = _name_parts(parameter)
    if parts[-1:] in ((PATH,), (f"{PATH}s",)):
        return PATH
    return parts[0] if parts and not (len(parts) == 1 and is_key(parameter)) else ""


def keys_in(result: str, source: ToolSpec, tools: Mapping[str, ToolSpec]) -> list[Key]:
    """The keys in a result of `source`, and the values that are named like a parameter."""
    if source.name in _FILE_LISTS:  # no shape tells that "Makefile" or "my notes" is a file
        files = (line for line in result.splitlines() if not line.endswith(("/", ".", "]")))
        return [Key(file, "", frozenset({PATH}), _details(file), True) for file in files]
    parameters = {name for tool in tools.values() for name in tool.parameters.get("required", ())}
    own = {kind_of(name) for name in source.parameters.get("required", ())}
    others = {kind_of(name) for name in parameters} - own - {"", PATH}
    found: list[Key] = []
    # A bare key is of what its list is called, or else of what its tool is about.
    subject = _named(others, source.name) or _named(others, source.description)
    for holder, row, fields in _rows(result[:_MOST_CHARS], others | own):
        about = _named(others, holder) or subject
        has_id = any(field and not kind_of(field) for field, _ in fields)
        earlier = len(found)
        for field, value in fields:
            kinds = {kind_of(name) for name in parameters if is_namesake(field, name)}
            if is_path(value) and "@" not in value and (not field or kind_of(field) == PATH):
                kinds = {PATH}
            elif not kind_of(field) or (not (kinds or has_id) and looks_like_a_code(value)):
                kinds = about
            elif not (kinds or is_key(field)):
                continue
            found.append(Key(value, field, frozenset(kinds), row, len(found) == earlier))
    return found


def is_about(tool: ToolSpec, kinds: set[str]) -> bool:
    return bool(_named(kinds - {""}, f"{tool.name} {tool.description}"))


def _named(kinds: set[str], text: str) -> set[str]:
    """A plural counts, but a short kind must stand whole."""
    words = _name_parts(text)
    return {k for k in kinds if any(w == k or (len(k) > 2 and w[:-2] in k in w) for w in words)}


def is_namesake(field: str, parameter: str) -> bool:
    """`room_number` takes a `room`, and `owner_email` an `email`."""
    part, whole = _name_parts(field), _name_parts(parameter)
    return bool(kind_of(field)) and part in (whole[: len(part)], whole[-len(part) :])


_Row = tuple[str, tuple[tuple[str, str], ...], list[tuple[str, str]]]


def _rows(result: str, kinds: set[str]) -> list[_Row]:
    """Each record, as the name of what holds it, its details, and its values without spaces."""
    try:
        value = json.loads(result)
        return list(_records("", value if isinstance(value, dict | list) else result, kinds))
    except (ValueError, RecursionError):
        return list(_records("", result, kinds))


def _keys_of_line(line: str, kinds: set[str]) -> list[tuple[str, str]]:
    """In order, each with its label. A parameter's name may be one, as in "route R5"."""
    labelled = [found for found in _LABELLED.finditer(line) if found[1].lower() in kinds]
    places = [(found.start(), found[0]) for found in code_matches(line)]
    places += [(found.start(1), found[1]) for found in _NUMBERED.finditer(line)]
    places += [(found.start(2), found[2]) for found in labelled]
    labels = {found[2]: found[1] for found in labelled}
    return [(labels.get(key, ""), key) for key in dict.fromkeys(k for _, k in sorted(places))]


def _records(holder: str, value: Any, kinds: set[str]) -> Iterator[_Row]:
    if isinstance(value, list):
        for item in value:
            if isinstance(item, str) and _NAME.fullmatch(item):  # a name may be its own key
                yield holder, _details(item), [("", item)]
            else:
                yield from _records(holder, item, kinds)
    elif isinstance(value, dict):
        own = [(k, str(v)) for k, v in value.items() if type(v) in (str, int)]
        yield holder, _details(value), [(k, v) for k, v in own if len(v.split()) == 1]
        is_label = len(value) > 1 and all(isinstance(each, list) for each in value.values())
        for name, item in value.items():
            if is_label or name.isdecimal() or codes_in(name) == [name]:  # filed by their keys
                yield holder, _details([name, item] if is_label else item), [("", name)]
            if isinstance(item, dict | list):
                yield from _records(name, item, kinds)
    elif type(value) in (str, int):
        # JSON that was cut short is read as text.
        for line in re.split(r"\n|; |\}, ?\{", str(value)):
            yield holder, _details(line), _keys_of_line(line, kinds)


def _details(value: Any) -> tuple[tuple[str, str], ...]:
    return tuple((name, str(leaf)) for name, leaf in leaves("", value, with_flags=True))
