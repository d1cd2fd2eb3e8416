"""One call that a program makes in a session, through the same gate as the model's calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fairlib.agents.callers import inside
from fairlib.agents.calls import RunCalls
from fairlib.agents.log import SessionLog
from fairlib.agents.run import Run
from fairlib.agents.setup import Setup
from fairlib.core.ids import new_call_id, new_run_id
from fairlib.core.interfaces.tools import AbstractTool, AbstractToolRegistry
from fairlib.core.message import Action
from fairlib.core.types import ToolCallResult
from fairlib.tools.registry import BaseRegistry
from fairlib.tools.results import capped, dispatch_reply, render


class _DirectCall(RunCalls):
    """It is no part of the conversation, so it is not recorded and cannot wait for approval.

    Its caller gets the whole value, so hooks and filters must see more than the capped text.
    """

    in_turn = False
    step = None
    result: ToolCallResult

    def was_interrupted(self, call: Action) -> bool:
        return False

    async def started(self, call: Action, arguments: Any) -> None:
        self._enter(call, read_only=False)

    async def after(self, arguments: Any, result: ToolCallResult, seconds: float) -> ToolCallResult:
        if not (result.succeeded and self.run.hooks):
            return await super().after(arguments, result, seconds)
        whole = replace(result, observation=render(result.value))
        whole = await super().after(arguments, whole, seconds)
        limit = self.run.setup.config.tool_dispatch.max_observation_chars
        return replace(whole, observation=capped(whole.observation, limit))

    def filtered(self, result: ToolCallResult) -> ToolCallResult:
        shown = super().filtered(result)
        if not (result.succeeded and self.run.text_filters()):
            return shown
        whole = replace(result, observation=render(dispatch_reply(result)["value"]))
        return replace(shown, value=super().filtered(whole).value)

    async def finished(self, result: ToolCallResult) -> None:
        self.result = result

    def owns(self, error: Exception) -> bool:
        return False


class GatedTools(BaseRegistry):
    """An agent's tools, each call of which goes through that agent's gate."""

    def __init__(
        self,
        tools: AbstractToolRegistry,
        setup: Setup,
        log: Callable[[], SessionLog],
        deps: Any = None,
    ) -> None:
        self._tools = tools
        self._setup = setup
        self._log = log
        self._deps = deps

    def get_all_tools(self) -> Mapping[str, AbstractTool]:
        return self._tools.get_all_tools()

    async def _settle(self, call: Action) -> ToolCallResult:
        async with self._log().writing() as writer:
            run = Run(self._setup, writer, new_run_id(), deps=self._deps)
            scope, call = _DirectCall(run), replace(call, call_id=new_call_id())
            try:
                with inside(run), run.meter.running():
                    await self._setup.executor.asettle([call], scope)
            finally:
                scope.abandon_all()
            if spent := run.meter.take():
                await writer.append(spent)
        return scope.result
