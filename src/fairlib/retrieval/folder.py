"""Searches one file or folder, in an index that may hold others too."""

from __future__ import annotations

import warnings
from pathlib import Path

from fairlib.core.config import Config
from fairlib.core.interfaces.memory import AbstractRetriever, Filter
from fairlib.core.sync import call_off_loop
from fairlib.core.types import Document
from fairlib.retrieval.ingesting import IngestReport, OnProgress, under
from fairlib.retrieval.knowledge import KnowledgeBase


class FolderRetriever(AbstractRetriever):
    def __init__(self, path: str | Path | None, config: Config, index: Path | None = None) -> None:
        self.path = Path(path or config.rag_system.paths.files_directory).expanduser().resolve()
        self.knowledge = KnowledgeBase(index, config=config)
        self._files: list[str] = []

    def update(self, on_progress: OnProgress | None = None) -> IngestReport:
        """Warns of each file that was left out."""
        report = self.knowledge.ingest(self.path, on_progress=on_progress)
        for name, reason in report.skipped.items():
            warnings.warn(f"{name} was left out: {reason}", stacklevel=2)
        self._files = [name for name in self.knowledge.files() if under(self.path, name)]
        return report

    async def aupdate(self) -> None:
        await call_off_loop(self.update)

    def retrieve(
        self, query: str, top_k: int = 5, *, metadata_filter: Filter | None = None
    ) -> list[Document]:
        # A filter reads every passage's metadata, so it is the second resort.
        found = self.knowledge.retrieve(query, top_k, metadata_filter=metadata_filter)
        if all(under(self.path, str(document.metadata.get("source"))) for document in found):
            return found
        ours = {**(metadata_filter or {}), "source": self._files}
        return self.knowledge.retrieve(query, top_k, metadata_filter=ours)
