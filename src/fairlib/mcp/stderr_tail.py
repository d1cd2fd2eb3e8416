"""Keeps the end of what a started server writes to stderr, to explain why it failed."""

from __future__ import annotations

import asyncio
import os
import re
import threading
from collections.abc import Callable

_BYTES_KEPT, _CHARS_SHOWN = 32_768, 1_000
_SECONDS_TO_DRAIN = 0.5
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class StderrTail:
    """A pipe that is always read. Give `writer` to the server, and then close it.

    A server must not get our own stderr: it could draw on the terminal, and Node resets the
    terminal's modes when it exits.
    """

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self.writer = os.fdopen(writing, "w")
        self._kept = b""
        self._reader = threading.Thread(
            target=self._read, args=(reading,), name="fairlib-mcp-stderr", daemon=True
        )
        self._reader.start()

    def _read(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb", buffering=0) as pipe:
            while chunk := pipe.read(2 * _BYTES_KEPT):
                self._kept = (self._kept + chunk)[-_BYTES_KEPT:]

    async def drain(self) -> None:
        """Wait for the last words of a server that has ended. A child of it may hold the pipe."""
        await asyncio.to_thread(self._reader.join, _SECONDS_TO_DRAIN)

    def text(self, masked: Callable[[str], str]) -> str:
        """The last lines, without secrets and control characters."""
        text = _COLOURS.sub("", (kept := self._kept).decode(errors="replace"))
        if len(kept) == _BYTES_KEPT:  # a secret that is cut in two would not be recognized
            text = re.sub(r"^\S*", "", text)
        printable = "".join(c for c in text if c.isprintable() or c in "\n\t")
        lines = filter(None, map(str.rstrip, masked(printable).split("\n")))
        return "\n".join(lines)[-_CHARS_SHOWN:]
