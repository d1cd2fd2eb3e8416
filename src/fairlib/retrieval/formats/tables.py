"""Tables as a line for each row. A value gets its column's name only under a certain header."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, pairwise, takewhile, zip_longest

Row = Sequence[str]
_LONG_ROWS, _LONG_CHARS = 10, 800  # a table beyond either may be cut into several passages
_SAMPLE_ROWS = 50
_DASHES = "-–— "  # a cell of these alone says that it has nothing
_VALUE = re.compile(
    r"(?:[A-Z]{3}\s)?[^\w<>≤≥]*\d[\d\s.,:/'’-]*\W{0,2}(?:\s\w{1,3})?(?<!\+)"
    r"|(?:\d\d?\.?[\s-]\w+\.?|\w+\.?\s\d\d?,)[\s-]\d{4}"  # a date with the name of its month
)
_RANGE = re.compile(r"\d{1,3} ?- ?\d{1,3}")
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d){0,2}")
_PIPE_TABLE = re.compile(r"^((?=.*\|).*+)\n(?=.*\|)[ |:]*+-[-| :]*+((?:\n(?=.*\|).*+)*)$", re.M)


class Cell(str):
    """A cell's text. A merged cell is one object that stands in each place it covers."""

    bold = False


@dataclass
class Labeller:
    """Remembers the header in force, so that a table can go on after a gap or on another page."""

    header_first: bool = False  # the format's custom, as in CSV
    names: Row = ()
    last: Row = ()

    def lines(self, rows: Sequence[Row]) -> Iterator[str]:
        """One line for each row, empty rows included."""
        widest, header_end, after = 0, 0, "break"
        for at, row in enumerate(rows):
            filled = _own(row)
            if not filled or (len(filled) == 1 and row[0]):  # an empty row, or a title
                after = "gap" if after == "gap" or self._is_gap(rows, at) else "break"
                yield "".join(filled)
                continue
            if at >= header_end and (after or (not self.names and len(filled) > widest)):
                sample = list(self._table_from(rows[at : at + _SAMPLE_ROWS]))
                depth, names = _header(sample, self.header_first, self.last)
                if depth or not self._goes_on(row, after == "gap"):
                    self.names, self.last, header_end, widest = names, (), at + depth, 0
            widest, after = max(widest, len(filled)), ""
            if at < header_end:
                yield "; ".join(filled)
                continue
            self.last = row
            yield self._line(row)

    def _table_from(self, rows: Sequence[Row]) -> Iterator[Row]:
        """The rows up to the table's first gap, less the titles among them."""
        for at, row in enumerate(rows):
            if any(row) and (len(_own(row)) > 1 or not row[0]):
                yield row
            elif at > 1 and any(rows[at - 1]) and self._is_gap(rows, at):
                return

    def _is_gap(self, rows: Sequence[Row], at: int) -> bool:
        """Whether the row is empty, and may part two tables."""
        if self.header_first or any(rows[at]):
            return False
        above = list(takewhile(any, reversed(rows[max(0, at - _SAMPLE_ROWS) : at])))
        below = list(takewhile(any, rows[at + 1 : at + 2 + _LONG_ROWS]))
        if not (above and below) or [*map(is_value, above[0])] != [*map(is_value, below[0])]:
            return True
        if len(below) > _LONG_ROWS and any(map(is_value, below[0])):  # more than a form would have
            return False
        # The table goes on if its words do, and the next row is data: only data recurs.
        body, first = _words_in(above[:-1]), _words_in(below[:1])
        return not (body & _words_in(below) and first & (body | _words_in(below[1:])))

    def _goes_on(self, row: Row, after_gap: bool) -> bool:
        if not self.last:
            return True
        kinds = [
            (is_value(a), is_value(b)) for a, b in zip(self.last, row, strict=False) if a and b
        ]
        # A cell such as "n/a" fits any column.
        fitting = sum(a != b for a, b in kinds) <= (not after_gap and len(kinds) > 2)
        alike = fitting and len(row) == len(self.last)
        return alike and (not after_gap or (len(kinds) > 2 and any(a for a, _ in kinds)))

    def _line(self, row: Row) -> str:
        cells = []
        for _, places in groupby(enumerate(row), lambda place: _identity(*place)):
            columns = [column for column, _ in places]
            name = " / ".join(dict.fromkeys(filter(None, self.names[columns[0] : columns[-1] + 1])))
            if (text := row[columns[0]]) or not self.names:
                cells.append(f"{name}: {text}" if name and name != text else text)
        return "; ".join(cells).strip("; ").replace(":; ", ": ")


def is_value(text: str) -> bool:
    """Whether it is a number, an amount or a date."""
    return len(text) < 40 and bool(_VALUE.fullmatch(text)) and not _RANGE.fullmatch(text)


def _words_in(rows: Sequence[Row]) -> set[tuple[int, str]]:
    """Each cell that is neither empty nor a value, with its column."""
    return {
        (at, cell) for row in rows for at, cell in enumerate(row) if cell and not is_value(cell)
    }


def _identity(column: int, cell: str) -> int:
    return id(cell) if isinstance(cell, Cell) else -column


def _own(row: Row) -> list[str]:
    """The cells that have text, a merged one once."""
    return list({_identity(column, cell): cell for column, cell in enumerate(row) if cell}.values())


def _is_bold(row: Row) -> bool:
    return all(getattr(cell, "bold", False) for cell in row if cell)


def _could_name(row: Row, below: Row) -> bool:
    values = [(cell, under) for cell, under in zip_longest(row, below) if cell and is_value(cell)]
    periods = all(_PERIOD.fullmatch(a) and not _PERIOD.fullmatch(b or "") for a, b in values)
    colons = {cell.endswith((":", "：")) for cell in row if cell}  # some, but not all: a form
    plain = len(colons) < 2 and all(len(cell) <= 120 for cell in row)
    return plain and periods and (len(values) != 1 or not row[0])


def _groups_columns(upper: Row, lower: Row, below: Row) -> bool:
    """Whether two rows are one header, as "Revenue" is with the "Plan" and "Actual" under it."""
    columns = list(zip(upper, lower, strict=False))
    spans = len(_own(upper)) < sum(map(bool, upper))
    tall = not upper[0] or any(a and (not b or (a is b and type(a) is Cell)) for a, b in columns)
    wide = spans or any(b and not a for a, b in columns[1:])
    spaced = any(not a and b for a, b in pairwise(upper[1:]))  # as merged cells come out in CSV
    marked = (spans or (spaced and all(lower))) and (_is_bold(lower) or any(map(is_value, below)))
    return _could_name(lower, below) and ((wide and tall) or marked)


def _is_units(row: Row, below: Row) -> bool:
    """Whether it has no first cell, and only text that stands above numbers."""
    cells = ((cell, under) for cell, under in zip_longest(row, below, fillvalue="") if cell)
    return not row[0] and all(is_value(under) and not is_value(cell) for cell, under in cells)


def _names(header: Sequence[Row]) -> list[str]:
    """Each column's name, from all the rows of its header."""
    stacks = [list(stack) for stack in zip_longest(*header, fillvalue="")]
    doubled = {name for name, count in Counter(header[-1]).items() if name and count > 1}
    # An unmerged group stands only over its first column. Names that recur show how far it goes.
    for left, stack in pairwise(stacks):
        if {left[-1], stack[-1]} <= doubled and not any(stack[:-1]):
            stack[:-1] = left[:-1]
    cells = (dict.fromkeys(cell for cell in stack if cell.strip(_DASHES)) for stack in stacks)
    return [" ".join(" ".join(stack).split()).rstrip(":") for stack in cells]


def _header(rows: Sequence[Row], header_first: bool, earlier: Row) -> tuple[int, Row]:
    """How many of the first rows are certainly a header, and the name of each column."""
    depth = 1
    while depth < min(4, len(rows) - 1) and _groups_columns(*rows[depth - 1 : depth + 2]):
        depth += 1
    if len(rows) <= depth:
        return 0, ()
    wider = len(_own(rows[depth])) > len(_own(rows[0])) + 1
    if depth == 1 and wider and not any(map(is_value, rows[1])):  # a note above the real header
        return 0, ()
    top, body = rows[0], [row for row in rows[depth:] if row != rows[0]] or rows[depth:]
    names = _names(rows[:depth])
    columns = [[c for c in cells if c.strip(_DASHES)] for cells in zip_longest(*body, fillvalue="")]
    numeric = [sum(map(is_value, column)) / (len(column) or 1) for column in columns]
    named = [share for name, share in zip(names, numeric, strict=False) if name]
    typed = max(named, default=0) >= 0.8
    pairs = [*zip(names, columns, strict=False), *zip(top, zip(earlier), strict=False)]
    # Only data repeats within its column.
    repeated = any(name and name in column for name, column in pairs)
    long = len(body) > _LONG_ROWS or sum(map(len, map("".join, body))) > _LONG_CHARS
    used = [share for share, column in zip(numeric, columns, strict=True) if column]
    # Names with their values beside them, as in a form or a fact box, look like a table too.
    form = bool(top[0]) and len(used) % 2 == 0 and not any(used[::2])
    if len(used) > 2 and (header_first or (len(body) > 2 and set(used) == {0, 1})):
        form = False
    if _is_bold(top) and not _is_bold(body[0]):
        certain = not earlier or _could_name(top, body[0])
    elif not _could_name(top, body[0]) or (top[0] and _is_bold([row[0] for row in rows])):
        certain = False
    elif typed or (depth > 1 and not earlier):
        certain = (depth > 1 or long or not form) and not (earlier and repeated)
    else:
        evidence = header_first + (len(used) > 2) + (long and not (form and any(used)))
        certain = evidence > 1 and not repeated and not earlier
    # Names that are missing or doubled show a header that was not read in its true shape.
    distinct = len(set(filter(None, names))) + (not top[0])
    whole = distinct >= (0.5 if header_first or _is_bold(top) else 0.75) * len(used)
    if len(rows) > depth + 1 and _is_units(rows[depth], rows[depth + 1]):
        depth += 1  # only now, since a form's second line looks the same and proves no header
    return (depth, _names(rows[:depth])) if certain and whole else (0, ())


def with_labelled_tables(markdown: str, labeller: Labeller | None = None) -> str:
    """Rewrites pipe tables line for line.

    With a `labeller`, a converter wrote them and their first rows may be data. Without one, an
    author did, and a short table stays as it is.
    """

    def rewritten(table: re.Match[str]) -> str:
        lines = (table[1] + table[2]).split("\n")
        cells = (re.split(r"(?<!\\)\|", re.sub(r"^\s*\||\|\s*$", "", line)) for line in lines)
        rows = [[Cell(cell.strip()) for cell in row] for row in cells]
        if labeller is None and len(table[0]) < _LONG_CHARS:
            return table[0]
        if labeller and (table.start() > 150 or markdown[: table.start()].count("#")):
            labeller.names = labeller.last = ()  # no table goes on under a heading or a paragraph
        for cell in rows[0]:
            cell.bold = labeller is None
        first, *rest = (labeller or Labeller()).lines(rows)
        return "\n".join([first, *([] if labeller else [lines[0].count("|") * "-"]), *rest])

    return _PIPE_TABLE.sub(rewritten, markdown)


def csv_rows(text: str) -> list[list[str]]:
    if stated := re.match(r'"?sep=(.)"?\n', text, re.I):  # as Excel writes it
        text = text[stated.end() :]
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def rows(text: str, separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)

    def regularity(separator: str) -> int:  # `csv.Sniffer` trips over a title
        widths = Counter(map(len, islice(filter(any, rows(text[:500_000], separator)), 200)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    separator = stated[1] if stated else max("\t;|,", key=regularity)
    return [[cell.strip() for cell in row] for row in rows(text, separator)]


def side_by_side(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """Splits a sheet at each empty column that has a table, with names of its own, on each side."""
    columns = [list(filter(None, column)) for column in zip_longest(*rows)]
    starts = [next((at for at, column in enumerate(columns) if column), 0)]
    for at in range(starts[0] + 3, len(columns) - 1):
        named = 2 * sum(map(is_value, columns[at][:50])) < len(columns[at][:50])
        if not columns[at - 1] and named and columns[at + 1] and at - starts[-1] > 2:
            starts.append(at)
    for start, end in pairwise([*starts, len(columns)]):
        yield [row[start:end] for row in rows]
