"""Finds what has changed under a path since it was last read."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fairlib.core.errors import InputError
from fairlib.retrieval.documents import A_SECRET, DocumentProcessor
from fairlib.retrieval.formats.media import reads_scans
from fairlib.retrieval.manifest import FileChange
from fairlib.retrieval.stores.base import id_of
from fairlib.retrieval.stores.markdown import stamp_of

OnProgress = Callable[[int, int, Path], object]
Known = Mapping[str, tuple[str | None, str]]
_READERS_VERSION = 3  # raise it when the readers change, so that every file is read again


@dataclass
class IngestReport:
    """What an ingest did with each path.

    `skipped` gives reasons. A failed file keeps its old text.
    """

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return ", ".join(f"{len(paths)} {fate}" for fate, paths in vars(self).items())


def under(root: Path | str, path: str) -> bool:
    return path == str(root) or path.startswith(str(root).rstrip(os.sep) + os.sep)


def changes_under(
    root: Path,
    known: Known,
    processor: DocumentProcessor,
    fits: Callable[[str], bool] | None,
    report: IngestReport,
    on_progress: OnProgress | None,
) -> Iterator[FileChange]:
    earlier = {path for path in known if under(root, path)}
    # A folder that is gone may only be unmounted, so it is an error. A single file is dropped.
    gone = earlier == {str(root)} and not root.exists()
    paths = [] if gone else list(processor.files_in(root, report.skipped))
    not_entered = [path for path, reason in report.skipped.items() if reason != A_SECRET]
    options = processor.options
    sizes = f"{options.max_chunk_chars} {options.chunk_overlap} {options.chunking_strategy}"
    reading = f"{sizes} {_READERS_VERSION} {reads_scans(options) and options.ocr_language}"
    for done, path in enumerate(paths):
        if on_progress:
            on_progress(done, len(paths), path)
        earlier.discard(name := str(path))
        old_stamp, old_digest = known.get(name, (None, None))
        try:
            stamp = (moment := stamp_of(os.stat(name))) and f"{moment} {reading}"  # noqa: PTH116
            if stamp and stamp == old_stamp:
                report.unchanged.append(name)
                continue
            data = processor.read_bytes(path)
            digest = f"{hashlib.sha256(data).hexdigest()} {reading}"
            parts = None if digest == old_digest else processor.parts(path, data, report.skipped)
        except (InputError, OSError) as error:
            report.skipped[name] = (
                f"{error.strerror}." if isinstance(error, OSError) else str(error)
            )
            continue
        if parts is None:
            report.unchanged.append(name)
            yield FileChange(name, stamp, digest)
        else:
            (report.updated if old_digest else report.added).append(name)
            chunks = {id_of(chunk): chunk for chunk in processor.chunks(path, parts, fits)}
            yield FileChange(name, stamp, digest, chunks)
    for name in sorted(earlier):
        if not any(under(folder, name) for folder in not_entered):
            report.removed.append(name)
            yield FileChange(name, chunks={})
    if on_progress:
        on_progress(len(paths), len(paths), root)
