"""The seam by which agents leave messages for each other."""

from __future__ import annotations

from abc import ABC, abstractmethod

from fairlib.core.message import Message


class AbstractCommunicator(ABC):
    @abstractmethod
    def send_message(self, recipient_agent_id: str, message: Message) -> None: ...

    @abstractmethod
    def receive_message(self, agent_id: str) -> Message | None:
        """The oldest that waits. It does not block."""

    async def asend_message(self, recipient_agent_id: str, message: Message) -> None:
        self.send_message(recipient_agent_id, message)

    async def areceive_message(self, agent_id: str) -> Message | None:
        return self.receive_message(agent_id)
