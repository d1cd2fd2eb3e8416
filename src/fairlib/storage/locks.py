"""Lets the writers of one session in this process take turns, in the order they came."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Hashable
from concurrent.futures import Future


class FairLocks:
    def __init__(self) -> None:
        # Thread futures, because writers may come from different event loops.
        self._waiting: dict[Hashable, deque[Future[None]]] = {}
        self._lock = threading.Lock()

    async def take(self, key: Hashable) -> None:
        with self._lock:
            if key not in self._waiting:
                self._waiting[key] = deque()
                return
            turn: Future[None] = Future()
            self._waiting[key].append(turn)
        try:
            await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            if not turn.cancel():  # the turn came just as the wait was cancelled
                self.give_up(key)
            raise

    def give_up(self, key: Hashable) -> None:
        with self._lock:
            while self._waiting[key]:
                turn = self._waiting[key].popleft()
                if turn.set_running_or_notify_cancel():
                    turn.set_result(None)
                    return
            del self._waiting[key]
