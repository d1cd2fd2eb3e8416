"""The one thread that loads and runs a model, so that the event loop stays live."""

from __future__ import annotations

import atexit
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from fairlib.core.errors import DegradedResponse, FairlibError, describe
from fairlib.models.hf.weights import Weights

if TYPE_CHECKING:
    from fairlib.models.hf.generator import Generator

T = TypeVar("T")
MAX_WAITING = 256
_EXIT_WAIT_SECONDS = 10


Job = tuple[Callable[["Generator"], Any], Future[Any]]


class Worker:
    """The thread ends, and the weights are freed, when nothing refers to its worker."""

    def __init__(self, weights: Weights) -> None:
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        thread = threading.Thread(target=_serve, args=(weights, self._jobs), daemon=True)
        thread.start()
        _threads.add(thread)
        weakref.finalize(self, self._jobs.put, None)

    def submit(self, work: Callable[[Generator], T]) -> Future[T]:
        if self._jobs.qsize() >= MAX_WAITING:
            raise DegradedResponse.for_kind(
                DegradedResponse.Kind.RATE_LIMIT,
                f"{MAX_WAITING} requests already wait for the model: send fewer at once.",
                provider="hf",
            )
        future: Future[T] = Future()
        self._jobs.put((work, future))
        return future


def _serve(weights: Weights, jobs: queue.SimpleQueue[Job | None]) -> None:
    generator = None
    while job := jobs.get():
        work, future = job
        if future.set_running_or_notify_cancel():
            try:
                if generator is None:
                    from fairlib.models.hf.generator import Generator

                    generator = Generator(weights)
                future.set_result(work(generator))
            except FairlibError as error:
                future.set_exception(error)
            except Exception as error:
                cause = describe(error).splitlines()[0]
                failure = DegradedResponse(f"{weights.name} failed: {cause}", provider="hf")
                failure.__cause__ = error
                future.set_exception(failure)
        del job, work, future  # they may hold the last reference to the worker


_workers: weakref.WeakValueDictionary[Weights, Worker] = weakref.WeakValueDictionary()
_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_lock = threading.Lock()


def worker_for(weights: Weights) -> Worker:
    with _lock:
        worker = _workers.get(weights)
        if worker is None:
            worker = _workers[weights] = Worker(weights)
        return worker


@atexit.register
def _let_threads_end() -> None:
    """A thread that is still inside torch when Python exits aborts the process."""
    for worker in list(_workers.values()):
        worker._jobs.put(None)
    for thread in list(_threads):
        thread.join(_EXIT_WAIT_SECONDS)
