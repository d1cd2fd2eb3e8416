"""Tables as text: each row names its columns, so that it can be found and read alone."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fairlib.core.files import text_of
from fairlib.retrieval.formats.parts import Part, ReadingOptions

Row = Sequence[str]
_ROWS_TO_JUDGE_BY = 50
_LONGEST_HEADER = 120
_NUMERIC = re.compile(r"[\W\d]*\d[\W\d]*")
_YEAR = re.compile(r"(19|20)\d\d([-/]\d\d){0,2}")


def row_lines(rows: Iterable[Row], *, has_header: bool | None = None) -> list[tuple[int, str]]:
    """Each row that is not empty, with its number. Titles above the header stay as they are."""
    trimmed = ((number, [cell.strip() for cell in row]) for number, row in enumerate(rows, 1))
    filled = [(number, row) for number, row in trimmed if any(row)]
    at = None if has_header is False else _header_among([r for _, r in filled[:_ROWS_TO_JUDGE_BY]])
    header = [" ".join(cell.split()) for cell in filled[at][1]] if at is not None else []
    lines = []
    for index, (number, row) in enumerate(filled):
        names = header if at is not None and index > at and row != filled[at][1] else []
        cells = itertools.zip_longest(names, row, fillvalue="")
        lines.append((number, "; ".join(f"{n}: {c}" if n else c for n, c in cells if c)))
    return lines


def table_text(rows: Iterable[Row], *, has_header: bool | None = None) -> str:
    return "\n".join(line for _, line in row_lines(rows, has_header=has_header))


def _header_among(rows: Sequence[Row]) -> int | None:
    """The first row that is about as full as most, if it holds names and no values."""
    counts = [sum(map(bool, row)) for row in rows]
    wide = Counter(count for count in counts if count > 1)
    if not wide:
        return None
    usual = max(wide, key=lambda count: (wide[count], count))
    at = next(i for i, count in enumerate(counts) if count > 1 and count >= usual - (usual > 3))
    if at and counts[at - 1] == counts[at] - 1 > 1 and not rows[at - 1][0]:  # an empty corner
        at -= 1
    names = [cell for cell in rows[at] if not _YEAR.fullmatch(cell)]
    named = not any(_NUMERIC.fullmatch(cell) or len(cell) > _LONGEST_HEADER for cell in names)
    return at if named and at < len(rows) - 1 else None


def table_part(rows: Iterable[Row], **where: Any) -> Part:
    lines = row_lines(rows)
    numbers = [number for number, line in lines for _ in range(line.count("\n") + 1)]
    return Part("\n".join(line for _, line in lines), "rows", where, "row", numbers)


def read_csv(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    yield table_part(csv_rows(text_of(data)))


def csv_rows(text: str) -> Iterator[list[str]]:
    if stated := re.match(r'"?sep=(.)"?\n', text, re.I):  # as Excel writes it
        text = text[stated.end() :]
    separator = stated[1] if stated else max("\t;|,", key=lambda sign: _regularity(text, sign))
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return _rows(text, separator)


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _regularity(text: str, separator: str) -> int:
    """How many rows have the most usual number of columns. `csv.Sniffer` trips over a title."""
    widths: Counter[int] = Counter()
    with contextlib.suppress(csv.Error):
        for row in itertools.islice(filter(any, _rows(text[:500_000], separator)), 200):
            widths[len(row)] += len(row) > 1
    return max(widths.values(), default=0)
