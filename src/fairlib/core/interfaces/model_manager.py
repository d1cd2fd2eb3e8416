"""Where a program gets a model by its role."""

from __future__ import annotations

from abc import ABC, abstractmethod

from fairlib.core.interfaces.llm import AbstractChatModel


class AbstractModelManager(ABC):
    @abstractmethod
    def get_model(self, model_id: str | None = None) -> AbstractChatModel:
        """The model of this alias, or the default one."""

    @abstractmethod
    def list_models(self) -> list[str]:
        """The aliases."""
