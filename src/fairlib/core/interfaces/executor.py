"""The executor seam: the only way that a tool runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from fairlib.core.context import Context
from fairlib.core.errors import ToolError, describe
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import AgentEvent
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.message import Action
from fairlib.core.sync import run_sync
from fairlib.core.types import ApprovalRequest, ToolCallResult


class CallScope:
    """Whom a batch of calls is for. A run overrides this to record, ask and report.

    As it stands it serves calls made outside any run: nothing is recorded and nobody can approve.
    """

    key: object = None
    bus: AgentEventBus | None = None
    step: int | None = None
    max_tool_retries = 0

    def context(self, call: Action, tool: AbstractTool) -> Context[Any]:
        return Context(call_id=call.call_id)

    def was_interrupted(self, call: Action) -> bool:
        """Whether the call was started earlier and left no result."""
        return False

    async def authorize(
        self, call: Action, tool: AbstractTool, arguments: dict[str, Any], needs_approval: bool
    ) -> None:
        """Return to allow the call. Raise `ToolError` to deny it, `ApprovalRequired` to wait."""
        if needs_approval:
            raise ToolError(
                f"{call.tool_name} needs approval, and there is nobody to ask.",
                code="approval_required",
            )

    async def started(self, call: Action, arguments: Any) -> None:
        """A call with effects is about to run. If this raises, it does not."""

    async def suspended(self, call: Action, requests: Sequence[ApprovalRequest]) -> None:
        """The call waits for a person."""

    async def finished(self, result: ToolCallResult) -> None:
        """The call has its result."""

    def owns(self, error: Exception) -> bool:
        """Whether an error that came out of a tool is a pause of this run's own nested run."""
        return False

    def emit(self, event_type: type[AgentEvent], /, **fields: Any) -> None:
        """Report an event."""


def unknown_outcome(tool_name: str, cause: str) -> ToolError:
    return ToolError(
        f"{tool_name} {cause}, so its outcome is unknown: it may or may not have taken effect. "
        "Check before you repeat it.",
        code="outcome_unknown",
    )


class AbstractToolExecutor(ABC):
    @abstractmethod
    async def aexecute(self, tool_name: str, tool_input: Any) -> str:
        """Run one call and return what the model should read. Raises if it fails."""

    def execute(self, tool_name: str, tool_input: Any) -> str:
        return run_sync(self.aexecute(tool_name, tool_input))

    async def asettle(self, calls: Sequence[Action], scope: CallScope) -> None:
        """Give each call a result, or suspend it, through `scope`.

        This default knows nothing of the tools, so it treats each as a write.
        """
        for call in calls:
            error: Exception | None = None
            if call.problem:
                error = ToolError(call.problem)
            elif scope.was_interrupted(call):
                error = unknown_outcome(call.tool_name, "was interrupted")
            else:
                await scope.started(call, call.tool_input)
                try:
                    text = str(await self.aexecute(call.tool_name, call.tool_input))
                except Exception as failure:
                    error = failure
            if error:
                text = f"Error: {describe(error)}"
            await scope.finished(
                ToolCallResult(call.tool_name, text, not error, None, error, call.call_id, text)
            )
