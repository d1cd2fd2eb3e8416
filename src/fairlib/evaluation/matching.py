"""Whether an answer holds an expected text, and whether an argument is the expected one."""

from __future__ import annotations

import contextlib
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import regex
import yaml

from fairlib.core.schema import Schema
from fairlib.evaluation.cases import as_typed

# Scripts that put no space between words give no boundary to go by.
_IN_WORD = regex.compile(r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]")
_GROUPED = regex.compile(
    r"""(?<!\d[.,:/]?) [1-9]\d{0,2}
        (?: (?:,\d{3})+ | (?:,\d\d)+,\d{3} | (?:['’]\d{3})+ | (?:\ \d{3})+ ) (?!,?\d)""",
    regex.X,
)
_DECIMAL = regex.compile(r"(?<!\d[.,:/]?)(\d+)\.(\d+)(?![.,:/]?\d)")
# Digits that belong together: a sign, and a fraction, time, date, version, range or power.
_NUMBER = regex.compile(
    r"""(?:(?<![\w)%])-)? \d+
        (?: (?: [.,:_^~'’٫٬〜～] | \ ?[-/⁄]\ ?\p{Sc}? | [\^e][-+] | \ (?=\d+[/⁄]\d) ) \d+
            | \ ?\p{No} )*""",
    regex.X,
)
_LIST = regex.compile(r"(?<![\d.,])\d+(?:,\d+){2,}")


def contains(answer: str, expected: str) -> bool:
    """As whole words and whole numbers, whatever the case and spacing.

    1,200.00 holds 1200. 3/4, 3.5, -3, 3:30 and 3-5 do not hold 3, and 3.1 is not 3.10.
    """
    text, wanted = _plain(answer), _plain(expected)
    inside = {
        at for found in _NUMBER.finditer(text) for at in range(found.start() + 1, found.end())
    }
    text, wanted = text.replace("\n", " "), wanted.replace("\n", " ")

    def is_edge(at: int) -> bool:
        pair = text[at - 1 : at + 1] if 0 < at < len(text) else " "
        in_word = all(map(_IN_WORD.match, pair))
        return not (at in inside or in_word or pair.isnumeric())  # 三 is no part of 三十

    places = regex.finditer(regex.escape(wanted), text, overlapped=True)
    return any(is_edge(place.start()) and is_edge(place.end()) for place in places)


def _plain(text: str) -> str:
    """One spelling for each number. Line breaks stay, since no number goes across one."""
    lines = unicodedata.normalize("NFC", text).casefold().splitlines()
    text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
    text = regex.sub(r"[−‐‑‒–－]|(?<=\d)—(?=\d)", "-", text)
    text = regex.sub(r"(?<![\w)%])-(\p{Sc})(?=\d)", r"\1-", text)
    text = regex.sub(r"(?<![\w.)\]])\.(?=\d)", "0.", text)
    text = _GROUPED.sub(lambda number: regex.sub(r"\D", "", number[0]), text)
    text = _LIST.sub(lambda numbers: numbers[0].replace(",", ", "), text)
    return _DECIMAL.sub(_without_last_zeros, text)


def _without_last_zeros(number: regex.Match[str]) -> str:
    """Only of a whole number, money or a percentage: any other may be a version."""
    text, (start, end), fraction = number.string, number.span(), number[2].rstrip("0")
    if not fraction:
        return number[0] if number[2] == "000" else number[1]  # 1.000 may be a thousand
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    is_amount = regex.search(r"\p{Sc}[- ]?$", before) or regex.match(r" ?[\p{Sc}%]", after)
    return f"{number[1]}.{fraction}" if is_amount else number[0]


def same_value(expected: Any, given: Any, schema: Schema, root: Schema | None = None) -> bool:
    """Scalars compare as the type that the tool declares, or else as the one that was given."""
    root = schema if root is None else root
    choices = list(_choices(schema, root))
    if isinstance(expected, list) and isinstance(given, list):
        items = {"anyOf": [choice.get("items") for choice in choices]}
        pairs = zip(expected, given, strict=False)
        return len(expected) == len(given) and all(same_value(*p, items, root) for p in pairs)
    if isinstance(expected, dict) and isinstance(given, dict):
        wanted = {str(as_typed(name)): value for name, value in expected.items()}
        return wanted.keys() == given.keys() and all(
            same_value(value, given[name], _field(choices, name), root)
            for name, value in wanted.items()
        )
    if isinstance(expected, list | dict) or isinstance(given, list | dict):
        return False
    if expected is None or given is None:
        return expected is given
    one, other = (str(as_typed(value)).strip().casefold() for value in (expected, given))
    kind = _kind(given, choices)
    if kind == "boolean":
        truths = yaml.SafeLoader.bool_values
        return truths.get(one, one) == truths.get(other, other)
    if kind == "number":
        with contextlib.suppress(ArithmeticError):
            return Decimal(one) == Decimal(other)
    return unicodedata.normalize("NFC", one) == unicodedata.normalize("NFC", other)


def _choices(schema: Any, root: Schema, depth: int = 8) -> Iterator[Schema]:
    if isinstance(schema, dict) and depth:
        yield schema
        target = root.get("$defs", {}).get(str(schema.get("$ref")).rpartition("/")[2])
        for inner in (target, *schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from _choices(inner, root, depth - 1)


def _field(choices: list[Schema], name: str) -> Schema:
    found = (c.get("properties", {}).get(name, c.get("additionalProperties")) for c in choices)
    return {"anyOf": list(found)}


def _kind(given: Any, choices: list[Schema]) -> str:
    declared = set[str]()
    for choice in choices:
        named = "number" if choice.get("format") == "decimal" else choice.get("type", [])
        declared.update([named] if isinstance(named, str) else named)
    declared = {"number" if name == "integer" else name for name in declared} - {"null"}
    if len(declared) == 1:
        return declared.pop()
    return (
        "boolean" if isinstance(given, bool) else "string" if isinstance(given, str) else "number"
    )
