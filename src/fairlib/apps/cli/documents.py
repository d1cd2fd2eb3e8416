"""Documents on the command line: `fair ingest`, `fair search`, `--docs`, and what was cited."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairlib.apps.terminal import note, progress_bar, say
from fairlib.apps.view import doubts, short_path, shown_place, source_lines
from fairlib.core.config import Config, current_settings
from fairlib.core.errors import InputError
from fairlib.core.grounding import CitationReport
from fairlib.core.message import Source
from fairlib.retrieval.folder import FolderRetriever
from fairlib.retrieval.ingesting import OnProgress
from fairlib.retrieval.knowledge import KnowledgeBase

_SHOWN_CHARS = 400


@contextlib.contextmanager
def _reading() -> Iterator[OnProgress]:
    with progress_bar("Reading") as advance:
        yield lambda done, total, path: advance(done, total, path.name)


def ingest(paths: list[Path], index: Path | None, remove: bool) -> bool:
    """Whether anything could be read, or there was nothing to read."""
    for path in paths if not (remove or _exists(index)) else ():
        _require(path)
    knowledge, worked = KnowledgeBase(index), True
    for path in paths:
        if remove:
            say(f"{path}: {len(knowledge.remove(path))} removed")
            continue
        with _reading() as on_progress:
            report = knowledge.ingest(path, on_progress=on_progress)
        for name, reason in report.skipped.items():
            note(f"Left out {short_path(name)}: {reason}")
        say(f"{path}: {report}")
        worked &= bool(report.added or report.updated or report.unchanged or not report.skipped)
    return worked


def _require(path: Path) -> None:
    if not path.expanduser().exists():
        raise InputError(f"{path} does not exist: check the path.")


def _exists(index: Path | None) -> bool:
    folder = Path(index or current_settings().rag_system.paths.vector_store_dir).expanduser()
    return (folder / "knowledge.db").exists()


def search(words: str, index: Path | None, top_k: int | None, as_json: bool) -> None:
    if not _exists(index):
        raise InputError("There is no index here: run `fair ingest PATH` first, or give --index.")
    found = KnowledgeBase(index).retrieve(words, top_k)
    if as_json:
        print(json.dumps([{"text": d.page_content, **d.metadata} for d in found]))
        return
    for number, document in enumerate(found, 1):
        text = " ".join(document.page_content.split())
        more = "..." if len(text) > _SHOWN_CHARS else ""
        say(f"{number}. {shown_place(document.metadata)}\n   {text[:_SHOWN_CHARS]}{more}")
    if not found:
        note("Nothing matches.")


def documents_in(path: Path | None, config: Config, index: Path | None) -> FolderRetriever:
    if path is None:
        return FolderRetriever(None, config, index)
    _require(path)
    retriever = FolderRetriever(path, config, index)
    with _reading() as on_progress:
        report = retriever.update(on_progress)
    if not (report.added or report.updated or report.unchanged):
        raise InputError(f"{path} holds no file that can be read.")
    return retriever


def show_sources(report: CitationReport) -> None:
    if report.sources:
        say("\n".join(["\nSources:", *source_lines(report)]))
    else:
        note("This answer cites no passage of the documents.")
    for doubt in doubts(report):
        note(f"Warning: {doubt}")


def sources_as_json(report: CitationReport | None, pages: Sequence[Source]) -> dict[str, Any]:
    sources = [{"url": page.url, "title": page.title, "text": page.quote} for page in pages]
    if report is None:
        return {"sources": sources} if sources else {}
    sources[:0] = [{"marker": s.marker, "text": s.content, **s.metadata} for s in report.sources]
    return {"sources": sources, "citations": [asdict(check) for check in report.checks]}
