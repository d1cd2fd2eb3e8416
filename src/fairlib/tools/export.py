"""Our tools in the forms that other loops take."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from fairlib.core.errors import ConfigurationError, require_extra
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.sync import run_sync
from fairlib.models.profiles import profile_for
from fairlib.models.providers import PROVIDERS
from fairlib.models.wire import tool_definition

Dispatch = Callable[[str, dict[str, Any]], Awaitable[Any]]

_WITH_A_FORMAT = [name for name, row in PROVIDERS.items() if row.profile.get("wire") != "none"]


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
    from langchain_core.tools import BaseTool, StructuredTool, ToolException

    class Exported(StructuredTool):  # type: ignore[misc]
        # The inherited methods would take an argument named `config` for LangChain's own.
        def _run(self, /, **arguments: Any) -> Any:
            return run_sync(self._arun(**arguments))

        async def _arun(self, /, **arguments: Any) -> Any:
            reply = await dispatch(self.name, arguments)
            if "error" in reply:
                raise ToolException(reply["error"]["message"])
            return reply["value"]

        async def ainvoke(self, input: Any, config: Any = None, **options: Any) -> Any:
            return await BaseTool.ainvoke(self, input, config, **options)

    functions = (
        copy.deepcopy(tool_definition(tool.tool_spec, "chat")["function"]) for tool in tools
    )
    return [
        Exported(args_schema=function.pop("parameters"), handle_tool_error=True, **function)
        for function in functions
    ]
