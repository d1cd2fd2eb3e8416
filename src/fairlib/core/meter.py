"""Ties each model request to the run it is made in, whoever makes it: planner, tool or module."""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

from fairlib.core.config import Config, current_settings
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.interfaces.llm import AbstractChatModel
from fairlib.core.message import Usage
from fairlib.core.records import Spent

_current: contextvars.ContextVar[Meter | None] = contextvars.ContextVar("meter", default=None)


@dataclass(eq=False)
class Account:
    """One session's dollars: those spent, and those held for requests in progress."""

    spent: float = 0
    held: float = 0


class Hold(Protocol):
    """Money set aside for one request."""

    # The longest reply that is paid for, if that is shorter than the request asks.
    max_tokens: int | None

    def settle(self, usage: Usage | None) -> None:
        """Charge for `usage`, or for nothing."""


class SpendingLimit(Protocol):
    async def hold(
        self,
        account: Account,
        model: AbstractChatModel,
        prompt_tokens: int,
        max_tokens: int | None,
        options: Mapping[str, Any] | None = None,
    ) -> Hold:
        """Raises `BudgetExceededError` if the request may not be made."""

    def stated_cost(self, model: AbstractChatModel, usage: Usage) -> float | None:
        """The cost by the limit's own rates, if it has any for this model."""


def _unheard(event_type: type, /, **fields: Any) -> None:
    pass


class Meter:
    """One run's requests. Those of a run inside it count here too, and obey its limits."""

    def __init__(
        self,
        emit: Callable[..., None] = _unheard,
        bus: AgentEventBus | None = None,
        config: Config | None = None,
        limits: Mapping[SpendingLimit, Account] | None = None,
        above: Meter | None = None,
    ) -> None:
        self.emit = emit
        self.bus = bus
        self.config = config
        self.limits: dict[SpendingLimit, Account] = {
            **(limits or {}),
            **(above.limits if above else {}),
        }
        self.requests = 0
        # What a model wrapper remembers for the length of the run, by wrapper.
        self.notes: dict[object, Any] = {}
        self._above = above
        self._unrecorded: Spent | None = None
        self._adding = threading.Lock()

    @staticmethod
    def current() -> Meter | None:
        return _current.get()

    @contextlib.contextmanager
    def running(self) -> Iterator[Self]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)

    def add(self, usage: Usage) -> None:
        with self._adding:
            self._unrecorded = (self._unrecorded or Spent()) + Spent(usage, usage.cost or 0)
            self.requests += 1
        if self._above:
            self._above.add(usage)

    def take(self) -> Spent | None:
        """What was used since the last call."""
        with self._adding:
            spent, self._unrecorded = self._unrecorded, None
        return spent


def config_in_force() -> Config:
    """The settings of the run that this is called in, or else the process's."""
    meter = _current.get()
    return meter.config if meter and meter.config else current_settings()
