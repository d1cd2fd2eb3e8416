"""Which tools only read, and which parameters name a record. Few programs declare either."""

from __future__ import annotations

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.types import SideEffect, ToolSpec
from fairlib.planners.exchange import Exchange
from fairlib.planners.guardrails.arguments import is_key
from fairlib.planners.guardrails.choices import LIKELY, POSSIBLE, SURE, Odds, odds_of, quoted
from fairlib.planners.guardrails.keys import PATH, kind_of

# A write that is taken for a read would go unchecked.
_MAY_READ, _SURELY_READS = 0.2, 0.8
_REPLACES = 0.8
# Each model is asked once. Its odds are kept by the text of the question.
_answers: WeakKeyDictionary[object, dict[str, Odds]] = WeakKeyDictionary()


class ToolFacts:
    def __init__(
        self, exchange: Exchange, shown: Mapping[str, ToolSpec], tools: Mapping[str, AbstractTool]
    ) -> None:
        self._exchange, self._shown, self._tools = exchange, shown, tools
        self.reads = {name for name, tool in tools.items() if tool.side_effect.is_read}

    async def find_reads(self) -> None:
        """Where no tool says that it only reads, the model is asked which do."""
        if self.reads or not self._exchange.uses("follow_through"):
            return
        for name in self._shown:
            if await self._seems_to_read(name):
                self.reads.add(name)

    async def may_read(self, name: str) -> bool:
        """Only a tool that declares no effect is in doubt. Two questions must then agree."""
        gets = await self._odds_of_reading(name)
        if not _MAY_READ <= gets < _SURELY_READS:
            return gets >= _SURELY_READS
        # A calculation may suit either method.
        return (await self.kind_of_tool(name, "")).of("lookup") >= LIKELY

    async def _seems_to_read(self, name: str) -> bool:
        """A tool that takes values may store them, so it needs higher odds than a listing."""
        if not await self.may_read(name):
            return False
        gets = await self._odds_of_reading(name)
        if gets >= _SURELY_READS or not self._shown[name].parameters.get("required"):
            return True
        return gets >= LIKELY and (await self.kind_of_tool(name, "")).of("lookup") >= SURE

    async def _odds_of_reading(self, name: str) -> float:
        if (effect := self._tools[name].side_effect) is not SideEffect.EXTERNAL:
            return float(effect.is_read)
        material = f"{name}: {quoted(self._shown[name].description)}"
        return (await self._ask_once("guardrail_tool_effect", material)).of("get")

    async def kind_of_tool(self, name: str, instructions: str) -> Odds:
        about = quoted(self._shown[name].description)
        material = f"Instructions: {quoted(instructions)}\nTool: {name}: {about}"
        return await self._ask_once("guardrail_tool_kind", material)

    def is_key(self, parameter: str) -> bool:
        """Whether it is known to name a record: by its name, or by the model's word.

        A read's may as well be a text to search for, so that takes higher odds.
        """
        if is_key(parameter) or kind_of(parameter) == PATH:
            return True
        if not self._exchange.capabilities.small:
            return False
        answers = _answers.get(self._exchange.model, {})
        return any(
            odds.of("id") >= (LIKELY if name in self.reads else POSSIBLE)
            for name, tool in self._shown.items()
            if parameter in tool.parameters.get("required", ())
            and (odds := answers.get(_about(tool, parameter)))
        )

    async def ask_if_key(self, tool: ToolSpec, parameter: str) -> bool:
        """The model is asked only if another tool could look the key up."""
        field = tool.parameters.get("properties", {}).get(parameter, {})
        is_open = parameter in tool.parameters.get("required", ()) and "enum" not in field
        is_open &= field.get("type") != "array"
        may_ask = self._exchange.capabilities.small and bool(self.reads - {tool.name})
        if is_open and may_ask and not self.is_key(parameter):
            await self._ask_once("guardrail_parameter_kind", _about(tool, parameter))
        return self.is_key(parameter)

    async def replaces(self, tool: ToolSpec, parameter: str) -> bool:
        """Whether it stores the parameter, as a move does a room. A refund only uses its amount."""
        material = f"{_function(tool)}\nParameter: {parameter}"
        return (await self._ask_once("guardrail_replaces", material)).of("yes") >= _REPLACES

    async def _ask_once(self, slot: str, material: str) -> Odds:
        answers = _answers.setdefault(self._exchange.model, {})
        if material not in answers:
            answers[material] = await odds_of(self._exchange, slot, material)
        return answers[material]


def _function(tool: ToolSpec) -> str:
    names = ", ".join(tool.parameters.get("properties", {}))
    return f"Function: {tool.name}({names}): {quoted(tool.description)}"


def _about(tool: ToolSpec, parameter: str) -> str:
    field = tool.parameters.get("properties", {}).get(parameter, {})
    described = f": {quoted(field['description'])}" if field.get("description") else ""
    return f"{_function(tool)}\nParameter: {parameter} ({field.get('type', 'any')}){described}"
