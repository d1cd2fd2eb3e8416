"""Exact comparisons of what people said, the same in every language."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(
    rf"""(?:(?<!\w)[-−])?\d+(?:[.,:/-]\d+)*  # a whole number, with its sign
        | {_UNSPACED}\p{{M}}*
        | (?:(?<=\w)')?(?:(?!{_UNSPACED})[\p{{L}}\p{{M}}\p{{No}}\p{{Nl}}])+
        | [\p{{S}}%\#]""",
    regex.X,
)
_FULL_STOP = regex.compile(r"(?:[.。।۔]|(?<!\d)[!！])$")


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("’", "'").split())


def is_repeat(first: str, second: str) -> bool:
    """Only spacing, a first capital and the full stop may differ: 5 mW is not 5 MW."""
    one, other = (_FULL_STOP.sub("", _plain(text)).rstrip() for text in (first, second))
    return one[:1].lower() == other[:1].lower() and one[1:] == other[1:]


def words(text: str) -> list[str]:
    """Every word, number and symbol, in order. A script without spaces gives each character."""
    return list(_WORD.findall(_plain(text).casefold()))


def positions(part: Sequence[str], whole: Sequence[str]) -> list[int] | None:
    """Where the words of `part` stand in `whole`, in order. None if one is missing."""
    for start in range(len(whole) - len(part) + 1):
        if whole[start : start + len(part)] == part:
            return list(range(start, start + len(part)))
    rest, found = enumerate(whole), []
    for word in part:
        if (at := next((at for at, other in rest if _stands_for(other, word)), None)) is None:
            return None
        found.append(at)
    return found


def _stands_for(written: str, word: str) -> bool:
    """A shortened word, such as the 'm of I'm, stands for one that ends the same."""
    return written == word or (written.startswith("'") and word.endswith(written[1:]))
