"""What a run does around each call: ask for approval, and keep the crash promise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from fairlib.agents.log import Writer
from fairlib.agents.setup import Approver
from fairlib.agents.state import signature
from fairlib.core.context import Context
from fairlib.core.errors import ApprovalRequired, ToolError, describe
from fairlib.core.events import AgentEvent, ApprovalRequestedEvent
from fairlib.core.interfaces.executor import CallScope, unknown_outcome
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.message import Action
from fairlib.core.records import CallResult, CallStatus, Decision, Started, Suspended
from fairlib.core.sync import call_off_loop
from fairlib.core.types import ApprovalRequest, ToolCallResult

if TYPE_CHECKING:
    from fairlib.agents.run import Run


class RunCalls(CallScope):
    def __init__(self, run: Run) -> None:
        self.run = run
        self.key = run.writer.log.identity
        self.bus = run.setup.bus
        self.max_tool_retries = run.setup.max_tool_retries

    @property
    def step(self) -> int | None:  # type: ignore[override]
        return self.run.turn.steps - 1

    def context(self, call: Action, tool: AbstractTool) -> Context[Any]:
        run, is_read = self.run, tool.side_effect.is_read
        repeatable = is_read or tool.idempotent
        return Context(
            run.deps, run.user, call.call_id, run=run, read_only=is_read, repeatable=repeatable
        )

    def was_interrupted(self, call: Action) -> bool:
        return call.call_id in self.run.turn.started

    async def authorize(
        self, call: Action, tool: AbstractTool, arguments: dict[str, Any], needs_approval: bool
    ) -> None:
        run, call_id = self.run, str(call.call_id)
        if run.parent and run.parent.read_only and not tool.side_effect.is_read:
            raise ToolError(f"{tool.name} was denied: this task may only read.", code="denied")
        doubtful = bool(run.state.unknown_calls) and not tool.idempotent
        if doubtful and signature(tool.name, arguments) in run.state.unknown_calls:
            reason = "The same call was made before, and its outcome is unknown."
        elif not tool.trusted and any(above.setup.can_ask for above in self._lineage()):
            reason = "The tool is not on the list of those that need no approval."
        elif needs_approval or self._decision(call_id):
            reason = "The tool asks for approval."
        else:
            return
        request = ApprovalRequest(call_id, tool.name, arguments, reason, run.session_id, run.user)
        decision = self._decision(call_id) or await self._ask(request)
        if not decision.approved:
            why = f": {decision.reason}" if decision.reason else "."
            raise ToolError(f"{tool.name} was denied, and did not run{why}", code="denied")

    def _lineage(self) -> Iterator[Run]:
        run: Run | None = self.run
        while run:
            yield run
            run = run.parent.run if run.parent else None

    def _decision(self, call_id: str) -> Decision | None:
        """A person answers in the session they hold, which may be an ancestor's."""
        turns = (run.state.turn for run in self._lineage())
        return next((t.decisions[call_id] for t in turns if t and call_id in t.decisions), None)

    async def _ask(self, request: ApprovalRequest) -> Decision:
        # A nested agent's approver can refuse. Only the outermost one can grant.
        *inner, outermost = (run.setup.approver for run in self._lineage())
        refusal = None
        for approver in filter(None, inner):
            refusal = refusal or await _refusal(approver, request)
        if refusal is None:
            if outermost is None and (self.run.parent is None or self.run.parent.can_pause):
                self._pause(request)
            self.run.emit(ApprovalRequestedEvent, request=request)
            refusal = await _refusal(outermost, request) if outermost else "there is nobody to ask"
        decision = Decision(request.call_id, refusal is None, refusal)
        await self._record_decision(decision)
        return decision

    def _pause(self, request: ApprovalRequest) -> None:
        if request.call_id not in self.run.turn.suspended:
            self.run.emit(ApprovalRequestedEvent, request=request)
        raise ApprovalRequired([request])

    async def _record_decision(self, decision: Decision) -> None:
        await self.run.record(decision)

    async def started(self, call: Action, arguments: Any) -> None:
        await self.run.record(Started(str(call.call_id), signature(call.tool_name, arguments)))

    async def suspended(self, call: Action, requests: Sequence[ApprovalRequest]) -> None:
        if self.run.turn.suspended.get(str(call.call_id)) != tuple(requests):
            await self.run.record(Suspended(str(call.call_id), tuple(requests)))

    async def finished(self, result: ToolCallResult) -> None:
        status: CallStatus = "done" if result.succeeded else "failed"
        if isinstance(result.error, ToolError) and result.error.code == "outcome_unknown":
            status = "unknown"
        await self.run.record(
            CallResult(str(result.call_id), status, result.observation, result.images)
        )

    def owns(self, error: Exception) -> bool:
        return isinstance(error, ApprovalRequired) and all(
            (request.session_id or "").startswith(f"{self.run.session_id}/")
            for request in error.requests
        )

    def emit(self, event_type: type[AgentEvent], /, **fields: Any) -> None:
        self.run.emit(event_type, **fields)


async def _refusal(approver: Approver, request: ApprovalRequest) -> str | None:
    try:
        return None if await call_off_loop(approver, request) is True else "the approver said no"
    except Exception as error:
        return f"the approver failed ({describe(error)})"


async def close_open_calls(writer: Writer, why: str) -> None:
    """Give each call that is still open a result, so that the history is valid to send."""
    turn = writer.log.state.turn
    for call in turn.open_calls if turn else ():
        assert turn is not None
        call_id, name = str(call.call_id), call.tool_name
        if call_id in turn.started:
            text = str(unknown_outcome(name, "was interrupted"))
            await writer.append(CallResult(call_id, "unknown", f"Error: {text}"))
        else:
            fate = "was denied, and did not run" if call_id in turn.suspended else "was interrupted"
            await writer.append(CallResult(call_id, "failed", f"Error: {name} {fate}: {why}."))
