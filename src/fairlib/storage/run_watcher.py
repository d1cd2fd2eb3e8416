"""Wakes the readers of runs that go on elsewhere, with one look at the store for all of them."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, InvalidStateError

from fairlib.core.interfaces.runs import RunInfo, SessionKey

# For each of these run ids: whether it is going, and the number of its last stored event.
Look = Callable[[Collection[str]], Mapping[tuple[SessionKey, str], tuple[bool, int]]]
_BEAT_SECONDS = 0.025
# Under load it looks less often, and takes at most a fifth of the time.
_REST_PER_LOOK = 4


class RunWatcher:
    def __init__(self, look: Look) -> None:
        self._look = look
        self._readers: dict[Future[None], tuple[RunInfo, int]] = {}
        self._lock = threading.Lock()
        self._is_watching = False

    async def wait(self, run: RunInfo, after: int, seconds: float) -> None:
        reader: Future[None] = Future()
        with self._lock:
            self._readers[reader] = (run, after)
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="fairlib-readers", daemon=True).start()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await asyncio.wrap_future(reader)
        finally:
            with self._lock:
                del self._readers[reader]

    def _watch(self) -> None:
        took = 0.0
        while True:
            time.sleep(min(max(_BEAT_SECONDS, _REST_PER_LOOK * took), 0.5))
            with self._lock:
                readers = dict(self._readers)
                self._is_watching = bool(readers)
            if not readers:
                return
            began = time.monotonic()
            try:
                found = self._look({run.id for run, _ in readers.values()})
            except Exception:  # each reader then asks the store, and hears why
                found = {}
            took = time.monotonic() - began
            for reader, (run, after) in readers.items():
                is_going, last = found.get((run.key, run.id), (None, 0))
                if is_going != run.is_going or last > after:
                    with contextlib.suppress(InvalidStateError):  # it has left
                        reader.set_result(None)
