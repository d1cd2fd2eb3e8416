"""Reads a typed answer while it is being written."""

from __future__ import annotations

import re
from typing import Any

from pydantic_core import from_json

from fairlib.core.schema import Schema
from fairlib.security.masking import Masker

# It reads again once the text has grown by this share, so that all its readings sum to linear time.
_GROWTH = 1 / 32
_OPENINGS = {"object": r"\{", "array": r"\["}


class PartialOutput:
    """Follows one streamed reply. A fence or prose may stand before the value."""

    def __init__(self, schema: Schema, masker: Masker) -> None:
        self._opening = re.compile(_OPENINGS.get(str(schema.get("type")), r"[{\[]"))
        self._masker = masker
        self._pieces: list[str] = []
        self._length = self._read_at = 0
        self._shown: Any = None

    def feed(self, text: str, *, last: bool = False) -> Any:
        """The value so far, or None if there is nothing new to show."""
        if not self._pieces:
            if not (start := self._opening.search(text)):
                return None
            text = text[start.start() :]
        self._pieces.append(text)
        self._length += len(text)
        if not last and self._length - self._read_at < self._read_at * _GROWTH:
            return None
        self._pieces, self._read_at = ["".join(self._pieces)], self._length
        whole = self._pieces[0].rstrip("0123456789.+-")  # 12 may be the start of 1200
        if self._masker.may_end_in_key(whole):  # a part of a key could not be masked in the store
            return None
        try:
            value = from_json(whole, allow_partial="trailing-strings", allow_inf_nan=False)
        except (ValueError, TypeError):
            return None
        if not value or value == self._shown:
            return None
        self._shown = value
        return value
