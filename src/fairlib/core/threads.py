"""Carries context variables into the threads and pools that a tool uses.

Python starts a thread with none, and offers no hook for that, so two of its methods are wrapped.
"""

from __future__ import annotations

import contextvars
import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


@functools.cache
def carry_context_into_threads(when: Callable[[], object]) -> None:
    """From now on, work that is handed to a thread while `when()` holds keeps its context."""
    plain_start = threading.Thread.start
    plain_submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(plain_start)
    def start(thread: threading.Thread) -> None:
        if when():
            vars(thread)["run"] = functools.partial(contextvars.copy_context().run, thread.run)
        plain_start(thread)

    @functools.wraps(plain_submit)
    def submit(pool: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # A context cannot be sent to another interpreter.
        if not when() or type(pool).__module__ == "concurrent.futures.interpreter":
            return plain_submit(pool, function, *arguments, **keywords)
        work = functools.partial(contextvars.copy_context().run, function, *arguments, **keywords)
        # A worker that starts now will serve others too, so it gets no context of its own.
        return contextvars.Context().run(plain_submit, pool, work)

    threading.Thread.start = start  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]
