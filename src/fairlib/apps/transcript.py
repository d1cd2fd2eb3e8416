"""A conversation as the terminal and the page show it, worked out from its log alone."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from pydantic import TypeAdapter

from fairlib.core import records
from fairlib.core.events import PlanStep
from fairlib.core.grounding import CHECKS, CitationCheck, CitationReport, GroundedSource
from fairlib.core.ids import OF_A_CALL
from fairlib.core.interfaces.store import AbstractStore, SessionKey
from fairlib.core.message import DoneReason, Image, Message, Source, Usage
from fairlib.core.types import ApprovalRequest
from fairlib.modules.project import ATTACHED, RUN_START
from fairlib.retrieval.numbering import STATE as PASSAGES

_CHECKS = TypeAdapter(list[CitationCheck])


@dataclass
class Text:
    """A `withdrawn` reply was not accepted, and was asked for again."""

    kind: Literal["user", "answer", "reasoning", "withdrawn", "notice"]
    text: str
    seconds: float | None = None


@dataclass
class Call:
    """`result` is None until it ends. `nested` are its workers, children or planned steps."""

    name: str
    arguments: Any
    began: float | None = None
    seconds: float | None = None
    result: str | None = None
    succeeded: bool = True
    images: Sequence[Image] = ()
    decision: records.Decision | None = None
    plan: Sequence[PlanStep] = ()
    nested: list[Transcript] = field(default_factory=list)
    kind = "call"

    @property
    def mark(self) -> str:
        return "…" if self.result is None else "✓" if self.succeeded else "✗"

    @property
    def nested_runs(self) -> list[RunView]:
        return [run for nested in self.nested for run in nested.runs]

    def run_of(self, step: PlanStep) -> RunView | None:
        return next((r for r in reversed(self.nested_runs) if r.asked.endswith(step.task)), None)


@dataclass(eq=False)
class RunView:
    """`revision` rises with each change. An imported exchange has no `run_id`."""

    question: Message | None
    run_id: str | None = None
    parts: list[Text | Call] = field(default_factory=list)
    calls: dict[str | None, Call] = field(default_factory=dict)
    requests: dict[str, Sequence[ApprovalRequest]] = field(default_factory=dict)
    answered: set[str] = field(default_factory=set)
    citations: CitationReport | None = None
    pages: list[Source] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    end: records.End | None = None
    steps: int = 0
    seconds: float | None = None
    revision: int = 0
    # The id of the latest change to the project's files when it began, if that is known.
    change_before: int | None = None

    @property
    def attached(self) -> list[str]:
        return list(self.question.metadata.get(ATTACHED, ())) if self.question else []

    @property
    def asked(self) -> str:
        return self.question.typed if self.question else ""

    @property
    def answer(self) -> str:
        said = (part for part in reversed(self.parts) if isinstance(part, Text))
        return next((part.text for part in said if part.kind == "answer"), "")

    @property
    def pending(self) -> list[ApprovalRequest]:
        asked = (request for requests in self.requests.values() for request in requests)
        return [request for request in asked if request.call_id not in self.answered]

    @property
    def is_answered(self) -> bool:
        return self.run_id is None or bool(self.end and self.end.status == "answered")

    def add_reply(self, reply: Message, seconds: float | None, at: float | None) -> None:
        if reply.reasoning:
            self.parts.append(Text("reasoning", reply.reasoning, seconds))
        if reply.content.strip():
            self.parts.append(Text("answer", reply.content))
        for action in reply.tool_calls or ():
            self.calls[action.call_id] = call = Call(action.tool_name, action.tool_input, at)
            self.parts.append(call)
        self.pages += reply.sources

    def add_message(self, message: Message) -> None:
        """One of an imported or forked history."""
        if call := self.calls.get(message.tool_call_id or ""):
            call.result, call.images = message.content, message.images
            call.succeeded = not message.metadata.get("failed")
        elif message.role == "assistant" and not message.metadata.get("rejected"):
            self.add_reply(message, None, None)
        elif message.metadata.get("feedback") == "message":
            self.parts.append(Text("user", message.content))


class Transcript:
    """`copied` is how many of its `runs` were imported, or came from the session that it forks."""

    def __init__(self, store: AbstractStore, key: SessionKey) -> None:
        self.key = key
        self.runs: list[RunView] = []
        self.copied = 0
        self._store = store
        self._position = 0
        self._starts: dict[str, int | None] = {}
        self._time: float | None = None
        self._passages: dict[str, GroundedSource] = {}
        self._nested: dict[str, tuple[RunView, Transcript]] = {}

    async def refresh(self) -> bool:
        """Whether there was anything new."""
        after, latest = self._position, max(len(self.runs) - 1, 0)
        new = await self._store.load(self.key, after, whole=True)
        times = await self._store.record_times(self.key, after) if new else {}
        for self._position, record in new:
            self._apply(record, times.get(self._position))
        may_nest = any(run.calls for run in self.runs[latest:])
        is_over = bool(self.runs) and self.runs[-1].is_answered and not new
        has_more = may_nest and not is_over and await self._refresh_nested(bool(new))
        return bool(new) or has_more

    async def _refresh_nested(self, all_of_them: bool) -> bool:
        prefix = f"{self.key.id}/"
        ids = await self._store.ids_with_prefix(self.key.user, f"{prefix}call_")
        for id in ids:
            found = OF_A_CALL.match(id, len(prefix))
            is_direct = found and not OF_A_CALL.search(id.partition(prefix)[2].partition("/")[2])
            if found and is_direct and id not in self._nested:
                for run in reversed(self.runs):
                    if call := run.calls.get(found[0].rstrip(".")):
                        call.nested.append(Transcript(self._store, SessionKey(self.key.user, id)))
                        self._nested[id] = (run, call.nested[-1])
                        break
        has_changed = False
        for run, nested in self._nested.values():
            has_ended = nested.runs and nested.runs[-1].end
            is_due = not has_ended or (all_of_them and run is self.runs[-1])
            if is_due and await nested.refresh():
                run.revision += 1
                has_changed = True
        return has_changed

    def _apply(self, record: records.Record, at: float | None) -> None:
        if isinstance(record, records.Snapshot):
            if record.progress is None:  # any other only shortens what the model sees
                self._restore(record.messages)
        elif isinstance(record, records.ModuleState) and record.module == RUN_START:
            self._starts[record.value["run"]] = record.value["change"]
        elif isinstance(record, records.Input):
            for earlier in self.runs[-1:]:
                earlier.requests, earlier.revision = {}, earlier.revision + 1
            self.runs.append(RunView(record.message, record.run_id))
            self.runs[-1].change_before, self._time = self._starts.pop(record.run_id, None), at
        elif self.runs:
            (run := self.runs[-1]).revision += 1
            if isinstance(record, records.Spent):
                run.usage += record.usage
            elif isinstance(record, records.ModuleState):
                self._take_state(run, record.module, record.value)
            else:
                # The wait for a person, or for a retry, is no part of the run's time.
                is_idle = run.end or isinstance(record, records.Decision | records.Provided)
                seconds = None if is_idle else _between(self._time, at)
                run.seconds = run.seconds if seconds is None else (run.seconds or 0) + seconds
                run.end, self._time = None, at
                _take_step(run, record, seconds, at)

    def _restore(self, messages: Sequence[Message]) -> None:
        self.runs, self._passages, self._nested = [], {}, {}
        for message in messages:
            if message.is_question or not self.runs:
                self.runs.append(RunView(message if message.is_question else None))
            self.runs[-1].add_message(message)
        self.copied = len(self.runs)

    def _take_state(self, run: RunView, module: str, value: Any) -> None:
        if module == CHECKS:
            checks = _CHECKS.validate_python(value)
            cited = dict.fromkeys(check.source_marker or "" for check in checks)
            sources = [self._passages[marker] for marker in cited if marker in self._passages]
            run.citations = CitationReport(checks, sources)
        elif module.startswith(f"{PASSAGES}/"):
            self._passages |= {fields["marker"]: GroundedSource(**fields) for _, fields in value}
        elif module == "planning" and isinstance(value, dict) and value.get("key") in run.calls:
            run.calls[value["key"]].plan = [PlanStep(**step) for step in value["steps"].values()]


def _between(earlier: float | None, later: float | None) -> float | None:
    return None if earlier is None or later is None else max(later - earlier, 0)


def _take_step(run: RunView, record: records.Record, took: float | None, at: float | None) -> None:
    match record:
        case records.Step():
            run.steps += 1
            run.add_reply(record.message, took, at)
        case records.Feedback(reply=reply):
            was_seen = record.cause in ("message", "guard")
            if reply and was_seen:
                run.add_reply(reply, took, at)
            elif reply and reply.content.strip():
                run.parts.append(Text("withdrawn", reply.content, took))
            if record.cause == "message":
                run.parts.append(Text("user", record.message.content))
        case records.Suspended():
            run.requests[record.call_id] = record.requests
        case records.Decision() | records.Provided():
            run.answered.add(record.call_id)
            if isinstance(record, records.Decision) and (call := run.calls.get(record.call_id)):
                call.decision, call.began = record, at
        case records.Started() if call := run.calls.get(record.call_id):
            call.began = at
        case records.CallResult() if call := run.calls.get(record.call_id):
            run.requests.pop(record.call_id, None)
            call.result, call.images = record.text, record.images or record.shown
            call.seconds = _between(call.began, at)
            call.succeeded = record.status == "done"
        case records.Handoff():
            name = f"the {record.agents[-1]} agent" if record.agents else "the first agent"
            run.parts.append(Text("notice", f"Handed over to {name}."))
        case records.End(answer=answer):
            run.end = record
            if answer:
                run.add_reply(answer, took, at)
                if answer.usage and answer.usage.done_reason is DoneReason.LENGTH:
                    cut = "The answer was cut off at the model's limit of tokens."
                    run.parts.append(Text("notice", cut))


def readable(value: Any) -> str:
    """Arguments or a result as lines. In JSON, a command's output is one line with `\\n` in it."""
    try:
        is_json = isinstance(value, str) and value[:1] in ("{", "[")
        return "\n".join(_lines(json.loads(value, parse_float=Decimal) if is_json else value))
    except (ValueError, RecursionError):
        return str(value)


def _lines(value: Any) -> list[str]:
    if isinstance(value, str):
        return value.rstrip("\n").split("\n")
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    is_flat = not any(isinstance(item, dict | list) or "\n" in str(item) for item in items)
    if not items:
        return [str(value) if isinstance(value, Decimal) else json.dumps(value, default=str)]
    if is_flat and isinstance(value, list):
        shown = (f'"{item}"' if isinstance(item, str) else _lines(item)[0] for item in value)
        return [f"[{', '.join(shown)}]"]
    lines = []
    labels = [f"{key}:" for key in value] if isinstance(value, dict) else ["-"] * len(value)
    for label, item in zip(labels, items, strict=True):
        first, *rest = inner = _lines(item)
        if rest and label != "-":
            lines += [label, *(f"  {line}" for line in inner)]
        else:
            lines += [f"{label} {first}", *(f"  {line}" for line in rest)]
    return lines
