"""Our tools in the forms that other loops take."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from fairlib.core.errors import ConfigurationError, require_extra
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.sync import run_sync
from fairlib.models.profiles import PROVIDERS, profile_for
from fairlib.models.wire import tool_definition

Dispatch = Callable[[str, dict[str, Any]], Awaitable[Any]]

_WITH_A_FORMAT = [name for name, row in PROVIDERS.items() if row.get("wire") != "embedded"]


def definitions(
    tools: Iterable[AbstractTool], provider: str, portable: bool | None, strict: bool
) -> list[dict[str, Any]]:
    name = str(provider).strip().lower().replace("_", "-")
    if name not in _WITH_A_FORMAT:
        known = ", ".join(_WITH_A_FORMAT)
        raise ConfigurationError(f"Unknown provider {provider!r}. Known: {known}.")
    row = profile_for(name, "")
    if strict and row.wire not in ("chat", "responses"):
        raise ConfigurationError(f"strict is for OpenAI's formats, not for {name}.")
    portable = row.portable_schema if portable is None else portable
    return copy.deepcopy([tool_definition(t.tool_spec, row.wire, portable, strict) for t in tools])


def langchain_tools(tools: Iterable[AbstractTool], dispatch: Dispatch) -> list[Any]:
    require_extra("langchain", "A LangChain tool", "langchain_core")
    from langchain_core.tools import StructuredTool, ToolException

    def converted(tool: AbstractTool) -> Any:
        async def acall(**arguments: Any) -> Any:
            reply = await dispatch(tool.name, arguments)
            if "error" in reply:
                raise ToolException(reply["error"]["message"])
            return reply["value"]

        function = copy.deepcopy(tool_definition(tool.tool_spec, "chat")["function"])
        return StructuredTool(
            name=function["name"],
            description=function["description"],
            args_schema=function["parameters"],
            func=lambda **arguments: run_sync(acall(**arguments)),
            coroutine=acall,
            handle_tool_error=True,
        )

    return list(map(converted, tools))
