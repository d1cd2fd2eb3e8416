"""What an interface shows of one turn, worked out from its events or from stored messages."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairlib.core import events
from fairlib.core.errors import FairlibError, RunCancelledError
from fairlib.core.grounding import CitationCheckStatus, CitationReport, Support, place_of
from fairlib.core.jsontext import dumps
from fairlib.core.message import DoneReason, Image, Message, Source, Usage
from fairlib.core.types import ApprovalRequest
from fairlib.retrieval.uploads import UPLOAD
from fairlib.security.masking import Masker
from fairlib.workspace.plan import NOT_SHOWN


@dataclass
class CallView:
    """`result` is None while it runs."""

    name: str
    arguments: str
    result: str | None = None
    succeeded: bool = True
    images: Sequence[Image] = ()

    @property
    def mark(self) -> str:
        return "…" if self.result is None else "✓" if self.succeeded else "✗"


@dataclass
class RunView:
    """`notice` is a command's output, or what went wrong."""

    question: str
    pieces: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: dict[str | None, CallView] = field(default_factory=dict)
    plan: Sequence[events.PlanStep] = ()
    citations: CitationReport | None = None
    pages: Sequence[Source] = ()
    pending: Sequence[ApprovalRequest] = ()
    notice: str = ""

    @property
    def answer(self) -> str:
        return "".join(self.pieces)

    def take(self, event: events.AgentEvent) -> None:
        match event:
            case events.ToolCallPreEvent():
                name = (
                    f"{event.agent_name}: {event.tool_name}"
                    if event.agent_name
                    else event.tool_name
                )
                self.calls[event.call_id] = CallView(name, dumps(event.tool_input))
            case events.ToolCallPostEvent() if event.call_id in self.calls:
                call = self.calls[event.call_id]
                call.result, call.succeeded, call.images = (
                    event.observation,
                    event.succeeded,
                    event.images,
                )
            case events.ModelReasoningEvent():
                self.thinking.append(event.reasoning)
            case _ if event.agent_name:
                pass
            case events.RunStartedEvent():
                self.pending, self.notice = (), ""
            case events.ModelStreamStartEvent() | events.ModelStreamResetEvent():
                self.pieces = []
            case events.ModelStreamChunkEvent():
                self.pieces.append(event.text)
            case events.PlanEvent():
                self.plan = event.steps
            case events.CitationVerificationEvent():
                self.citations = event.report
            case events.RunFinishedEvent(result=result):
                self.pending, self.pages = result.pending, result.sources
                self.pieces = self.pieces if result.pending else [str(result.output)]
                if result.usage.done_reason is DoneReason.LENGTH:
                    self.notice = "The answer was cut off at the model's limit of tokens."

    def fail(self, error: BaseException, masker: Masker, *, shared: bool = False) -> None:
        """If `shared`, the reader is not the one who runs the agent."""
        text = error_text(error, masker) if shared else masker.in_error(error)
        self.notice = "Stopped." if isinstance(error, RunCancelledError) else f"Error: {text}"


def views_of(messages: Iterable[Message], pending: Sequence[ApprovalRequest] = ()) -> list[RunView]:
    views: list[RunView] = []
    for message in messages:
        if message.is_question or not views:
            views.append(RunView(message.typed if message.is_question else ""))
        view = views[-1]
        for call in message.tool_calls or ():
            view.calls[call.call_id] = CallView(call.tool_name, dumps(call.tool_input))
        if shown := view.calls.get(message.tool_call_id):
            shown.result, shown.images = message.content, message.images
            shown.succeeded = not message.metadata.get("failed")
        elif message.role == "assistant":
            view.pieces, view.pages = [message.content], [*view.pages, *message.sources]
    if views:
        views[-1].pending = pending
    return views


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
    """An error that is not ours may hold anything, so only its kind is told."""
    return masker.in_error(error) if isinstance(error, FairlibError) else type(error).__name__


def short_path(name: str) -> str:
    with contextlib.suppress(ValueError):
        return str(Path(name).relative_to(Path.cwd()))
    return name


def shown_place(metadata: Mapping[str, Any]) -> str:
    return place_of(metadata, metadata.get(UPLOAD) or short_path(str(metadata.get("source", ""))))


def source_lines(report: CitationReport) -> list[str]:
    return [f"{source.marker} {shown_place(source.metadata)}" for source in report.sources]


def doubts(report: CitationReport) -> list[str]:
    found = (
        f"{check.citation} may not bear this out: {check.support_reason}."
        if check.status is CitationCheckStatus.VERIFIED
        else f"{check.citation} is not among the sources."
        for check in report.checks
        if check.status is not CitationCheckStatus.VERIFIED or check.support is Support.UNSUPPORTED
    )
    return list(dict.fromkeys(found))


def sources_as_json(report: CitationReport | None, pages: Sequence[Source]) -> dict[str, Any]:
    sources = [{"url": page.url, "title": page.title, "text": page.quote} for page in pages]
    if report is None:
        return {"sources": sources} if sources else {}
    sources[:0] = [{"marker": s.marker, "text": s.content, **s.metadata} for s in report.sources]
    return {"sources": sources, "citations": [asdict(check) for check in report.checks]}
