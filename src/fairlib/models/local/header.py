"""Reads what a GGUF file says about itself. The `gguf` package takes seconds for a vocabulary."""

from __future__ import annotations

import mmap
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairlib.core.errors import ConfigurationError

PART = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.I)
_NUMBERS = dict(zip((*range(8), 10, 11, 12), "BbHhIif?Qqd", strict=True))
_TEXT, _LIST = 8, 9
_CONTROL_TOKEN = 3


@dataclass(frozen=True)
class Header:
    architecture: str
    trained_window: int
    template: str
    # The marks that open and close turns.
    control_tokens: tuple[str, ...]
    # Of all the model's files.
    file_bytes: int
    # Of attention state. Zero where layers differ, so that it cannot be told from here.
    bytes_per_token: int


def parts_of(name: str) -> list[str]:
    """All the files of a model that may be split, from the name of any one."""
    count = int(found[2]) if (found := PART.search(name)) else 0
    return [PART.sub(f"-{n + 1:05}-of-{count:05}", name) for n in range(count)] or [name]


def read_header(path: Path) -> Header:
    try:
        size = sum(path.with_name(name).stat().st_size for name in parts_of(path.name))
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ConfigurationError(
                    f"{path} is not a GGUF file. Name a .gguf file, a folder of safetensors or a "
                    "hub repository."
                )
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _header(_Reader(data).metadata(), size)
    except OSError as error:
        raise ConfigurationError(f"Cannot read {error.filename}: {error.strerror}.") from None
    except (struct.error, KeyError, ValueError, TypeError, OverflowError, RecursionError):
        raise damaged(path, "its header cannot be read") from None


def damaged(path: Path, why: str) -> ConfigurationError:
    return ConfigurationError(
        f"{path} is damaged or cut short ({why}). Delete it and get it again."
    )


def _header(values: dict[str, Any], size: int) -> Header:
    architecture = values["general.architecture"].decode()

    def number(key: str) -> int:
        value = values.get(f"{architecture}.{key}")
        return value if isinstance(value, int) else 0

    heads = number("attention.head_count")
    width = number("attention.key_length") or number("embedding_length") // max(heads, 1)
    is_plain = not (number("attention.sliding_window") or number("ssm.state_size"))
    state = 4 * number("block_count") * number("attention.head_count_kv") * width
    tokens, kinds = (values.get(f"tokenizer.ggml.{key}", ()) for key in ("tokens", "token_type"))
    marks = (token for token, kind in zip(tokens, kinds, strict=False) if kind == _CONTROL_TOKEN)
    return Header(
        architecture,
        number("context_length"),
        values.get("tokenizer.chat_template", b"").decode(),
        tuple(mark.decode(errors="replace") for mark in marks),
        size,
        state if is_plain else 0,
    )


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._at = data, 4

    def metadata(self) -> dict[str, Any]:
        _version, _tensors, count = self._numbers("IQQ")
        return {self._texts(1)[0].decode(): self._value(*self._numbers("I")) for _ in range(count)}

    def _numbers(self, form: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{form}", self._data, self._at)
        self._at += struct.calcsize(f"<{form}")
        return values

    def _texts(self, count: int) -> list[bytes]:
        data, at, length_at, texts = self._data, self._at, struct.Struct("<Q").unpack_from, []
        for _ in range(count):
            start, at = at + 8, at + 8 + length_at(data, at)[0]
            if at - start > 2**24:
                raise ValueError("no text is that long")
            texts.append(data[start:at])
        self._at = at
        return texts

    def _value(self, kind: int) -> Any:
        is_list = kind == _LIST
        kind, count = self._numbers("IQ") if is_list else (kind, 1)
        if count > 2**24:
            raise ValueError("no list is that long")
        items = self._texts(count) if kind == _TEXT else self._numbers(f"{count}{_NUMBERS[kind]}")
        return items if is_list else items[0]
