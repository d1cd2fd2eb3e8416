"""Reads the prompts of `fair batch`. Nothing in a file is dropped or merged without a word."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from fairlib.core import json_files
from fairlib.core.errors import InputError
from fairlib.core.files import read_text

_PROMPT_NAMES, _KEY_NAMES = ("prompt", "input", "question"), ("key", "id")
_SEPARATORS = ",;\t|"
# Where an entry is, and its fields with their names.
Entry = tuple[str, Sequence[tuple[str, Any]]]


class _Number(str):
    """A JSON number as it was typed: the key 1.10 is not 1.1."""


def read_prompts(path: Path, ignored: Collection[str] = ()) -> dict[str, str]:
    """Without a key, an entry's is its number among the entries. `ignored` names columns."""
    prompts: dict[str, str] = {}
    left_out, seen = set(map(_name, ignored)), set[str]()
    for place, fields in _entries(path):
        seen.update(name for name, _ in fields)
        where = f"{path}, {place}"
        key, prompt = _key_and_prompt([f for f in fields if f[0] not in left_out], where)
        if (key := key or str(len(prompts) + 1)) in prompts:
            raise InputError(f"{where}: the key {key!r} stands twice.")
        prompts[key] = prompt
    if not prompts:
        raise InputError(f"{path} holds no prompts.")
    if unknown := left_out - seen:
        raise InputError(f"{path} has no column {min(unknown)!r} to ignore.")
    return prompts


def _name(written: str) -> str:
    return " ".join(written.split()).lower()


def _key_and_prompt(fields: Sequence[tuple[str, Any]], where: str) -> tuple[str, str]:
    filled = [(n, v) for n, v in fields if v is not None and (not isinstance(v, str) or v.strip())]
    values = dict(filled)
    prompt_name, key_name = (
        next((name for name in names if name in values), None)
        for names in (_PROMPT_NAMES, _KEY_NAMES)
    )
    if prompt_name is None:
        raise InputError(f"{where}: it has no prompt.")
    names = [name for name, _ in filled]
    for name in names:
        if not name:
            raise InputError(f"{where}: a cell is in no named column. Put its text in quotes.")
        if names.count(name) > 1:
            raise InputError(f"{where}: {name!r} stands twice.")
        if name not in (prompt_name, key_name):
            raise InputError(
                f"{where}: only {prompt_name!r} is sent, so {name!r} would be lost. Put it into "
                f"the prompt, or give --ignore {name!r}."
            )
    key, prompt = values[key_name] if key_name else "", values[prompt_name]
    if type(prompt) is not str or not isinstance(key, str | int):
        raise InputError(f"{where}: its prompt must be text, and its key text or a number.")
    return str(key).strip(), prompt.strip()


def _entries(path: Path) -> Iterator[Entry]:
    text, suffix = read_text(path), path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        yield from _table_entries(text, path)
    elif suffix == ".json":
        yield from _json_entries(_parsed(text, path))
    elif suffix in (".yaml", ".yml"):
        raise InputError(f"{path} is YAML: save the prompts as text, JSONL, JSON or CSV.")
    else:
        is_json = suffix in (".jsonl", ".ndjson")
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield f"line {number}", _fields(_parsed(line, path, number) if is_json else line)


def _parsed(text: str, path: Path, line: int | None = None) -> Any:
    try:
        return json_files.loads(text, _Number)
    except json.JSONDecodeError as error:
        more = " For one on each line, name it .jsonl." * (error.msg == "Extra data" and not line)
        where = f"{path}, line {line or error.lineno}"
        raise InputError(f"{where}: broken JSON ({error.msg}).{more}") from None
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, json_files.RepeatedKey) else "it is too long or too deep"
        raise InputError(f"{path}{f', line {line}' if line else ''}: {cause}.") from None


def _fields(entry: Any) -> list[tuple[str, Any]]:
    named = entry if isinstance(entry, dict) else {"prompt": entry}
    return [(_name(name), value) for name, value in named.items()]


def _json_entries(data: Any) -> Iterator[Entry]:
    """An object with a field's name is one entry. Any other maps keys to prompts."""
    if isinstance(data, dict) and {*_PROMPT_NAMES, *_KEY_NAMES}.isdisjoint(map(_name, data)):
        for key, value in data.items():
            yield f"entry {key!r}", [("key", key), *_fields(value)]
    else:
        for number, entry in enumerate(data if isinstance(data, list) else [data], 1):
            yield f"entry {number}", _fields(entry)


def _table_entries(text: str, path: Path) -> Iterator[Entry]:
    lines = io.StringIO(text).readlines()
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    start, separator = _header_place(lines, path)
    rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    line = start + 1
    try:
        for row in rows:
            names = list(map(_name, row))
            if header and any(names) and names != header:  # joined files repeat their header
                columns = [*header, *[""] * (len(row) - len(header))]
                yield f"line {line}", list(zip(columns, row, strict=False))
            header, line = header or names, start + rows.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quote is not closed, or text follows it. Put the whole cell "
            'in quotes, and write a quote inside it as "".'
        ) from None


def _header_place(lines: Sequence[str], path: Path) -> tuple[int, str]:
    """The first line with a prompt column, and its separator. Those above it are titles."""
    stated = re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1]), re.I)  # as Excel writes it
    usual = "\t" if path.suffix.lower() == ".tsv" else ","
    for at, line in enumerate(lines):
        for separator in stated[1] if stated else usual + _SEPARATORS:
            with contextlib.suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if set(map(_name, cells)).intersection(_PROMPT_NAMES):
                    return at, separator
    raise InputError(f"{path} has no column named prompt.")
