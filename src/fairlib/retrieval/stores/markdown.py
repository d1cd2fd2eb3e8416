"""A folder of Markdown files that a person can read and edit, with keyword search."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from fairlib.core.errors import InputError, StoreError, as_store_error
from fairlib.core.files import text_of, write_whole
from fairlib.core.secret_files import make_folder
from fairlib.core.types import Document
from fairlib.retrieval.front_matter import split_front_matter, with_front_matter
from fairlib.retrieval.stores.base import Choices, DocumentStore, as_documents
from fairlib.retrieval.stores.in_memory import InMemoryVectorStore

FORMAT_VERSION = 1
_FORMAT_FILE = ".format.json"
# A file system's clock ticks slowly, so a file this young may change again and look the same.
_TICK_NANOSECONDS = 50_000_000


def stamp_of(status: os.stat_result) -> str | None:
    """Differs once a file has changed. None if it is too early to tell."""
    settled = abs(time.time_ns() - status.st_ctime_ns) > _TICK_NANOSECONDS
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if settled else None


class MarkdownStore(DocumentStore):
    """A store of Markdown files that you can edit, with keyword search.

    Each document is `<id>.md`, with its metadata as front matter.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._copy = InMemoryVectorStore()
        self._files: dict[str, tuple[Path, str | None]] = {}
        self._turn = threading.RLock()
        with self._explained(), contextlib.suppress(FileNotFoundError):
            found = json.loads((self.folder / _FORMAT_FILE).read_bytes())["format"]
            if found != FORMAT_VERSION:
                raise StoreError(f"{self.folder} has format {found}: upgrade fairlib.")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        with (
            self._turn,
            as_store_error(f"{self.folder} as a store", json.JSONDecodeError, KeyError),
        ):
            yield

    def _current(self) -> InMemoryVectorStore:
        with self._explained():
            entries = list(os.scandir(self.folder)) if self.folder.exists() else []
            before, self._files = self._files, {}
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.name.lower().endswith(".md") and entry.name[0] != "." and entry.is_file():
                    with contextlib.suppress(FileNotFoundError):
                        key, stamp = unquote(entry.name[:-3]), stamp_of(entry.stat())
                        if stamp and key in before and before[key][1] == stamp:
                            self._files[key] = before[key]
                        else:
                            self._read(key, Path(entry.path), stamp)
            self._copy.delete(before.keys() - self._files.keys())
        return self._copy

    def _read(self, key: str, path: Path, stamp: str | None) -> None:
        try:
            metadata, text = split_front_matter(text_of(path.read_bytes()))
            document = as_documents([Document(text.removesuffix("\n"), metadata)])
            self._copy.add_documents(document, ids=[key])
        except InputError as error:
            warnings.warn(f"{path} was left out: {error}", stacklevel=2)
            self._copy.delete([key])
        self._files[key] = (path, stamp)

    @property
    def ntotal(self) -> int:
        return self._current().ntotal

    def _path(self, key: str) -> Path:
        name = quote(key, safe=" ").replace(".", "%2E")
        return self._files[key][0] if key in self._files else self.folder / f"{name}.md"

    def _put(self, documents: Mapping[str, Document]) -> None:
        with self._explained():
            if not (self.folder / _FORMAT_FILE).exists():
                make_folder(self.folder)
                write_whole(self.folder / _FORMAT_FILE, json.dumps({"format": FORMAT_VERSION}))
            for key, document in documents.items():
                text = document.page_content.replace("\0", " ")
                write_whole(self._path(key), with_front_matter(document.metadata, text + "\n"))

    def _get(self, ids: Sequence[str] | None, choices: Choices) -> dict[str, Document]:
        return self._current().get(ids, metadata_filter=choices)

    def _delete(self, ids: Sequence[str]) -> None:
        with self._explained():
            for key in ids:
                self._path(key).unlink(missing_ok=True)

    def _ranked(self, query: str, k: int, choices: Choices) -> list[str]:
        return list(self._current().search(query, k, metadata_filter=choices))
