"""The form of a saved agent. What it cannot hold, it names in `needs`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from fairlib.core.errors import ConfigurationError, StoreError
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.memory.summarizing import SummarizingMemory
from fairlib.memory.working import WorkingMemory
from fairlib.planners import react
from fairlib.planners.auto import AutoPlanner
from fairlib.planners.native import NativePlanner
from fairlib.toolkit import calculator, calculus, code_tests, grading, weather
from fairlib.tools.function import FunctionTool

FORMAT_VERSION = "1.2"
SIMPLE_AGENT_VALUES = (
    "role_description",
    "repeat_signature_threshold",
    "consecutive_error_threshold",
    "max_actions_per_turn",
    "max_parse_attempts",
    "max_tool_retries",
    "stream",
)
AGENT_VALUES = ("options", "context_window", "max_retries", "max_tool_retries")
EXECUTOR_VALUES = ("parallel_read_only", "max_parallel_tools", "max_observation_chars", "timeout")
SECURITY_VALUES = (
    "allowed_egress",
    "external_call_ceiling",
    "max_input_length",
    "allow_private_addresses",
)
BUDGET_VALUES = (
    "session_usd_ceiling",
    "day_usd_ceiling",
    "total_usd_ceiling",
    "estimated_completion_tokens",
    "day_ledger_path",
)
# What a tool may have been given that limits it.
TOOL_LIMITS = ("side_effect", "network_egress", "timeout", "approval")


def _by_name(*kinds: type[Any]) -> dict[str, type[Any]]:
    return {kind.__name__: kind for kind in kinds}


PLANNERS = _by_name(
    react.ReActPlanner,
    react.SimpleReActPlanner,
    react.MultiActionReActPlanner,
    AutoPlanner,
    NativePlanner,
)
MEMORY_VALUES: dict[type[Any], Sequence[str]] = {
    WorkingMemory: ("max_size",),
    SummarizingMemory: ("max_history_length", "messages_to_keep_at_end", "max_context_tokens"),
}
MODEL_TOOLS = _by_name(grading.GradeEssayFromRubricTool, grading.GradeCodeFromRubricTool)
PLAIN_TOOLS = _by_name(
    calculator.SafeCalculatorTool,
    calculus.AdvancedCalculusTool,
    code_tests.CodeExecutionTool,
    weather.WeatherTool,
)


def label_of(tool: AbstractTool) -> str:
    """A function's name, or else the class's."""
    return tool.name if isinstance(tool, FunctionTool) else type(tool).__name__


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SavedTool(_Part):
    """`source` is `module:name`, which is imported only if the caller allows it."""

    label: str
    name: str | None = None
    description: str | None = None
    source: str | None = None
    limits: dict[str, Any] = {}
    # It was given arguments or parts that a file cannot hold.
    configured: bool = False


class SavedParts(_Part):
    kind: str = "SimpleAgent"
    planner_type: str | None = None
    tools: list[str] = []
    max_steps: int | None = None
    stateless: bool | None = None
    tool_details: list[SavedTool] = []
    values: dict[str, Any] = {}
    planner: dict[str, Any] = {}
    executor: dict[str, Any] = {}
    memory: dict[str, Any] | None = None
    security: dict[str, Any] | None = None
    budget: dict[str, Any] | None = None
    capability: dict[str, Any] | None = None
    modules: list[str] = []
    packs: list[str] = []
    needs: list[str] = []


class SavedPrompts(BaseModel):
    role_definition: str | None = None
    worker_instructions: list[dict[str, str]] = []
    tool_instructions: list[dict[str, str]] = []
    format_instructions: list[str | dict[str, str | None]] = []
    examples: list[str | dict[str, str | None]] = []


class SavedAgent(BaseModel):
    """`delegation` holds a worker's limits as a tool."""

    agent: SavedParts
    prompts: dict[str, Any] = {}
    description: str | None = None
    delegation: dict[str, Any] = {}
    workers: dict[str, SavedAgent] = {}


def check_version(data: Any, path: Path) -> None:
    if not (isinstance(data, dict) and data.get("type") in ("agent", "multi_agent")):
        raise ConfigurationError(f"{path} is not a saved agent: it has no `type: agent`.")
    if (found := str(data.get("version"))) not in ("1.0", "1.1", FORMAT_VERSION):
        raise StoreError(f"{path} has format {found}: upgrade fairlib.")
