"""The memory seams: what a `SimpleAgent` shows its planner, and where documents are found."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from fairlib.core.message import Message
from fairlib.core.sync import call_off_loop
from fairlib.core.types import Document

Filter = Mapping[str, Any]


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


class AbstractVectorStore(ABC):
    """A `metadata_filter` maps each key to the value it must have, or to a list of choices."""

    @abstractmethod
    def add_documents(self, documents: Sequence[Document | str]) -> Any: ...

    @abstractmethod
    def similarity_search(
        self, query: str, k: int = 5, *, metadata_filter: Filter | None = None
    ) -> list[Document]:
        """The best `k`, best first."""

    async def aadd_documents(self, documents: Sequence[Document | str]) -> Any:
        return await call_off_loop(self.add_documents, documents)

    async def asimilarity_search(
        self, query: str, k: int = 5, *, metadata_filter: Filter | None = None
    ) -> list[Document]:
        search = functools.partial(self.similarity_search, **only_if(metadata_filter))
        return list(await call_off_loop(search, query, k))


class AbstractRetriever(ABC):
    @abstractmethod
    def retrieve(
        self, query: str, top_k: int = 5, *, metadata_filter: Filter | None = None
    ) -> list[Document]:
        """The best `top_k`, best first."""

    async def aretrieve(
        self, query: str, top_k: int = 5, *, metadata_filter: Filter | None = None
    ) -> list[Document]:
        search = functools.partial(self.retrieve, **only_if(metadata_filter))
        return list(await call_off_loop(search, query, top_k))


def only_if(metadata_filter: Filter | None) -> dict[str, Any]:
    """The keyword, or none: a store or retriever of the user's own need not take filters."""
    return {"metadata_filter": metadata_filter} if metadata_filter else {}
