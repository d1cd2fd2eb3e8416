"""One call that a program makes in a session, through the same gate as the model's calls."""

from __future__ import annotations

import secrets
from typing import Any

from fairlib.agents.calls import RunCalls
from fairlib.agents.log import SessionLog
from fairlib.agents.run import Run
from fairlib.agents.setup import Setup
from fairlib.core.errors import ToolError
from fairlib.core.message import Action
from fairlib.core.records import Decision
from fairlib.core.types import ApprovalRequest, ToolCallResult
from fairlib.tools.results import dispatch_reply


class _DirectCall(RunCalls):
    """It is no part of the conversation, so it is not recorded and cannot wait for approval."""

    step = None
    result: ToolCallResult

    def was_interrupted(self, call: Action) -> bool:
        return False

    def _pause(self, request: ApprovalRequest) -> None:
        raise ToolError(
            f"{request.tool_name} needs approval: give the agent an approver.",
            code="approval_required",
        )

    async def _record_decision(self, decision: Decision) -> None:
        pass

    async def started(self, call: Action, arguments: Any) -> None:
        pass

    async def finished(self, result: ToolCallResult) -> None:
        self.result = result

    def owns(self, error: Exception) -> bool:
        return False


async def dispatch(setup: Setup, log: SessionLog, name: str, arguments: Any) -> dict[str, Any]:
    async with log.writing() as writer:
        scope = _DirectCall(Run(setup, writer, f"run_{secrets.token_hex(8)}"))
        await setup.executor.asettle(
            [Action(name, arguments, f"call_{secrets.token_hex(12)}")], scope
        )
    return dispatch_reply(scope.result)
