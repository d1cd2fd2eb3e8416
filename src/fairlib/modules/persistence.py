"""Keeps an agent's sessions in a store that outlives the process."""

from __future__ import annotations

from pathlib import Path

from fairlib.core.config import Config
from fairlib.core.errors import ConfigurationError
from fairlib.core.interfaces.module import Module, Services
from fairlib.core.interfaces.store import AbstractStore
from fairlib.storage.sql import DEFAULT_FOLDER, store_from


class PersistenceModule(Module):
    """The same as `Agent(store=...)`, for an agent that is put together from modules."""

    def __init__(self, store: str | Path | AbstractStore = DEFAULT_FOLDER) -> None:
        self.store = store_from(store)
        self._owns_store = self.store is not store

    def configure(self, config: Config, services: Services) -> None:
        if services.setdefault(AbstractStore, self.store) is not self.store:
            raise ConfigurationError("Give the agent a store or a PersistenceModule, not both.")

    async def close(self) -> None:
        if self._owns_store:
            await self.store.aclose()
