"""What a run leaves behind, in its deps and its project folder, against what its case expects."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from fairlib.core.errors import InputError
from fairlib.core.jsontext import dumps
from fairlib.evaluation.cases import EvalCase, as_typed
from fairlib.evaluation.matching import same_value

# The file tools' journal and scratch folder are no part of the result.
_OWN_FOLDERS = {".fair", "playground", ".playground"}
_MISSING = object()
_NOT_A_RECORD = (str, int, float, Decimal, list, set, type(None))


def state_problems(expected: Any, found: Any, where: str = "state") -> Iterator[str]:
    """Keys and attributes that are not listed may be anything. Lists match item by item."""
    if isinstance(expected, dict) and not isinstance(found, _NOT_A_RECORD):
        for key, value in expected.items():
            if (part := _part(found, key)) is not _MISSING:
                yield from state_problems(value, part, f"{where}.{key}")
            elif value is not None:
                yield f"{where}.{key} is missing"
    elif isinstance(expected, list) and isinstance(found, list | tuple):
        if len(expected) != len(found):
            yield f"{where} has {len(found)} items, not {len(expected)}"
        for index, pair in enumerate(zip(expected, found, strict=False)):
            yield from state_problems(*pair, f"{where}[{index}]")
    else:
        schema = {"type": "number"} if isinstance(found, Decimal) else {}
        expected, found = (_plain(value) for value in (expected, found))
        if not same_value(expected, found, schema):
            yield f"{where} is {dumps(found)}, not {dumps(expected)}"


def _plain(value: Any) -> Any:
    # A float from a case file remembers how it was typed.
    return value if isinstance(value, float) else to_jsonable_python(value, fallback=repr)


def _part(whole: Any, key: Any) -> Any:
    if isinstance(whole, Mapping):
        names = {str(as_typed(name)): name for name in whole}
        return whole[names[text]] if (text := str(as_typed(key))) in names else _MISSING
    return getattr(whole, str(key), _MISSING)


@contextlib.contextmanager
def new_project(case: EvalCase) -> Iterator[Path | None]:
    if not case.has_files:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="fair-eval-") as folder:
        for name, text in (case.files or {}).items():
            try:
                (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
            except OSError as error:
                raise InputError(f"Case {case.id}: cannot make {name}: {error.strerror}.") from None
        yield Path(folder).resolve()


def read_project(case: EvalCase) -> dict[str, str] | None:
    if case.project is None:
        return None
    named = {*(case.files or ()), *(case.final_files or ())}
    paths = {path.relative_to(case.project).as_posix(): path for path in case.project.rglob("*")}
    return {
        name: path.read_bytes().decode(errors="replace")
        for name, path in sorted(paths.items())
        if (name in named or name.split("/")[0] not in _OWN_FOLDERS)
        and path.is_file()
        and not path.is_symlink()
    }


def file_problems(case: EvalCase, found: dict[str, str]) -> Iterator[str]:
    for name, text in (case.final_files or {}).items():
        if _lines(text) != _lines(found.get(name)):
            yield _described(name, found)


def changed_files(case: EvalCase, found: dict[str, str]) -> Iterator[str]:
    """The files that are neither as they began nor as they should end."""
    if case.final_files is None:
        return
    start = case.files or {}
    for name in sorted(start.keys() | found.keys()):
        right = (start.get(name), case.final_files.get(name, start.get(name)))
        if _lines(found.get(name)) not in map(_lines, right):
            yield _described(name, found)


def _described(name: str, found: dict[str, str]) -> str:
    return f"{name} holds {found[name][:300]!r}" if name in found else f"{name} does not exist"


def _lines(text: str | None) -> list[str] | None:
    return None if text is None else [line.rstrip() for line in text.rstrip().splitlines()]
