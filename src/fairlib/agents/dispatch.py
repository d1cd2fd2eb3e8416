"""One call that a program makes in a session, through the same gate as the model's calls."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fairlib.agents.calls import RunCalls
from fairlib.agents.log import SessionLog
from fairlib.agents.run import Run
from fairlib.agents.setup import Setup
from fairlib.core.interfaces.tools import AbstractTool, AbstractToolRegistry
from fairlib.core.message import Action
from fairlib.core.types import ToolCallResult
from fairlib.tools.registry import BaseRegistry


class _DirectCall(RunCalls):
    """It is no part of the conversation, so it is not recorded and cannot wait for approval."""

    in_turn = False
    step = None
    result: ToolCallResult

    def was_interrupted(self, call: Action) -> bool:
        return False

    async def started(self, call: Action, arguments: Any) -> None:
        pass

    async def finished(self, result: ToolCallResult) -> None:
        self.result = result

    def owns(self, error: Exception) -> bool:
        return False


class GatedTools(BaseRegistry):
    """An agent's tools, each call of which goes through that agent's gate."""

    def __init__(
        self, tools: AbstractToolRegistry, setup: Setup, log: Callable[[], SessionLog]
    ) -> None:
        self._tools = tools
        self._setup = setup
        self._log = log

    def get_all_tools(self) -> Mapping[str, AbstractTool]:
        return self._tools.get_all_tools()

    async def _settle(self, call: Action) -> ToolCallResult:
        async with self._log().writing() as writer:
            run = Run(self._setup, writer, f"run_{secrets.token_hex(8)}")
            scope, call = _DirectCall(run), replace(call, call_id=f"call_{secrets.token_hex(12)}")
            with run.meter.running():
                await self._setup.executor.asettle([call], scope)
            if spent := run.meter.take():
                await writer.append(spent)
        return scope.result
