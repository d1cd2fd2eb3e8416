"""Any value as JSON data. Tables and arrays are known by their methods, so none is imported."""

from __future__ import annotations

import dataclasses
import enum
import math
import os
from collections import UserString
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_COLLECTIONS = (Sequence, Set, ValuesView, Iterator)
# Polars' frames, Arrow's tables and scalars, Polars' series, and arrays and tensors.
_CONVERTERS = ("to_dicts", "to_pylist", "as_py", "to_list", "tolist")
_MISSING_VALUE_TYPES = ("NAType", "NaTType")
_ITERATOR_DEPTH = 4


def json_ready(value: Any) -> Any:
    """Dates, paths and decimals become text, bytes base64, and anything else unknown its `str`.

    A table becomes a list of rows, and a row an object.
    """
    kind = type(value)
    if value is None or kind in (str, int, bool):
        return value
    if isinstance(value, enum.Enum):
        return json_ready(value.value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else _non_finite(value)
    if isinstance(value, str | UserString):
        return str.__str__(value) if isinstance(value, str) else value.data
    if isinstance(value, bytes | bytearray | memoryview):
        return to_jsonable_python(bytes(value), bytes_mode="base64")
    if isinstance(value, Mapping):
        return _object(value.items())
    if isinstance(value, BaseModel) or hasattr(kind, "__pydantic_serializer__"):
        return json_ready(_dump_model(value))
    if kind.__name__ in _MISSING_VALUE_TYPES:
        return None
    if hasattr(kind, "iloc"):
        return _pandas_rows(value)
    if (names := _column_names(value)) is not None:
        return _object(zip(names, value, strict=True))
    if isinstance(value, _COLLECTIONS):
        return [json_ready(item) for item in value]
    if hasattr(kind, "__array_interface__") and hasattr(kind, "tolist"):
        return _numpy_values(value)
    if converter := next((name for name in _CONVERTERS if hasattr(kind, name)), None):
        return json_ready(getattr(value, converter)())
    if (names := _attribute_names(kind)) is not None:
        return _object((name, getattr(value, name)) for name in names)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return to_jsonable_python(value, fallback=str)


def read_iterators(value: Any, depth: int = _ITERATOR_DEPTH) -> Any:
    """The value with its generators and cursors read into lists, as each can be read only once."""
    if isinstance(value, Iterator):
        value = list(value)
    if not depth or type(value) not in (dict, list, tuple):
        return value
    before = list(value.values()) if isinstance(value, dict) else value
    after = [read_iterators(item, depth - 1) for item in before]
    if all(old is new for old, new in zip(before, after, strict=True)):
        return value
    return dict(zip(value, after, strict=True)) if isinstance(value, dict) else type(value)(after)


def _non_finite(number: float) -> str:
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _object(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """A name that stands twice, as after a join, is numbered, so that no value is lost."""
    result: dict[str, Any] = {}
    for key, item in pairs:
        name = first = _key_text(key)
        count = 1
        while name in result:
            count += 1
            name = f"{first} ({count})"
        result[name] = json_ready(item)
    return result


def _key_text(key: Any) -> str:
    if isinstance(key, tuple):
        return ",".join(map(_key_text, key))
    ready = json_ready(key)
    return str(ready).lower() if isinstance(ready, bool) else str(ready)


def _dump_model(value: Any) -> Any:
    dump = value.__pydantic_serializer__.to_python
    try:
        return dump(value, mode="json", by_alias=True, fallback=json_ready)
    except ValueError:  # bytes that are no text, or a lone surrogate
        return dump(value, by_alias=True)


def _column_names(row: Any) -> Iterable[Any] | None:
    """Of a named tuple, or of a row from SQLAlchemy, `sqlite3` or another driver."""
    kind = type(row)
    if not hasattr(kind, "__getitem__"):
        return None
    if hasattr(kind, "_fields"):
        return list(row._fields)
    is_row = hasattr(kind, "keys") and kind.__name__ in ("Row", "Record")
    return list(row.keys()) if is_row else None


def _attribute_names(kind: Any) -> Iterable[str] | None:
    """Of an object that SQLAlchemy maps to a row, or of a dataclass."""
    if mapper := getattr(kind, "__mapper__", None):
        return list(mapper.column_attrs.keys())
    return [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else None


def _numpy_values(array: Any) -> Any:
    kind = array.dtype.kind
    if names := array.dtype.names:
        if array.ndim:
            return [_numpy_values(row) for row in array]
        return _object((name, array[name]) for name in names)
    if kind in "mM":  # `tolist` gives nanoseconds as bare numbers
        array = array.astype(str)
    elif kind == "f" and array.dtype.itemsize != 8:  # or 0.1 would become 0.10000000149
        array = array.astype(str).astype(float)
    return json_ready(array.tolist())


def _pandas_rows(table: Any) -> Any:
    """A frame's rows, or a series by label. The index is kept, unless it only counts the rows."""
    index, is_frame = table.index, table.ndim == 2
    counts_rows = index.names == [None] and index.tolist() == list(range(len(index)))
    levels = [] if counts_rows else [index.get_level_values(n) for n in range(index.nlevels)]
    columns = [column for _, column in table.items()] if is_frame else [table]
    values = [_pandas_column(column) for column in (*levels, *columns)]
    if not is_frame and counts_rows:
        return values[0]
    if not is_frame and index.nlevels == 1 and index.is_unique:
        return _object(zip(*values, strict=True))
    names = ["index" if level.name is None else level.name for level in levels]
    names += list(table.columns) if is_frame else ["value" if table.name is None else table.name]
    return [_object(zip(names, row, strict=True)) for row in zip(*values, strict=True)]


def _pandas_column(column: Any) -> list[Any]:
    values = json_ready(column.to_numpy() if column.dtype.kind == "f" else column.tolist())
    return [None if gap else value for value, gap in zip(values, column.isna(), strict=True)]
