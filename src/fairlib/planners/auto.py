"""Picks the planner from what the model can do, afresh for each request."""

from __future__ import annotations

from collections.abc import Sequence

from fairlib.core.interfaces.planner import PlannedStep
from fairlib.core.message import Message
from fairlib.planners.base import ModelPlanner
from fairlib.planners.exchange import Exchange
from fairlib.planners.guided import GuidedPlanner
from fairlib.planners.native import NativePlanner
from fairlib.planners.tagged import TaggedPlanner


class AutoPlanner(ModelPlanner):
    """Native calls where the model has them, and tags where it has not or its server refuses."""

    def _chosen(self, exchange: Exchange) -> ModelPlanner:
        able = exchange.capabilities
        kind: type[ModelPlanner] = NativePlanner if able.tool_calling else TaggedPlanner
        if kind is TaggedPlanner and able.constrained_calls and able.call_threshold is not None:
            kind = GuidedPlanner
        return kind(self.llm, self.tool_registry, self.prompt_builder)

    def _system(self, exchange: Exchange) -> Sequence[str | None]:
        return self._chosen(exchange)._system(exchange)

    async def _decide(self, exchange: Exchange) -> PlannedStep:
        return await self._chosen(exchange)._decide(exchange)

    def for_memory(self, message: Message) -> Message:
        return message
