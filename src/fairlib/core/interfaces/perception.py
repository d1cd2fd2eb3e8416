"""Prepares raw input before an agent gets it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any


class AbstractPerception(ABC):
    @abstractmethod
    def process_input(self, raw_input: Any) -> Any: ...

    async def aprocess_input(self, raw_input: Any) -> Any:
        return self.process_input(raw_input)
