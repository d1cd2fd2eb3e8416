"""Applies a patch: finds each old text in a file, and puts the new text in its place."""

from __future__ import annotations

import collections
import difflib
import heapq
import itertools
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from fairlib.core.errors import ToolError
from fairlib.workspace.text import NEWLINE, UNDECODED, checked_text, editable_text, newline_of

_TOKEN = re.compile(r"\w+|\S")
_INDENT = re.compile(r"[ \t]*")
_MOST_LOOSE_TOKENS = 20_000
_USUAL_STEPS = (2, 4)
_LINES_TO_COMPARE = 200
_LINES_SHOWN = 12
_LONGEST_SHOWN = 200


class Patched(NamedTuple):
    """A file's new bytes, and a note for each edit that did not match exactly."""

    data: bytes
    notes: list[str]


def patched(data: bytes, edits: Sequence[tuple[str, str, bool]]) -> Patched:
    """Replace each old text by its new text. Raises `ToolError` if any has no single place.

    An edit's third value says to replace every exact match. Otherwise one exact match comes
    first. Without one, the old text may differ in white space.
    """
    encoding, text = editable_text(data)
    foreign = encoding.codec == "utf-8" and UNDECODED.search(text)
    notes = []
    for number, (old, new, everywhere) in enumerate(edits, 1):
        old, new = NEWLINE.sub("\n", old), NEWLINE.sub("\n", checked_text(new))
        try:
            if foreign and not (old + new).isascii():
                raise ToolError("the file is not UTF-8, so only ASCII text in it can be edited.")
            if not old:
                raise ToolError(
                    "its old text is empty. To create or replace a file, use write_files."
                )
            if everywhere and (exact := _exact_pattern(old)).search(text):
                text = (new.replace("\n", newline_of(text) or "\n")).join(exact.split(text))
                continue
            if found := _only_match(_exact_pattern(old), text):
                start, end = found.span()
            elif (pattern := _loose_pattern(old)) and (found := _only_match(pattern, text)):
                start, end, new = _fitted(text, found, old, new)
                line = _line_at(text, start)
                notes.append(f"Edit {number} matched at line {line}, with other white space.")
            else:
                raise ToolError(f"its old text is not in the file.{_nearest_lines(text, old)}")
        except ToolError as error:
            raise ToolError(
                f"Nothing was changed. Edit {number} of {len(edits)}: {error}"
            ) from None
        newline = newline_of(text[start:]) or newline_of(text) or "\n"
        text = text[:start] + new.replace("\n", newline) + text[end:]
    return Patched(encoding.encode(text), notes)


def _line_at(text: str, position: int) -> int:
    return len(NEWLINE.findall(text, 0, position)) + 1


def _only_match(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    first = pattern.search(text)
    if first and (second := pattern.search(text, first.start(first.re.groups) + 1)):
        places = " and ".join(str(_line_at(text, found.start())) for found in (first, second))
        raise ToolError(
            f"its old text is there more than once, at lines {places}. Give more of it, or "
            "set all to true to change each."
        )
    return first


def _exact_pattern(old: str) -> re.Pattern[str]:
    return re.compile(r"(?:\r\n|(?<!\r)\n|\r(?!\n))".join(map(re.escape, old.split("\n"))))


def _loose_pattern(old: str) -> re.Pattern[str] | None:
    """Match the same words and signs, with any white space. A word is never split or joined."""
    tokens = _TOKEN.findall(old)
    if not 0 < len(tokens) <= _MOST_LOOSE_TOKENS:
        return None
    body = r"\s*+".join(re.escape(token) + (r"\b" if _is_word(token) else "") for token in tokens)
    # An old text that starts or ends a line must do so in the file too.
    starts_line = old[0].isspace() and ("\n" in old or old.startswith(("  ", "\t")))
    before = r"(?<![^\r\n])[ \t]*+" if starts_line else r"\b" if _is_word(tokens[0]) else ""
    after = r"(?=[^\S\r\n]*+(?![^\r\n]))" if "\n" in old[len(old.rstrip()) :] else ""
    return re.compile(f"{before}({body}){after}")


def _is_word(token: str) -> bool:
    return token[0].isalnum() or token[0] == "_"


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _fitted(text: str, found: re.Match[str], old: str, new: str) -> tuple[int, int, str]:
    """Return the span to replace, and the new text with the file's own indentation."""
    start, end = found.span(1)
    head, *old_gaps, tail = _TOKEN.split(old)
    blank_lines = head[: head.rfind("\n") + 1]
    old_indent, new = head.removeprefix(blank_lines), new.removeprefix(blank_lines)
    if new.endswith(tail):
        new = new.removesuffix(tail)
    elif "\n" in tail:
        end = line_end.end() if (line_end := NEWLINE.search(text, end)) else len(text)
    file_gaps = _TOKEN.split(NEWLINE.sub("\n", found[1]))[1:-1]
    pairs = [
        (ours.rpartition("\n")[2], theirs.rpartition("\n")[2])
        for ours, theirs in zip(old_gaps, file_gaps, strict=True)
        if "\n" in ours and "\n" in theirs
    ]
    first, *rest = new.split("\n")
    line_start = max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1
    if not _INDENT.fullmatch(file_indent := text[line_start:start]):
        later = _reindented(rest, pairs, text)
        return start, end, "\n".join([first.removeprefix(old_indent), *later])
    # Models often copy from the first word on, and give the later lines as they are.
    if not old_indent and pairs and all(ours == theirs for ours, theirs in pairs):
        return start, end, new
    pairs.append((old_indent, file_indent))
    if first.strip() and _indent_of(first) == old_indent:
        later = _reindented(rest, pairs, text)
        return start, end, "\n".join([first.removeprefix(old_indent), *later])
    return line_start, end, "\n".join(_reindented([first, *rest], pairs, text))


def _spaces_per_level(text: str) -> int | None:
    """The file's usual step. One space is not counted, since it only aligns a comment's stars."""
    widths = (len(x) - len(x.lstrip(" ")) for x in NEWLINE.split(text) if x.strip())
    steps = collections.Counter(b - a for a, b in itertools.pairwise(widths) if b - a > 1)
    return max(steps, key=steps.__getitem__, default=None)


def _scale_of_levels(known: int, wanted: set[str], text: str) -> Fraction:
    """The file's spaces for each of the patch's, where the old text shows only one depth."""
    offsets = {abs(len(indent) - known) for indent in wanted} - {0}
    step = math.gcd(*offsets)
    # Any other offset aligns a line with the one above, and stays as it is.
    is_a_level = step in offsets and step in _USUAL_STEPS and known % step == 0
    return Fraction(_spaces_per_level(text) or step, step) if is_a_level else Fraction(1)


def _reindented(lines: list[str], pairs: list[tuple[str, str]], text: str) -> list[str]:
    """Indent lines as the file does. Each pair is one line's indent, in the patch and the file."""
    wanted = {_indent_of(line) for line in lines if line.strip()}
    if not wanted or all(ours == theirs for ours, theirs in pairs):
        return lines
    unclear = ToolError(
        "its old text is indented otherwise than the file, and it is not clear how to indent the "
        "new text. Copy the old text exactly."
    )
    known = dict(sorted(pairs, key=lambda pair: len(pair[0])))
    widths = [len(theirs) for theirs in known.values()]
    if len(known) != len(set(pairs)) or widths != sorted(set(widths)):
        raise unclear
    ours_uses = "".join([*known, *wanted])[:1] or " "
    file_uses = "".join(known.values())[:1] or ours_uses
    shallowest, deepest = min(known, key=len), max(known, key=len)
    # The file's characters for each of the patch's.
    if len(shallowest) < len(deepest):
        scale = Fraction(widths[-1] - widths[0], len(deepest) - len(shallowest))
    elif ours_uses == file_uses:
        scale = _scale_of_levels(len(deepest), wanted, text) if file_uses == " " else Fraction(1)
    elif deepest:
        scale = Fraction(widths[0], len(deepest))
    else:
        scale = Fraction(1, math.gcd(*map(len, wanted)) or 1) if file_uses == "\t" else Fraction(4)
    indents = {}
    for indent in wanted:
        base = max((k for k in known if len(k) <= len(indent)), key=len, default=shallowest)
        width = len(known[base]) + (len(indent) - len(base)) * scale
        if width < 0 or width.denominator != 1:
            raise unclear
        indents[indent] = known[base].ljust(int(width), file_uses)[: int(width)]
    return [
        indents[_indent_of(line)] + line.lstrip(" \t") if line.strip() else line for line in lines
    ]


def _nearest_lines(text: str, old: str) -> str:
    """Show the lines of the file that are most like the old text, with their numbers."""
    lines = NEWLINE.split(text.rstrip())
    keys = ["".join(line.split()) for line in lines]
    wanted = ["".join(line.split()) for line in old.strip().split("\n")]
    positions = {key: index for index, key in enumerate(wanted) if key}
    # Each line that is in both votes for where the old text would start. Rare lines count most.
    counts = collections.Counter(key for key in keys if key in positions)
    votes: collections.defaultdict[int, float] = collections.defaultdict(float)
    for index, key in enumerate(keys):
        if key in positions:
            votes[index - positions[key]] += len(key) / counts[key]
    stripped = [line.strip()[:_LONGEST_SHOWN] for line in old.strip().split("\n")]
    longest = max(stripped, key=len)
    if positions and (like := _most_alike(longest, lines)) is not None:
        votes[like - stripped.index(longest)] += len(longest) / 2
    if not votes:
        return ""
    start = max(votes, key=votes.__getitem__)
    span = range(max(start, 0), min(start + len(wanted), len(lines)))
    differs = next((index for index in span if keys[index] != wanted[index - start]), span.start)
    first = max(span.start - 1, differs - _LINES_SHOWN // 2, 0)
    shown = range(first, min(span.stop + 1, first + _LINES_SHOWN, len(lines)))
    listing = "".join(f"\n{index + 1}: {lines[index][:_LONGEST_SHOWN]}" for index in shown)
    readable = UNDECODED.sub("\ufffd", listing)
    return f" The nearest lines are:{readable}\n"


def _most_alike(wanted: str, lines: list[str]) -> int | None:
    # difflib is slow, so it sees only the lines that share the most words.
    tokens = set(_TOKEN.findall(wanted))
    candidates = heapq.nlargest(
        _LINES_TO_COMPARE,
        range(len(lines)),
        key=lambda index: len(tokens.intersection(_TOKEN.findall(lines[index][:_LONGEST_SHOWN]))),
    )
    texts = {lines[index].strip()[:_LONGEST_SHOWN]: index for index in reversed(candidates)}
    near = difflib.get_close_matches(wanted, texts, n=1, cutoff=0.5)
    return texts[near[0]] if near else None
