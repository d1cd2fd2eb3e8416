"""Reading JSON that a model wrote: repair slips, but never finish what broke off."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

MAX_DEPTH = 64

_OPENS_STRING = frozenset("{[,:")
_MARKS = re.compile(r"""[{}\[\]"']""")
_STRING_TAIL = {
    '"': re.compile(r'(?:[^"\\]++|\\.)*+"', re.S),
    "'": re.compile(r"(?:[^'\\]++|\\.)*+'", re.S),
}
_SLIPS = re.compile(
    r"""(?P<string>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')
        | (?P<key>\b[A-Za-z_]\w*+(?=\s*+:))
        | (?P<literal>\b(?:True|False|None)\b)
        | ,(?=\s*+[}\]])""",
    re.S | re.X,
)
_LITERALS = {"True": "true", "False": "false", "None": "null"}


def _not_a_number(word: str) -> None:
    raise ValueError(f"{word} is not a JSON value")


class WrittenNumber(float):
    """A float that remembers its digits, so that a Decimal can be made from those."""

    text: str


def _number(text: str) -> float:
    if repr(value := float(text)) == text:
        return value
    written = WrittenNumber(value)
    written.text = text
    return written


def with_all_digits(value: Any) -> Any:
    """JSON data in which a number that no float can hold is text, which Pydantic reads back."""
    if isinstance(value, WrittenNumber):
        with contextlib.suppress(ArithmeticError):
            return float(value) if Decimal(value.text) == Decimal(repr(value)) else value.text
    if isinstance(value, dict):
        return {key: with_all_digits(item) for key, item in value.items()}
    return [with_all_digits(item) for item in value] if isinstance(value, list) else value


def loads(text: str | bytes | bytearray) -> Any:
    """Strict JSON, whose numbers keep their digits."""
    return _STRICT.decode(text if isinstance(text, str) else text.decode())


def unique_keys(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dict. To keep one of two values for a key would be a guess."""
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if value != result[key]:
                raise BrokenJSON(f"{key!r} is given twice")
    return result


_STRICT = json.JSONDecoder(parse_float=_number)
_DECODER = json.JSONDecoder(
    strict=False, parse_constant=_not_a_number, parse_float=_number, object_pairs_hook=unique_keys
)


class BrokenJSON(ValueError):
    """JSON that cannot be read without guessing."""


class UnfinishedJSON(BrokenJSON):
    """JSON that stops before it closes."""


def value_end(text: str, start: int = 0) -> int:
    """Where the object or array that opens at `start` ends."""
    depth, position = 0, start
    while mark := _MARKS.search(text, position):
        symbol, previous, position = mark[0], text[position : mark.start()].rstrip(), mark.end()
        if symbol in "{[":
            depth += 1
            if depth > MAX_DEPTH:
                raise BrokenJSON(f"the JSON is nested deeper than {MAX_DEPTH} levels")
        elif symbol in "}]":
            depth -= 1
            if depth == 0:
                return position
        elif symbol == '"' or not previous or previous[-1] in _OPENS_STRING:
            tail = _STRING_TAIL[symbol].match(text, position)
            if tail is None:
                break
            position = tail.end()
    raise UnfinishedJSON("the JSON breaks off before it closes")


def read_value(text: str, start: int = 0) -> tuple[Any, int]:
    """The object or array that opens at `start`, and where it ends.

    Trailing commas, single quotes, bare keys, Python's literals and raw line breaks are mended.
    Anything whose meaning would be a guess, such as `2 * 3` or a missing value, is refused:
    repair libraries guess, and a guessed argument would run.
    """
    end = value_end(text, start)
    source = text[start:end]
    with contextlib.suppress(ValueError):
        return _DECODER.decode(source), end
    try:
        return _DECODER.decode(_SLIPS.sub(_mended, source)), end
    except ValueError as error:
        raise BrokenJSON(f"the JSON is not valid ({error})") from None


def _mended(slip: re.Match[str]) -> str:
    if slip["string"]:
        body = re.sub(r'\\u[0-9a-fA-F]{4}|\\.|"', _mended_escape, slip[0][1:-1], flags=re.S)
        return f'"{body}"'
    return f'"{slip[0]}"' if slip["key"] else _LITERALS.get(slip[0], "")


def _mended_escape(escape: re.Match[str]) -> str:
    if escape[0] == "\\'":
        return "'"
    valid = len(escape[0]) == 6 or (escape[0] != '"' and escape[0][1] in '"\\/bfnrt')
    return escape[0] if valid else "\\" + escape[0]


def read_whole(text: str) -> Any:
    """The object or array that is all of `text`."""
    text = text.strip()
    if not text.startswith(("{", "[")):
        raise BrokenJSON("it is not a JSON object")
    value, end = read_value(text)
    if end != len(text):
        raise BrokenJSON("other text follows the JSON")
    return value


def unfenced(text: str) -> str:
    """The inside of a code fence that wraps all of `text`, or else `text`."""
    text = text.strip()
    if text.startswith("```") and text.endswith("```") and len(text) > 6:
        return re.sub(r"\A(?:json\b|\w*\n)", "", text[3:-3], flags=re.I).strip()
    return text


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def join_surrogates(text: str) -> str:
    """The text with each surrogate pair as one character. A stream may cut between its halves."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def escape_surrogates(text: str) -> str:
    """Spells a lone surrogate, as in a file name that is not UTF-8, the way JSON does.

    Any provider takes that, and a model that copies it into a call gives the same name back.
    """
    return join_surrogates(text).encode(errors="backslashreplace").decode()
