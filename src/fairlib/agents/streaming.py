"""A run's events, as an async iterator."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import AgentEvent
from fairlib.core.sync import cancel_and_wait

# A run never waits for its reader. One that falls this far behind loses the oldest events.
MAX_UNREAD = 100_000


async def events_of(
    start: Callable[[AgentEventBus], Coroutine[Any, Any, Any]],
) -> AsyncIterator[AgentEvent]:
    unread: deque[AgentEvent] = deque(maxlen=MAX_UNREAD)
    news = asyncio.Event()
    loop, thread = asyncio.get_running_loop(), threading.get_ident()

    def receive(event: AgentEvent) -> None:
        unread.append(event)
        if threading.get_ident() == thread:
            news.set()
        else:
            loop.call_soon_threadsafe(news.set)

    listener = AgentEventBus()
    listener.subscribe(AgentEvent, receive)
    run = asyncio.create_task(start(listener))
    run.add_done_callback(lambda _: news.set())
    try:
        while unread or not run.done():
            if unread:
                yield unread.popleft()
            else:
                news.clear()
                await news.wait()
        run.result()
    finally:
        await cancel_and_wait(run)
