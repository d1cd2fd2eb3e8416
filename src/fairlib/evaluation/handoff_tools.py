"""The tools that a case's calls are judged by, across an agent's hand-offs."""

from __future__ import annotations

from fairlib.agents.agent import Agent
from fairlib.agents.handoffs import reachable
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.runtime.handoffs import handoff_tool_name
from fairlib.tools.function import tool
from fairlib.tools.registry import BaseRegistry


def _hand_off() -> None:
    """Stands for a hand-off, whose real tool exists only in a run."""


class ReachableTools(BaseRegistry):
    """Read at each use, since a module's tools appear when it starts. The earlier agent's win."""

    def __init__(self, first: Agent) -> None:
        self._agents = reachable(first)
        names = {handoff_tool_name(name) for agent in self._agents for name in agent.handoffs}
        self._handoffs = {name: tool(_hand_off, name=name, effect="read_only") for name in names}

    def get_all_tools(self) -> dict[str, AbstractTool]:
        found: dict[str, AbstractTool] = {**self._handoffs}
        for agent in reversed(self._agents):
            found |= agent.tools.get_all_tools()
        return found
