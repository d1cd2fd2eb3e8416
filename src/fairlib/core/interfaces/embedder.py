"""The embedder seam: texts in, vectors out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from fairlib.core.sync import call_off_loop


class AbstractEmbedder(ABC):
    """Set `model_name`, so that an index can tell when it is opened with another model."""

    @abstractmethod
    def embed_documents(self, texts: Sequence[str]) -> list[list[float]]: ...

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    def fits(self, text: str) -> bool:
        """Whether the model reads all of this text."""
        return True

    async def aembed_documents(self, texts: Sequence[str]) -> list[list[float]]:
        return list(await call_off_loop(self.embed_documents, texts))

    async def aembed_query(self, text: str) -> list[float]:
        return list(await call_off_loop(self.embed_query, text))
