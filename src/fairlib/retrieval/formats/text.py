"""Files that are text already: prose, Markdown, code, CSV, JSON and notebooks."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.files import text_in_any_encoding
from fairlib.retrieval.formats.parts import Part, ReadingOptions
from fairlib.retrieval.formats.tables import Labeller, csv_rows, with_labelled_tables


def read_prose(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    yield Part(text_in_any_encoding(data), unit="line")


def read_code(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    yield Part(text_in_any_encoding(data), "code", unit="line")


def read_markdown(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    yield Part(with_labelled_tables(text_in_any_encoding(data)), "markdown", unit="line")


def read_csv(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    rows = csv_rows(text_in_any_encoding(data))
    yield rows_part(list(Labeller(header_first=True).lines(rows)))


def rows_part(lines: Sequence[str], first: int = 1, **where: Any) -> Part:
    filled = {number: line for number, line in enumerate(lines, first) if line}
    numbers = [number for number, line in filled.items() for _ in line.split("\n")]
    return Part("\n".join(filled.values()), "rows", where, "row", numbers)


def read_notebook(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    texts = []
    for cell in json.loads(text_in_any_encoding(data), strict=False)["cells"]:
        source, outputs = "".join(cell["source"]), cell.get("outputs", [])
        shown = ["".join(o.get("text") or o.get("data", {}).get("text/plain", "")) for o in outputs]
        code = "\n".join(["```", source, *shown, "```"])
        texts.append(code if cell["cell_type"] == "code" else with_labelled_tables(source))
    yield Part("\n\n".join(texts).encode(errors="replace").decode(), "markdown")


def read_json(data: bytes, options: ReadingOptions) -> Iterator[Part]:
    """A line for each value, after its path, so that any chunk says what its values are."""
    text = text_in_any_encoding(data)
    try:
        yield Part(_flattened(text), "rows")
    except ValueError:  # JSON Lines has a record on each line, and any other line stays as it is
        lines = text.split("\n")
        starts = (at for at, line in enumerate(lines) if line.startswith("{"))
        for index, at in enumerate(starts):
            with contextlib.suppress(ValueError):
                lines[at] = _flattened(lines[at], f"[{index}]")
        yield replace(rows_part([line.rstrip() for line in lines]), unit="line")


def _flattened(text: str, path: str = "") -> str:
    value = json.loads(text, parse_float=str, parse_int=str, strict=False)
    return "\n".join(_json_lines(value, path)).encode(errors="replace").decode()


def _json_lines(value: Any, path: str) -> Iterator[str]:
    lead = f"{path}: " if path else ""
    if isinstance(value, dict):
        plain = {key: item for key, item in value.items() if not isinstance(item, dict | list)}
        if plain:
            yield lead + "; ".join(f"{key}: {_plain(item)}" for key, item in plain.items())
        for key, item in value.items():
            if key not in plain:
                yield from _json_lines(item, f"{path}.{key}"[-200:] if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from _json_lines(item, f"{path}[{index}]")
    elif value != []:
        yield lead + ", ".join(map(_plain, value if isinstance(value, list) else [value]))


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
