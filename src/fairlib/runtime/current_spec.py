"""What a run works with now: its agent's parts, with the changes that its log calls for."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.interfaces.tools import AbstractTool, AbstractToolRegistry
from fairlib.core.types import ToolSpec
from fairlib.runtime.client_tools import ClientTool
from fairlib.runtime.spec import RunSpec
from fairlib.tools.executor import ToolExecutor


class _RunTools(AbstractToolRegistry):
    """The agent's own win, also over a name that they take after the run began."""

    def __init__(self, own: AbstractToolRegistry, client_tools: Sequence[dict[str, Any]]) -> None:
        self._own = own
        self._clients = [ClientTool(ToolSpec(**fields)) for fields in client_tools]

    def get_all_tools(self) -> dict[str, AbstractTool]:
        tools = dict(self._own.get_all_tools())
        for tool in self._clients:
            tools.setdefault(tool.name, tool)
        return tools


def current_spec(spec: RunSpec, client_tools: Sequence[dict[str, Any]]) -> RunSpec:
    if not client_tools:
        return spec
    assert spec.tools and spec.planner_for and isinstance(spec.executor, ToolExecutor)
    executor = copy.copy(spec.executor)  # it must still know of the writes that were abandoned
    executor.tool_registry = tools = _RunTools(spec.tools, client_tools)
    return replace(spec, tools=tools, executor=executor, planner=spec.planner_for(tools))
