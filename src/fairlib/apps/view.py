"""The wording that all interfaces use for a run, its sources and its requests."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairlib.apps.transcript import RunView, readable
from fairlib.core import events
from fairlib.core.errors import FairlibError, rebuild_error
from fairlib.core.grounding import (
    CitationCheck,
    CitationCheckStatus,
    CitationReport,
    Support,
    place_of,
)
from fairlib.core.jsontext import dumps
from fairlib.core.message import Source, Usage
from fairlib.core.types import ApprovalRequest
from fairlib.security.masking import Masker
from fairlib.workspace.plan import NOT_SHOWN


def ending_of(run: RunView, masker: Masker, *, shared: bool = False) -> tuple[str, str] | None:
    """Why a run that has stopped has no answer. If `shared`, the reader does not run the agent."""
    if run.is_answered or run.pending:
        return None
    if run.end is None:
        return "interrupted", "This was interrupted before its answer."
    if run.end.status == "cancelled":
        return "cancelled", "Stopped."
    error = rebuild_error(run.end.error_type, run.end.error or "The run failed.")
    return "failed", error_text(error, masker) if shared else masker.in_error(error)


def brief(value: Any, longest: int = 120) -> str:
    """Arguments or a result, on one line."""
    text = " ".join(readable(value)[: 4 * longest].split()) if value else ""
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def page_lines(pages: Iterable[Source]) -> list[str]:
    """One line for each page that the provider's search gave, however often it is quoted."""
    return list({page.url: " ".join(f"{page.title} {page.url}".split()) for page in pages}.values())


def usage_line(usage: Usage) -> str:
    if usage.prompt_tokens is None:
        return "no tokens counted"
    cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}"
    return f"{usage.prompt_tokens:,} tokens in, {usage.completion_tokens or 0:,} out, {cost}"


def request_title(request: ApprovalRequest) -> str:
    who = f"[{request.agent_name}] " if request.agent_name else ""
    return f"{who}{request.tool_name}: {request.reason}"


def request_detail(request: ApprovalRequest) -> str:
    """The diff or command, with the arguments too if that does not show it all."""
    whole = request.preview and NOT_SHOWN not in request.preview
    return request.preview if whole else f"{request.preview}\n{dumps(request.arguments)}".strip()


def lasting_scopes(request: ApprovalRequest) -> str:
    """What a remembered answer would hold for."""
    return "" if request.for_task else "; ".join(str(s).partition("\n")[0] for s in request.scopes)


def plan_lines(steps: Sequence[events.PlanStep]) -> list[str]:
    marks = {"done": "✓", "failed": "✗"}
    return [f"{marks.get(step.status, '·')} {step.id}. {step.task}" for step in steps]


def error_text(error: BaseException, masker: Masker) -> str:
    """An error's text for a user. A foreign error may hold secrets, so only its type is shown."""
    return masker.in_error(error) if isinstance(error, FairlibError) else type(error).__name__


def short_path(name: str) -> str:
    with contextlib.suppress(ValueError):
        return str(Path(name).relative_to(Path.cwd()))
    return name


def shown_place(metadata: Mapping[str, Any]) -> str:
    from fairlib.retrieval.uploads import UPLOAD  # it brings in all of retrieval

    return place_of(metadata, metadata.get(UPLOAD) or short_path(str(metadata.get("source", ""))))


def source_lines(report: CitationReport) -> list[str]:
    return [f"{source.marker} {shown_place(source.metadata)}" for source in report.sources]


def is_doubtful(check: CitationCheck) -> bool:
    return check.status is not CitationCheckStatus.VERIFIED or check.support is Support.UNSUPPORTED


def doubts(report: CitationReport) -> list[str]:
    found = (
        f"{check.citation} may not bear this out: {check.support_reason}."
        if check.status is CitationCheckStatus.VERIFIED
        else f"{check.citation} is not among the sources."
        for check in report.checks
        if is_doubtful(check)
    )
    return list(dict.fromkeys(found))


def sources_as_json(report: CitationReport | None, pages: Sequence[Source]) -> dict[str, Any]:
    sources = [{"url": page.url, "title": page.title, "text": page.quote} for page in pages]
    if report is None:
        return {"sources": sources} if sources else {}
    sources[:0] = [{"marker": s.marker, "text": s.content, **s.metadata} for s in report.sources]
    return {"sources": sources, "citations": [asdict(check) for check in report.checks]}
