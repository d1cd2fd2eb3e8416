"""Everything that is known about a session, worked out from its records alone."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from fairlib.core import records
from fairlib.core.access import Scope
from fairlib.core.ids import call_of
from fairlib.core.jsontext import with_all_digits
from fairlib.core.message import Action, Message, Usage
from fairlib.core.types import ApprovalRequest

_sorted_json = json.JSONEncoder(sort_keys=True, default=str).encode


def signature(*parts: Any) -> str:
    try:
        text = _sorted_json(with_all_digits(list(parts)))
    except TypeError:  # keys of mixed types
        text = repr(parts)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def grant_for(request: ApprovalRequest, approved: bool, remember: bool) -> records.Granted | None:
    """The grant that a remembered or task-wide answer makes for later calls."""
    lasting = request.scopes and (remember or (request.for_task and approved))
    return records.Granted(request.scopes, approved, request.for_task) if lasting else None


@dataclass
class RunState:
    """The session's latest run."""

    run_id: str
    question: Message | None
    messages: list[Message] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    output_schema: dict[str, Any] | None = None
    client_tools: tuple[dict[str, Any], ...] = ()
    answer: Message | None = None
    # Its last record, unless it has gone on since.
    end: records.End | None = None
    was_just_decided: bool = False
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    # The newest step's calls, and what has become of them.
    calls: dict[str, Action] = field(default_factory=dict)
    results: dict[str, records.CallResult] = field(default_factory=dict)
    started: dict[str, str] = field(default_factory=dict)
    suspended: dict[str, tuple[ApprovalRequest, ...]] = field(default_factory=dict)
    decisions: dict[str, records.Decision] = field(default_factory=dict)
    provided: dict[str, records.Provided] = field(default_factory=dict)
    handoff: records.Handoff | None = None
    # Counts for the loop guards.
    parse_failures: int = 0
    rejected_answers: int = 0
    last_feedback: records.FeedbackCause | None = None
    repeats: int = 0
    failed_steps: int = 0
    seen: set[str] = field(default_factory=set)
    seen_since_progress: Counter[str] = field(default_factory=Counter)

    @property
    def open_calls(self) -> list[Action]:
        return [call for call_id, call in self.calls.items() if call_id not in self.results]

    @property
    def approved_calls(self) -> list[Action]:
        """Those that waited, have had a yes or a result for all they asked, and are still open."""

        def is_approved(request: ApprovalRequest) -> bool:
            decision = self.decisions.get(request.call_id)
            return decision.approved if decision else request.call_id in self.provided

        asked = ((call, self.suspended.get(str(call.call_id))) for call in self.open_calls)
        return [call for call, requests in asked if requests and all(map(is_approved, requests))]

    @property
    def pending(self) -> list[ApprovalRequest]:
        return [
            request
            for call_id in self.calls
            if call_id not in self.results
            for request in self.suspended.get(call_id, ())
            if request.call_id
            not in (self.provided if request.kind == "result" else self.decisions)
        ]


@dataclass
class SessionState:
    # What the model may see. After a compaction the record holds more.
    messages: list[Message] = field(default_factory=list)
    module_state: dict[str, Any] = field(default_factory=dict)
    # Signatures of calls that may or may not have taken effect.
    unknown_calls: set[str] = field(default_factory=set)
    provider_ids: set[str | None] = field(default_factory=set)
    spent: records.Spent = field(default_factory=records.Spent)
    grants: list[records.Granted] = field(default_factory=list)
    latest_run: RunState | None = None
    # The names of those that the conversation was handed to. The last has it.
    agents: tuple[str, ...] = ()
    # Those that were cancelled before any reply, and then left for another.
    stopped_questions: list[Message] = field(default_factory=list)
    compacted: bool = False
    last_message_id: str | None = None

    @property
    def allowed_scopes(self) -> list[Scope]:
        return [scope for grant in self.grants if grant.approved for scope in grant.scopes]

    @property
    def refused_scopes(self) -> list[Scope]:
        return [scope for grant in self.grants if not grant.approved for scope in grant.scopes]

    @property
    def approvals(self) -> list[ApprovalRequest]:
        """The requests that wait for a decision."""
        pending = self.latest_run.pending if self.latest_run else []
        return [request for request in pending if request.kind == "approval"]

    def _end_task(self) -> None:
        self.grants = [grant for grant in self.grants if not grant.for_task]

    def _note_stop(self) -> None:
        run = self.latest_run
        is_cancelled = run and run.end and run.end.status == "cancelled"
        if is_cancelled and self.messages and self.messages[-1].is_question:
            self.stopped_questions.append(self.messages[-1])

    def apply(self, record: records.Record) -> None:
        match record:
            case records.Snapshot():
                self._restore(record)
            case records.Input():
                self._end_task()
                self._note_stop()
                self.latest_run = RunState(
                    record.run_id,
                    record.message,
                    [],
                    record.options,
                    record.output_schema,
                    record.client_tools,
                )
                self._add(record.message)
            case records.ModuleState():
                self.module_state[record.module] = record.value
            case records.Granted():
                self.grants.append(record)
            case records.Spent():
                self.spent += record
                if self.latest_run:
                    self.latest_run.usage += record.usage
            case _:
                assert self.latest_run is not None, "a run's records follow its Input"
                self._apply_to_run(record, self.latest_run)

    def snapshot(self, messages: Sequence[Message], *, in_run: bool) -> records.Snapshot:
        """This state, with other messages."""
        progress = None
        if in_run and self.latest_run:
            kept = (field.name for field in fields(records.Progress))
            progress = records.Progress(**{name: getattr(self.latest_run, name) for name in kept})
        held = (dict(self.module_state), tuple(self.unknown_calls), self.spent, tuple(self.grants))
        return records.Snapshot(tuple(messages), *held, progress, agents=self.agents)

    def _restore(self, snapshot: records.Snapshot) -> None:
        run_state, progress = self.latest_run, snapshot.progress
        self.messages, self.provider_ids, self.latest_run = [], set(), None
        for message in snapshot.messages:
            self._add(message)
        self.module_state = dict(snapshot.module_state)
        self.unknown_calls = set(snapshot.unknown_calls)
        self.spent, self.grants = snapshot.spent, list(snapshot.grants)
        self.compacted, self.agents = progress is not None, snapshot.agents
        if (
            progress
            and run_state
            and (run_state.run_id, run_state.steps) == (progress.run_id, progress.steps)
        ):
            self.latest_run = run_state
        elif progress:
            asked = max((i for i, m in enumerate(self.messages) if m.is_question), default=0)
            self.latest_run = RunState(messages=self.messages[asked:], **vars(progress))

    def _apply_to_run(self, record: records.Record, run_state: RunState) -> None:
        run_state.end = record if isinstance(record, records.End) else None
        run_state.was_just_decided = isinstance(record, records.Decision | records.Provided)
        match record:
            case records.Step(message=message):
                self._add(message)
                run_state.steps += 1
                run_state.calls = {str(call.call_id): call for call in message.tool_calls or ()}
                run_state.results, run_state.started, run_state.suspended = {}, {}, {}
                run_state.last_feedback, run_state.parse_failures = None, 0
            case records.Feedback():
                self._add(record.reply)
                self._add(record.message)
                self.last_message_id = record.message_id or self.last_message_id
                run_state.last_feedback = record.cause
                run_state.parse_failures = (
                    run_state.parse_failures + 1 if record.cause == "parse" else 0
                )
                run_state.rejected_answers += record.cause in ("answer", "output")
            case records.Suspended():
                run_state.suspended[record.call_id] = record.requests
                if any(
                    r.question and call_of(r.call_id) == record.call_id for r in record.requests
                ):
                    run_state.started.pop(record.call_id, None)  # it stopped at a known point
            case records.Decision():
                run_state.decisions[record.call_id] = record
            case records.Provided():
                run_state.provided[record.call_id] = record
            case records.Handoff():
                run_state.handoff = record
            case records.Started():
                run_state.started[record.call_id] = record.signature
                self.unknown_calls.discard(record.signature)
            case records.CallResult():
                self._settle(record, run_state)
            case records.End():
                self._add(record.answer)
                self._end_task()
                run_state.steps += record.answer is not None
                run_state.answer = record.answer
                run_state.parse_failures = run_state.rejected_answers = 0

    def _add(self, message: Message | None) -> None:
        if message is not None:
            self.messages.append(message)
            if self.latest_run:
                self.latest_run.messages.append(message)
            self.provider_ids.update(call.provider_id for call in message.tool_calls or ())

    def _settle(self, result: records.CallResult, run_state: RunState) -> None:
        order = list(run_state.calls)
        later = sum(
            call_id in run_state.results for call_id in order[order.index(result.call_id) :]
        )
        call, failed = run_state.calls[result.call_id], result.status != "done"
        # Results stand in the order of their calls, however they finished.
        message = Message.result_of(call, result.text, failed=failed, images=result.images)
        decision = run_state.decisions.get(result.call_id)
        if result.status == "unknown" or (decision and not decision.approved):
            message.metadata["held_up"] = True
        for messages in (self.messages, run_state.messages):
            messages.insert(len(messages) - later, message)
        run_state.results[result.call_id] = result
        if result.status == "unknown" and result.call_id in run_state.started:
            self.unknown_calls.add(run_state.started[result.call_id])
        if len(run_state.results) == len(run_state.calls):
            _count_progress(run_state)
            handoff, run_state.handoff = run_state.handoff, None
            if handoff and run_state.results[handoff.call_id].status == "done":
                self.agents = handoff.agents


def _count_progress(run_state: RunState) -> None:
    step = signature(
        *(
            (c.tool_name, c.tool_input, *_seen(run_state.results[i]))
            for i, c in run_state.calls.items()
        )
    )
    if step not in run_state.seen:  # a new step is progress, so only exact repeats count
        run_state.seen.add(step)
        run_state.seen_since_progress.clear()
    run_state.seen_since_progress[step] += 1
    run_state.repeats = run_state.seen_since_progress[step]
    all_failed = all(result.status != "done" for result in run_state.results.values())
    run_state.failed_steps = run_state.failed_steps + 1 if all_failed else 0


def _seen(result: records.CallResult) -> list[str]:
    return [result.text, *(image.data for image in result.images)]
