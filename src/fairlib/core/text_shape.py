"""Measures a question by its punctuation and length, which mean the same in any language."""

from __future__ import annotations

import re
import unicodedata

QUESTION_MARKS = ("?", "？", "؟")
# An ASCII mark ends nothing inside a number or a name, so a space must follow it.
_AFTER_SENTENCE = re.compile(r"(?<=[.?!])\s|(?<=[。？！؟।॥።\n])")
_CLAUSE_BREAK = re.compile(r"[,;]\s|[，；、،؛]")
# A Chinese, Japanese or Korean character says about as much as this many letters.
_LETTERS_PER_WIDE = 3


def size_of(text: str) -> int:
    """Its length, in letters of an alphabet."""
    text = unicodedata.normalize("NFC", text.strip())
    return sum(_LETTERS_PER_WIDE if unicodedata.east_asian_width(c) == "W" else 1 for c in text)


def sentences_of(text: str) -> list[str]:
    return [part.strip() for part in _AFTER_SENTENCE.split(text) if any(map(str.isalnum, part))]


def clauses_of(sentence: str) -> list[str]:
    return _CLAUSE_BREAK.split(sentence)
