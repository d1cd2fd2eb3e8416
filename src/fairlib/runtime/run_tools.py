"""The tools of one run: its agent's own, those for hand-offs, and the client's."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.interfaces.tools import AbstractTool, AbstractToolRegistry
from fairlib.core.types import ToolSpec
from fairlib.runtime.client_tools import ClientTool
from fairlib.runtime.handoffs import HandoffTool
from fairlib.runtime.spec import RunSpec
from fairlib.tools.executor import ToolExecutor


class _RunTools(AbstractToolRegistry):
    def __init__(self, spec: RunSpec, client_tools: Sequence[dict[str, Any]]) -> None:
        assert spec.tools is not None
        self._own = spec.tools
        self._toolboxes = [each.toolbox for each in spec.chain if each.toolbox]
        self._more: list[AbstractTool] = [HandoffTool(spec, name) for name in spec.handoffs]
        self._more += [ClientTool(ToolSpec(**fields)) for fields in client_tools]

    def get_all_tools(self) -> dict[str, AbstractTool]:
        tools = dict(self._own.get_all_tools())
        for tool in self._more:  # the agent's own win, also a name that it takes mid-run
            tools.setdefault(tool.name, tool)
        return {n: t for n, t in tools.items() if all(box.permits(t) for box in self._toolboxes)}


def with_run_tools(spec: RunSpec, client_tools: Sequence[dict[str, Any]]) -> RunSpec:
    if not (client_tools or spec.handoffs or spec.handed_by):
        return spec
    assert spec.planner_for and isinstance(spec.executor, ToolExecutor)
    executor = copy.copy(spec.executor)  # it must still know of the writes that were abandoned
    executor.tool_registry = tools = _RunTools(spec, client_tools)
    return replace(spec, tools=tools, executor=executor, planner=spec.planner_for(tools))
