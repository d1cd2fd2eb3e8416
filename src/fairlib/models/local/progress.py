"""Tells the user how far a download or conversion has come."""

from __future__ import annotations

import sys
import time
import weakref

from fairlib.models.local.machine import size_text

_WORTH_SHOWING = 10**6
_SECONDS_UNTIL_STALE = 30  # an error may keep the frames of a failed download
_going: weakref.WeakValueDictionary[str, Progress] = weakref.WeakValueDictionary()


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Progress:
    """One line that is rewritten in a terminal, and a line for each tenth elsewhere."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total = label, max(total, 1)
        self._in_place = sys.stderr.isatty()
        self._shown = -1
        self.percent, self.moved_at = 0, time.monotonic()
        if total >= _WORTH_SHOWING:
            _going[label] = self

    def __str__(self) -> str:
        return f"{self._label}: {self.percent}% of {size_text(self._total)}"

    def show(self, done: int) -> None:
        self.percent = percent = 100 * done // self._total
        self.moved_at = time.monotonic()
        step = percent if self._in_place else percent // 10
        if step != self._shown and self._total >= _WORTH_SHOWING:
            self._shown = step
            end = "\r" if self._in_place and percent < 100 else "\n"
            print(self, end=end, file=sys.stderr, flush=True)


def in_progress() -> list[Progress]:
    """The downloads and conversions that this process is making, for an interface to show."""
    found = (reference() for reference in _going.valuerefs())
    since = time.monotonic() - _SECONDS_UNTIL_STALE
    return [each for each in found if each and each.percent < 100 and each.moved_at > since]
