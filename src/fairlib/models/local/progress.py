"""Tells the user how far a download or conversion has come."""

from __future__ import annotations

import sys

from fairlib.models.local.machine import size_text

_WORTH_SHOWING = 10**6


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Progress:
    """One line that is rewritten in a terminal, and a line for each tenth elsewhere."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total = label, max(total, 1)
        self._in_place = sys.stderr.isatty()
        self._shown = -1

    def show(self, done: int) -> None:
        percent = 100 * done // self._total
        step = percent if self._in_place else percent // 10
        if step != self._shown and self._total >= _WORTH_SHOWING:
            self._shown = step
            end = "\r" if self._in_place and percent < 100 else "\n"
            line = f"{self._label}: {percent}% of {size_text(self._total)}"
            print(line, end=end, file=sys.stderr, flush=True)
