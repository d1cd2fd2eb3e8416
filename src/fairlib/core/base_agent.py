"""The least that an agent with a conversation of its own can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from fairlib.core.message import Message
from fairlib.core.sync import run_sync


class BaseAgent(ABC):
    @abstractmethod
    async def arun(self, user_input: str | Message) -> str:
        """Answer one input."""

    def run(self, user_input: str | Message, **options: Any) -> str:
        return run_sync(self.arun(user_input, **options))
