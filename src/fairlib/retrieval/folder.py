"""Searches one folder or a whole index, and each user's own uploads."""

from __future__ import annotations

import copy
import re
import warnings
from pathlib import Path

from fairlib.core.config import Config
from fairlib.core.errors import InputError
from fairlib.core.files import folder_name
from fairlib.core.interfaces.memory import AbstractRetriever, Filter
from fairlib.core.sync import call_off_loop
from fairlib.core.types import Document
from fairlib.retrieval.ingesting import IngestReport, OnProgress, under
from fairlib.retrieval.knowledge import KnowledgeBase

_LONGEST_NAME = 60


class FolderRetriever(AbstractRetriever):
    """Without a `path`, it searches all that the index holds, less other users' uploads."""

    def __init__(self, path: str | Path | None, config: Config, index: Path | None = None) -> None:
        self.path = None if path is None else Path(path).expanduser().resolve()
        self.knowledge = KnowledgeBase(index, config=config)
        self._uploads = self.knowledge.folder.resolve() / "uploads"
        self._own = self._uploads / folder_name(None)

    def for_user(self, user: str | None) -> FolderRetriever:
        theirs = copy.copy(self)
        theirs._own = self._uploads / folder_name(user)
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

    async def aupdate(self) -> None:
        await call_off_loop(self.update)

    def upload(self, given_name: str, data: bytes) -> str:
        """Gives the name that it is kept under. One of that name is replaced."""
        name = re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", given_name)[-1])[
            -_LONGEST_NAME:
        ].strip(". ")
        try:
            if not (name and self.knowledge.processor.parts(Path(name), data)):
                raise InputError("it has no name, or no text.")
            self._own.mkdir(0o700, parents=True, exist_ok=True)
            (self._own / name).write_bytes(data)
            for reason in self.knowledge.ingest(self._own / name).skipped.values():
                raise InputError(reason)
        except (InputError, OSError) as error:
            raise InputError(
                f"Cannot take {name or 'the file'}: {getattr(error, 'strerror', error)}"
            ) from None
        return name

    def _may_see(self, source: str) -> bool:
        if under(self._uploads, source):
            return under(self._own, source)
        return self.path is None or under(self.path, source)

    def retrieve(
        self, query: str, top_k: int = 5, *, metadata_filter: Filter | None = None
    ) -> list[Document]:
        # A filter reads every passage's metadata, so it is the second resort.
        found = self.knowledge.retrieve(query, top_k, metadata_filter=metadata_filter)
        if all(self._may_see(str(document.metadata.get("source"))) for document in found):
            return found
        ours = {
            **(metadata_filter or {}),
            "source": list(filter(self._may_see, self.knowledge.files())),
        }
        return self.knowledge.retrieve(query, top_k, metadata_filter=ours)
