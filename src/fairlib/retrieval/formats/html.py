"""HTML as Markdown-like text: a line for each heading, paragraph, item and row."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from typing import Any

from bs4 import BeautifulSoup
from bs4.element import NavigableString, Tag

from fairlib.retrieval.formats.parts import Part, ReadingOptions
from fairlib.retrieval.formats.tables import table_text

_UNSEEN = {"script", "style", "template", "noscript", "svg", "nav", "meta", "link"}
_BLOCKS_TEXT = (
    "p div section article main aside header footer blockquote ul ol dl figure figcaption form "
    "address details summary fieldset hr title table caption body"
)
_BLOCKS = frozenset(_BLOCKS_TEXT.split())
_LINES = {"br", "li", "dt", "dd", "tr", "td", "th", "option"}
_WIDEST_SPAN = 100


def read_html(data: bytes | str, options: ReadingOptions) -> Iterator[Part]:
    with warnings.catch_warnings(action="ignore"):  # it warns of text that looks like a URL or XML
        page = BeautifulSoup(data, "lxml")
    yield Part(_tidy(_text(page)), "markdown")


def _tidy(text: str) -> str:
    lines = (line.strip(" ").replace("\0", " ") for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _text(root: Tag) -> str:
    pieces: list[str] = []
    waiting: list[Any] = list(reversed(root.contents))  # no recursion: old pages nest very deep
    while waiting:
        node = waiting.pop()
        if type(node) is str:
            pieces.append(node)
        elif type(node) is NavigableString:
            text = re.sub(r"\s+", " ", node)
            pieces.append(text.lstrip() if pieces and pieces[-1].endswith(" ") else text)
        elif not isinstance(node, Tag) or node.name in _UNSEEN or node.has_attr("hidden"):
            continue
        elif node.name == "pre":  # its indents must outlive the tidying
            pieces.append(
                "\n\n```\n" + node.get_text().strip("\n").replace(" ", "\0") + "\n```\n\n"
            )
        elif re.fullmatch(r"h[1-6]", node.name):
            if title := " ".join(_text(node).split()):
                pieces.append(f"\n\n{'#' * int(node.name[1])} {title}\n")
        elif node.name == "table" and not node.find(["table", "h1", "h2"]):
            pieces.append(f"\n\n{_table(node)}\n\n")
        else:
            gap = "\n\n" if node.name in _BLOCKS else "\n" if node.name in _LINES else ""
            pieces += filter(None, ["\n- " if node.name == "li" else gap])
            waiting += [*(["\n\n"] if node.name in _BLOCKS else []), *reversed(node.contents)]
    return "".join(pieces)


def _table(table: Tag) -> str:
    rows: list[list[str]] = []
    above: dict[int, tuple[str, int]] = {}  # by column: a cell, and the last row that it spans
    for number, line in enumerate(table.find_all("tr")):
        row: list[str] = []
        for cell in line.find_all(["td", "th"], recursive=False):
            while above.get(len(row), ("", -1))[1] >= number:
                row.append(above[len(row)][0])
            text = " ".join(_text(cell).replace("\0", " ").split())
            above[len(row)] = (text, number + _span(cell, "rowspan") - 1)
            row += [text, *[""] * (_span(cell, "colspan") - 1)]
        rows.append(row)
    # Two columns without header cells are as often names with their values.
    pairs = not table.find("th") and all(len(row) <= 2 for row in rows)
    caption = " ".join(table.caption.get_text().split()) if table.caption else ""
    return f"{caption}\n{table_text(rows, has_header=False if pairs else None)}".strip()


def _span(cell: Tag, name: str) -> int:
    given = str(cell.get(name, "")).strip()[:6]
    return min(max(int(given), 1), _WIDEST_SPAN) if given.isdecimal() else 1
