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
    """What an answer holds for beyond its own call."""
    lasting = request.scopes and (remember or (request.for_task and approved))
    return records.Granted(request.scopes, approved, request.for_task) if lasting else None


@dataclass
class Turn:
    """The session's latest run."""

    run_id: str
    question: Message | None
    messages: list[Message] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    output_schema: dict[str, Any] | None = None
    answer: Message | None = None
    # Its last record, unless it has gone on since.
    end: records.End | None = None
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    # The newest step's calls, and what has become of them.
    calls: dict[str, Action] = field(default_factory=dict)
    results: dict[str, records.CallResult] = field(default_factory=dict)
    started: dict[str, str] = field(default_factory=dict)
    suspended: dict[str, tuple[ApprovalRequest, ...]] = field(default_factory=dict)
    decisions: dict[str, records.Decision] = field(default_factory=dict)
    # What the guards go by.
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
        """Those that waited, have had a yes to all that they asked, and have not gone on yet."""

        def is_approved(request: ApprovalRequest) -> bool:
            return request.call_id in self.decisions and self.decisions[request.call_id].approved

        asked = ((call, self.suspended.get(str(call.call_id))) for call in self.open_calls)
        return [call for call, requests in asked if requests and all(map(is_approved, requests))]

    @property
    def pending(self) -> list[ApprovalRequest]:
        return [
            request
            for call_id in self.calls
            if call_id not in self.results
            for request in self.suspended.get(call_id, ())
            if request.call_id not in self.decisions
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
    turn: Turn | None = None
    compacted: bool = False
    last_message_id: str | None = None

    @property
    def allowed_scopes(self) -> list[Scope]:
        return [scope for grant in self.grants if grant.approved for scope in grant.scopes]

    @property
    def refused_scopes(self) -> list[Scope]:
        return [scope for grant in self.grants if not grant.approved for scope in grant.scopes]

    def _end_task(self) -> None:
        self.grants = [grant for grant in self.grants if not grant.for_task]

    def apply(self, record: records.Record) -> None:
        match record:
            case records.Snapshot():
                self._restore(record)
            case records.Input():
                self._end_task()
                self.turn = Turn(
                    record.run_id, record.message, [], record.options, record.output_schema
                )
                self._add(record.message)
            case records.ModuleState():
                self.module_state[record.module] = record.value
            case records.Granted():
                self.grants.append(record)
            case records.Spent():
                self.spent += record
                if self.turn:
                    self.turn.usage += record.usage
            case _:
                assert self.turn is not None, "a run's records follow its Input"
                self._apply_to_turn(record, self.turn)

    def snapshot(self, messages: Sequence[Message], *, in_turn: bool) -> records.Snapshot:
        """This state, with other messages."""
        progress = None
        if in_turn and self.turn:
            kept = (field.name for field in fields(records.Progress))
            progress = records.Progress(**{name: getattr(self.turn, name) for name in kept})
        held = (dict(self.module_state), tuple(self.unknown_calls), self.spent, tuple(self.grants))
        return records.Snapshot(tuple(messages), *held, progress)

    def _restore(self, snapshot: records.Snapshot) -> None:
        turn, progress = self.turn, snapshot.progress
        self.messages, self.provider_ids, self.turn = [], set(), None
        for message in snapshot.messages:
            self._add(message)
        self.module_state = dict(snapshot.module_state)
        self.unknown_calls = set(snapshot.unknown_calls)
        self.spent, self.grants = snapshot.spent, list(snapshot.grants)
        self.compacted = progress is not None
        if progress and turn and (turn.run_id, turn.steps) == (progress.run_id, progress.steps):
            self.turn = turn
        elif progress:
            asked = max((i for i, m in enumerate(self.messages) if m.is_question), default=0)
            self.turn = Turn(messages=self.messages[asked:], **vars(progress))

    def _apply_to_turn(self, record: records.Record, turn: Turn) -> None:
        turn.end = record if isinstance(record, records.End) else None
        match record:
            case records.Step(message=message):
                self._add(message)
                turn.steps += 1
                turn.calls = {str(call.call_id): call for call in message.tool_calls or ()}
                turn.results, turn.started, turn.suspended = {}, {}, {}
                turn.last_feedback, turn.parse_failures = None, 0
            case records.Feedback():
                self._add(record.reply)
                self._add(record.message)
                self.last_message_id = record.message_id or self.last_message_id
                turn.last_feedback = record.cause
                turn.parse_failures = turn.parse_failures + 1 if record.cause == "parse" else 0
                turn.rejected_answers += record.cause in ("answer", "output")
            case records.Suspended():
                turn.suspended[record.call_id] = record.requests
            case records.Decision():
                turn.decisions[record.call_id] = record
            case records.Started():
                turn.started[record.call_id] = record.signature
                self.unknown_calls.discard(record.signature)
            case records.CallResult():
                self._settle(record, turn)
            case records.End():
                self._add(record.answer)
                self._end_task()
                turn.steps += record.answer is not None
                turn.answer = record.answer
                turn.parse_failures = turn.rejected_answers = 0

    def _add(self, message: Message | None) -> None:
        if message is not None:
            self.messages.append(message)
            if self.turn:
                self.turn.messages.append(message)
            self.provider_ids.update(call.provider_id for call in message.tool_calls or ())

    def _settle(self, result: records.CallResult, turn: Turn) -> None:
        order = list(turn.calls)
        later = sum(call_id in turn.results for call_id in order[order.index(result.call_id) :])
        call, failed = turn.calls[result.call_id], result.status != "done"
        # Results stand in the order of their calls, however they finished.
        message = Message.result_of(call, result.text, failed=failed, images=result.images)
        for messages in (self.messages, turn.messages):
            messages.insert(len(messages) - later, message)
        turn.results[result.call_id] = result
        if result.status == "unknown" and result.call_id in turn.started:
            self.unknown_calls.add(turn.started[result.call_id])
        if len(turn.results) == len(turn.calls):
            _count_progress(turn)


def _count_progress(turn: Turn) -> None:
    step = signature(
        *((c.tool_name, c.tool_input, *_seen(turn.results[i])) for i, c in turn.calls.items())
    )
    if step not in turn.seen:  # anything new is progress, so that only true circles count
        turn.seen.add(step)
        turn.seen_since_progress.clear()
    turn.seen_since_progress[step] += 1
    turn.repeats = turn.seen_since_progress[step]
    all_failed = all(result.status != "done" for result in turn.results.values())
    turn.failed_steps = turn.failed_steps + 1 if all_failed else 0


def _seen(result: records.CallResult) -> list[str]:
    return [result.text, *(image.data for image in result.images)]
