"""Searches one folder or a whole index, and each user's own uploads."""

from __future__ import annotations

import copy
import warnings
from pathlib import Path

from fairlib.core.config import Config
from fairlib.core.interfaces.memory import AbstractRetriever, Filter
from fairlib.core.types import Document
from fairlib.retrieval.ingesting import IngestReport, OnProgress, under
from fairlib.retrieval.knowledge import KnowledgeBase
from fairlib.retrieval.postgres.uploads import uploads_in
from fairlib.retrieval.stores.base import choices_in
from fairlib.retrieval.support import overlap


class FolderRetriever(AbstractRetriever):
    """Without a `path`, it searches all that the index holds."""

    def __init__(self, path: str | Path | None, config: Config, index: str | None = None) -> None:
        self.path = None if path is None else Path(path).expanduser().resolve()
        self.knowledge = KnowledgeBase(index, config=config)
        self.uploads = uploads_in(self.knowledge)
        self._user: str | None = None

    def for_user(self, user: str | None) -> FolderRetriever:
        theirs = copy.copy(self)
        theirs._user = user
        return theirs

    def update(self, on_progress: OnProgress | None = None) -> IngestReport:
        """Warns of each file that was left out."""
        report = (
            self.knowledge.ingest(self.path, on_progress=on_progress)
            if self.path
            else IngestReport()
        )
        for name, reason in report.skipped.items():
            warnings.warn(f"{name} was left out: {reason}", stacklevel=2)
        return report

    def retrieve(
        self, query: str, top_k: int = 5, *, metadata_filter: Filter | None = None
    ) -> list[Document]:
        own = self.uploads.search(self._user, query, top_k, metadata_filter)
        shared = self._shared(query, top_k, metadata_filter)
        if not own:
            return shared
        # The scores of two indexes do not compare, so they take turns, the likelier one first.
        places = sorted(
            [*enumerate(own), *enumerate(shared)],
            key=lambda place: (place[0], -overlap(query, place[1].page_content)),
        )
        return [document for _, document in places[:top_k]]

    def _shared(self, query: str, top_k: int, metadata_filter: Filter | None) -> list[Document]:
        # A filter reads every passage's metadata, so it is the second resort.
        found = self.knowledge.retrieve(query, top_k, metadata_filter=metadata_filter)
        root = self.path
        if root is None or all(under(root, str(d.metadata.get("source"))) for d in found):
            return found
        choices = choices_in(metadata_filter)
        asked = choices["source"] if "source" in choices else self.knowledge.files()
        ours = {**choices, "source": [source for source in asked if under(root, str(source))]}
        return self.knowledge.retrieve(query, top_k, metadata_filter=ours)
