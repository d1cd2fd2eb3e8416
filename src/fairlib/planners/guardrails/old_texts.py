"""The texts of a file that a small model's patch may replace."""

from __future__ import annotations

import itertools
import re
from typing import Any

from fairlib.core.schema import exact_object
from fairlib.planners.guardrails.arguments import stems

# Of a longer file, the model copies the old text freely.
_MOST_LINES, _LONGEST_LINE = 200, 300
_WORD = re.compile(r"\w{3,}")
_ANY_WORD = re.compile(r"\w+")
_TEXT = {"type": "string"}


def edit_schema(in_file: list[str], request: str, drops_a_line: bool) -> dict[str, Any]:
    """One edit of these lines, for a grammar."""
    whole = [line for line in in_file if line.strip()]
    lines = [line.strip() for line in whole]
    # A word of the request may do if it ends a line, or stands in several places, as in renaming.
    asked = _WORD.findall(request)
    by_line, known = [_WORD.findall(line) for line in lines], set(asked)
    recurring = [word for word in asked if _recurs_alike(word, by_line, known)]
    words = [*recurring, *(word for word in asked if _ends_one_line(word, lines))]
    is_short = 0 < len(lines) <= _MOST_LINES and max(map(len, lines)) <= _LONGEST_LINE
    if is_short and not drops_a_line and (meant := _under_a_named_heading(whole, request)):
        lines, whole, words, recurring = meant, [], [], []  # or it would patch the heading
    old = {"enum": list(dict.fromkeys([*lines, *whole, *words]))} if is_short else _TEXT
    everywhere = {"all": {"type": "boolean"}} if recurring else {}
    edit = exact_object(old=old, new=_TEXT, **everywhere)
    if drops_a_line and is_short and len(whole) > 1:
        # With one of its line ends, or an empty line would stay.
        ended = [*(f"{line}\n" for line in whole[:-1]), f"\n{whole[-1]}"]
        edit = exact_object(old={"enum": list(dict.fromkeys(ended))}, new={"enum": [""]})
    return edit


def lines_before(old: str, in_file: list[str], request: str) -> str | None:
    """What leads up to the one of several equal lines that the request means, as `[upload]` does.

    None if the line is not there several times, or the request's words single out none.
    """
    places = [number for number, line in enumerate(in_file) if line.strip() == old.strip()]
    asked = (stems(request) | set(_ANY_WORD.findall(request.casefold()))) - stems(old)
    leads = [in_file[after + 1 : place] for after, place in itertools.pairwise([-1, *places])]
    shared = [len(asked & set().union(*map(_names, lead))) for lead in leads]
    if len(places) < 2 or shared.count(max(shared)) > 1:
        return None
    best = shared.index(max(shared))
    named = max(number for number, line in enumerate(leads[best]) if asked & _names(line))
    indent = in_file[places[best]].partition(old)[0]
    lead = "\n".join([*leads[best][named:], indent])
    return lead if "\n".join(in_file).count(lead + old) == 1 else None


def _names(line: str) -> set[str]:
    """A short word counts only where it stands alone, as in `[db]`."""
    words = _ANY_WORD.findall(line.casefold())
    return stems(line) | set(words if len(words) == 1 else ())


def _under_a_named_heading(in_file: list[str], request: str) -> list[str]:
    """The equal lines whose first word the request has, beside the heading of one of them."""
    asked = set(_ANY_WORD.findall(request.casefold()))
    lines = dict.fromkeys(line.strip() for line in in_file)
    named = (line for line in lines if asked.intersection(_ANY_WORD.findall(line.casefold())[:1]))
    return [line for line in named if lines_before(line, in_file, request)]


def _recurs_alike(word: str, by_line: list[list[str]], asked: set[str]) -> bool:
    """Not if the request's other words single out one of its lines."""
    shared = [frozenset(asked & set(each)) for each in by_line for one in each if one == word]
    return len(shared) > 1 and len(set(shared)) == 1


def _ends_one_line(word: str, lines: list[str]) -> bool:
    holders = [line for line in lines if word in line]
    return len(holders) == 1 and holders[0].endswith(word)
