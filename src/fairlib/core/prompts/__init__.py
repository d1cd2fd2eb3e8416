"""The blocks that a system prompt is made of."""

from fairlib.core.prompts.blocks import (
    AgentCapability,
    Example,
    FormatInstruction,
    History,
    RoleDefinition,
    ToolInstruction,
    WorkerInstruction,
)
from fairlib.core.prompts.builder import PromptBuilder

__all__ = [
    "AgentCapability",
    "Example",
    "FormatInstruction",
    "History",
    "PromptBuilder",
    "RoleDefinition",
    "ToolInstruction",
    "WorkerInstruction",
]
