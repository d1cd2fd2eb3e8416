"""The bridge between blocking callers and the async core."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
# A run that is cancelled with this message records no end, so it resumes as after a crash.
SUSPEND = "suspend"


class BackgroundLoop:
    """An event loop on a thread of its own, started on first use, and afresh after a fork."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        with self._starting:
            if self.loop is None:
                self.loop = asyncio.new_event_loop()
                threading.Thread(target=self.loop.run_forever, name=self._name, daemon=True).start()
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    async def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.submit(coroutine))


_shared = BackgroundLoop("fairlib-loop")
_on_shared_loop = contextvars.ContextVar("on_shared_loop", default=False)


def _shared_loop_is_blocked() -> bool:
    """True when the caller is code of the shared loop itself, which would wait for itself."""
    if _on_shared_loop.get():
        return True
    try:
        return asyncio.get_running_loop() is _shared.loop
    except RuntimeError:
        return False


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end from any thread, inside a running loop too. Ctrl-C cancels it."""
    if _shared_loop_is_blocked():

        def on_own_loop() -> T:
            _on_shared_loop.set(True)
            return asyncio.run(coroutine)

        return start_thread(on_own_loop).result()
    began, ended = threading.Event(), threading.Event()

    async def tracked() -> T:
        began.set()
        try:
            return await coroutine
        finally:
            ended.set()

    future = _shared.submit(tracked())
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        if began.is_set():
            ended.wait()  # the run records what was interrupted; a second Ctrl-C skips the wait
        raise


def iter_sync(items: AsyncIterator[T]) -> Iterator[T]:
    """Read an async iterator from blocking code."""

    async def rest() -> list[T]:
        return [item async for item in items]

    async def step() -> list[T]:
        async for item in items:
            return [item]
        return []

    if _shared_loop_is_blocked():
        yield from run_sync(rest())  # a borrowed loop lasts for one call only
        return
    try:
        while batch := run_sync(step()):
            yield batch[0]
    finally:
        _shared.submit(close_iterator(items))


async def close_iterator(items: AsyncIterator[Any]) -> None:
    if aclose := getattr(items, "aclose", None):
        await aclose()


def start_thread(function: Callable[[], T]) -> Future[T]:
    """Run blocking code with the caller's context, on a thread that cannot delay exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def work() -> None:
        try:
            future.set_result(context.run(function))
        except StopIteration as error:  # asyncio futures refuse to carry it
            future.set_exception(RuntimeError(f"raised {error!r}"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


async def maybe_await(value: T | Awaitable[T]) -> T:
    """The value of a call that may have been sync or async."""
    return await value if inspect.isawaitable(value) else value


async def call_off_loop(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a user's function, on a thread if it is not async, since it may block."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    return await maybe_await(await asyncio.wrap_future(start_thread(lambda: function(*arguments))))


def suspends(error: BaseException | None) -> bool:
    return isinstance(error, asyncio.CancelledError) and error.args[:1] == (SUSPEND,)


async def cancel_and_wait(*tasks: asyncio.Future[Any], like: BaseException | None = None) -> None:
    """Stop tasks and let them clean up. If `like` suspends its run, theirs are suspended too."""
    for task in tasks:
        task.cancel(SUSPEND if suspends(like) else None)
    with contextlib.suppress(Exception):
        await asyncio.gather(*tasks, return_exceptions=True)
