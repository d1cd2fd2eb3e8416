"""Everything that a run reports. Steps count from 0."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from fairlib.core.message import DoneReason, Usage
from fairlib.core.types import ApprovalRequest, Result, SideEffect


@dataclass(frozen=True, kw_only=True)
class AgentEvent:
    """The base of all events. `sequence` rises within one run and its nested runs."""

    run_id: str | None = None
    session_id: str | None = None
    sequence: int = 0


@dataclass(frozen=True, kw_only=True)
class RunStartedEvent(AgentEvent):
    resumed: bool


@dataclass(frozen=True, kw_only=True)
class RunFinishedEvent(AgentEvent):
    """The run answered, or paused for approval."""

    result: Result[Any]


@dataclass(frozen=True, kw_only=True)
class RunFailedEvent(AgentEvent):
    error: BaseException


@dataclass(frozen=True, kw_only=True)
class AgentStepEvent(AgentEvent):
    step: int
    max_steps: int
    history_length: int


class InvocationOutcome(StrEnum):
    SUCCESS = auto()
    ERROR = auto()
    CANCELLED = auto()


@dataclass(frozen=True, kw_only=True)
class ModelInvocationEvent(AgentEvent):
    """One request to a model ended. A planner that stops reading early gives `cancelled`."""

    model_name: str
    provider: str
    duration_ms: float
    outcome: InvocationOutcome
    message_count: int
    usage: Usage | None = None
    error_type: str | None = None


@dataclass(frozen=True, kw_only=True)
class ModelStreamEvent(AgentEvent):
    """The base of the three events of one streamed reply. `source` names the planner."""

    stream_id: str
    source: str
    step: int


@dataclass(frozen=True, kw_only=True)
class ModelStreamStartEvent(ModelStreamEvent):
    pass


@dataclass(frozen=True, kw_only=True)
class ModelStreamChunkEvent(ModelStreamEvent):
    """Text as it arrives, without reasoning. The ReAct planners pass on their whole format."""

    text: str
    chunk_index: int


@dataclass(frozen=True, kw_only=True)
class ModelStreamEndEvent(ModelStreamEvent):
    finish_reason: DoneReason | None
    chunk_count: int
    total_chars: int
    usage: Usage | None = None


@dataclass(frozen=True, kw_only=True)
class ModelReasoningEvent(AgentEvent):
    """A piece of a streamed model's reasoning."""

    step: int
    reasoning: str


@dataclass(frozen=True, kw_only=True)
class PlannerParseErrorEvent(AgentEvent):
    attempt: int
    raw_output: str
    will_retry: bool


@dataclass(frozen=True)
class ToolGroup:
    """Neighbouring calls that run together, or one write."""

    side_effect: SideEffect
    parallel: bool
    tool_names: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ToolBatchScheduledEvent(AgentEvent):
    batch_size: int
    max_parallel_tools: int
    groups: tuple[ToolGroup, ...]


@dataclass(frozen=True, kw_only=True)
class ToolCallEvent(AgentEvent):
    """The base of the events before and after a call."""

    step: int | None
    tool_name: str
    tool_input: Any
    call_index: int
    call_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class ToolCallPreEvent(ToolCallEvent):
    pass


@dataclass(frozen=True, kw_only=True)
class ToolCallPostEvent(ToolCallEvent):
    succeeded: bool
    observation: str
    error: Exception | None = None


@dataclass(frozen=True, kw_only=True)
class ApprovalRequestedEvent(AgentEvent):
    request: ApprovalRequest


class LoopGuardType(StrEnum):
    REPEATED_SIGNATURE = auto()
    CONSECUTIVE_ERRORS = auto()


@dataclass(frozen=True, kw_only=True)
class LoopGuardTrippedEvent(AgentEvent):
    guard_type: LoopGuardType
    count: int
    threshold: int
    step: int
