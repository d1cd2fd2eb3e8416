"""`fair ingest`, `fair search`, and the sources under an answer."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairlib.apps.terminal import note, progress_bar, say
from fairlib.core.config import Config, current_settings
from fairlib.core.errors import InputError
from fairlib.core.grounding import CitationCheckStatus, CitationReport, Support, place_of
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
            note(f"Left out {_short(name)}: {reason}")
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
        say(f"{number}. {_place(document.metadata)}\n   {text[:_SHOWN_CHARS]}{more}")
    if not found:
        note("Nothing matches.")


def documents_in(path: Path, config: Config, index: Path | None) -> FolderRetriever:
    _require(path)
    retriever = FolderRetriever(path, config, index)
    with _reading() as on_progress:
        report = retriever.update(on_progress)
    if not (report.added or report.updated or report.unchanged):
        raise InputError(f"{path} holds no file that can be read.")
    return retriever


def _short(name: str) -> str:
    with contextlib.suppress(ValueError):
        return str(Path(name).relative_to(Path.cwd()))
    return name


def _place(metadata: Mapping[str, Any]) -> str:
    return place_of(metadata, _short(metadata["source"]) if "source" in metadata else None)


def show_sources(report: CitationReport) -> None:
    if report.sources:
        say("\nSources:\n" + "\n".join(f"{s.marker} {_place(s.metadata)}" for s in report.sources))
    else:
        sys.stdout.flush()
        note("This answer cites no passage of the documents.")
    doubts = (
        f"{check.citation} may not bear this out: {check.support_reason}."
        if check.status is CitationCheckStatus.VERIFIED
        else f"{check.citation} is not among the sources."
        for check in report.checks
        if check.status is not CitationCheckStatus.VERIFIED or check.support is Support.UNSUPPORTED
    )
    for doubt in dict.fromkeys(doubts):
        note(f"Warning: {doubt}")


def sources_as_json(report: CitationReport) -> dict[str, Any]:
    sources = [{"marker": s.marker, "text": s.content, **s.metadata} for s in report.sources]
    return {"sources": sources, "citations": [asdict(check) for check in report.checks]}
