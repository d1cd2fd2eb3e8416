"""Each block renders one part of a prompt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fairlib.core.message import Message


@dataclass
class RoleDefinition:
    text: str

    def render(self) -> str:
        return self.text


@dataclass
class FormatInstruction:
    text: str
    name: str | None = None

    def render(self) -> str:
        return self.text


@dataclass
class Example:
    text: str
    name: str | None = None

    def render(self) -> str:
        return self.text


@dataclass
class ToolInstruction:
    name: str
    description: str

    def render(self) -> str:
        return f"- {self.name}: {self.description}"


@dataclass
class WorkerInstruction:
    name: str
    role_description: str

    def render(self) -> str:
        return f"- {self.name}: {self.role_description}"


@dataclass
class History:
    history: Sequence[Message]

    def render(self) -> str:
        return "\n".join(f"{message.role}: {message.content}" for message in self.history)


@dataclass
class AgentCapability:
    """What an agent is good for, in the words that its manager reads."""

    name: str
    primary_function: str
    capabilities: Sequence[str] = ()
    limitations: Sequence[str] = ()
    input_format: str = ""
    output_format: str = ""
    example_tasks: Sequence[str] = ()
    delegation_keywords: Sequence[str] = ()
    tools: Sequence[str] = ()

    def to_worker_instruction(self) -> WorkerInstruction:
        return WorkerInstruction(self.name, self.primary_function)

    def to_detailed_description(self) -> str:
        details = {
            "Can": "; ".join(self.capabilities),
            "Cannot": "; ".join(self.limitations),
            "Input": self.input_format,
            "Output": self.output_format,
            "Example tasks": "; ".join(self.example_tasks),
            "Keywords": ", ".join(self.delegation_keywords),
            "Tools": ", ".join(self.tools),
        }
        lines = [f"{label}: {text}" for label, text in details.items() if text]
        return "\n".join([f"{self.name}: {self.primary_function}", *lines])
