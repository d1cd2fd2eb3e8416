"""The memory seam: what a `SimpleAgent` shows its planner."""

from __future__ import annotations

from abc import ABC, abstractmethod

from fairlib.core.message import Message


class AbstractMemory(ABC):
    @abstractmethod
    def add_message(self, message: Message) -> None: ...

    @abstractmethod
    def get_history(self) -> list[Message]: ...

    @abstractmethod
    def clear(self) -> None: ...

    async def aadd_message(self, message: Message) -> None:
        self.add_message(message)

    async def aget_history(self) -> list[Message]:
        return self.get_history()
