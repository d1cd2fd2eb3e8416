"""Puts a page's words in reading order: down each column, and across each row of a table."""

from __future__ import annotations

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fairlib.retrieval.formats.tables import table_text

Span = tuple[float, float]
# In heights of a letter: the gap between two columns, and that between two paragraphs.
_GUTTER, _PARAGRAPH = 0.9, 0.7
_WORDS_IN_A_LINE_OF_PROSE = 4
_VALUE = re.compile(r"[\W\d]*\d[\W\d]*(\s\w{1,5})?")


@dataclass(frozen=True)
class Box:
    """A word, or a block that is already in order."""

    left: float
    top: float
    right: float
    bottom: float
    text: str
    is_block: bool = False

    def holds(self, other: Box) -> bool:
        x, y = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= x <= self.right and self.top <= y <= self.bottom


def in_reading_order(boxes: Sequence[Box]) -> str:
    heights = [box.bottom - box.top for box in boxes if not box.is_block]
    text = _ordered(boxes, max(statistics.median(heights or [10]), 1))
    return re.sub(r"(?<=[a-z])\xad\n(?=[a-z])", "", text)


def _ordered(boxes: Sequence[Box], height: float) -> str:
    pieces, bottom = [], None
    for band in _bands(_lines(boxes), height):
        words = [box for line in band for box in line]
        if bottom is not None:
            apart = min(box.top for box in words) - bottom > _PARAGRAPH * height
            pieces.append("\n\n" if apart or len(band) > 1 else "\n")
        pieces.append(_band_text(band, height))
        bottom = max(box.bottom for box in words)
    return "".join(pieces)


def _lines(boxes: Sequence[Box]) -> list[list[Box]]:
    lines: list[list[Box]] = []
    for box in sorted(boxes, key=lambda box: box.top):
        first = lines[-1][0] if lines else None
        if first and box.top < (first.top + first.bottom) / 2:
            lines[-1].append(box)
        else:
            lines.append([box])
    return [sorted(line, key=lambda box: box.left) for line in lines]


def _covered(spans: Sequence[Span], height: float) -> list[Span]:
    """The stretches from left to right that hold text, with a gutter between each two."""
    merged: list[Span] = []
    for left, right in sorted(spans):
        if merged and left - merged[-1][1] < _GUTTER * height:
            merged[-1] = (merged[-1][0], max(merged[-1][1], right))
        else:
            merged.append((left, right))
    return merged


def _spans(line: Sequence[Box]) -> list[Span]:
    return [(box.left, box.right) for box in line]


def _bands(lines: list[list[Box]], height: float) -> Iterator[list[list[Box]]]:
    """Runs of lines that a gutter goes through, and each other line alone."""
    start = 0
    while start < len(lines):
        end, covered = start + 1, _covered(_spans(lines[start]), height)
        while end < len(lines):
            wider = _covered([*covered, *_spans(lines[end])], height)
            # Columns need not start level, but a title well above them is part of neither.
            level = lines[end][0].top < max(box.bottom for box in lines[end - 1]) + 0.3 * height
            if len(wider) < max(2, min(len(covered), 3)) or (len(covered) == 1 and not level):
                break
            end, covered = end + 1, wider
        yield lines[start:end]
        start = end


def _band_text(band: list[list[Box]], height: float) -> str:
    boxes = [box for line in band for box in line]
    columns = _covered(_spans(boxes), height)
    has_block = any(box.is_block for box in boxes)
    if len(columns) == 1 or (len(band) == 1 and not has_block):
        return ("\n" if has_block else " ").join(box.text for box in boxes)
    rows = [
        [" ".join(box.text for box in line if left <= box.left <= right) for left, right in columns]
        for line in band
    ]
    if not has_block and _is_table(rows):
        return table_text(rows, has_header=None if len(columns) > 2 else False)
    inside = ([box for box in boxes if left <= box.left <= right] for left, right in columns)
    return "\n\n".join(_ordered(column, height) for column in inside)


def _is_table(rows: Sequence[Sequence[str]]) -> bool:
    """Without rules, a table shows by a column of values or labels, or by many short cells."""
    columns = [list(filter(None, column)) for column in zip(*rows, strict=True)]
    wordy = [
        statistics.mean(len(cell.split()) for cell in column) >= _WORDS_IN_A_LINE_OF_PROSE
        for column in columns
        if column
    ]
    if sum(wordy) > 1 and len(wordy) - sum(wordy) < 2:
        return False

    def mostly(column: list[str], pattern: re.Pattern[str]) -> bool:
        return 2 * sum(bool(pattern.fullmatch(cell)) for cell in column) >= max(len(column), 2)

    kinds = itertools.product(columns, (_VALUE, re.compile(r".*:")))
    unlike = any(wordy) and not wordy[0]
    return len(columns) > 2 or unlike or any(itertools.starmap(mostly, kinds))
