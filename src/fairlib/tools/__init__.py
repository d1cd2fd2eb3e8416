"""Defining tools, finding them and running them.

The functions here are a registry's methods, on the built-in tools that need no set-up.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairlib.tools.registry import ToolRegistry


@functools.cache
def _built_in() -> ToolRegistry:
    # By name, since the toolkit is built on this package.
    registry: ToolRegistry = importlib.import_module("fairlib.toolkit.built_in").built_in_tools()
    return registry


def for_provider(
    name: str, *, portable: bool | None = None, strict: bool = False
) -> list[dict[str, Any]]:
    return _built_in().for_provider(name, portable=portable, strict=strict)


def openai(portable: bool = False, *, strict: bool = False) -> list[dict[str, Any]]:
    return _built_in().openai(portable, strict=strict)


def anthropic() -> list[dict[str, Any]]:
    return _built_in().anthropic()


def gemini() -> list[dict[str, Any]]:
    return _built_in().gemini()


def langchain() -> list[Any]:
    return _built_in().langchain()


def dispatch(name: str, arguments: Mapping[str, Any] | str | None = None) -> Any:
    return _built_in().dispatch(name, arguments)


async def adispatch(name: str, arguments: Mapping[str, Any] | str | None = None) -> Any:
    return await _built_in().adispatch(name, arguments)
