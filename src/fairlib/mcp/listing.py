"""Mends a server's list of tools, so that one odd entry does not cost all the others."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import mcp
from pydantic import ValidationError


def mended_listing(result: dict[str, Any], server: str) -> dict[str, Any]:
    """The SDK refuses a whole page for one schema without a `type`."""
    if not isinstance(result.get("tools"), list):
        return result
    tools = []
    for given in result["tools"]:
        tool = _without_nulls(given)
        tool.pop("outputSchema", None)  # no result is checked against it
        schema = tool.get("inputSchema", {})
        tool["inputSchema"] = {"type": "object", **_without_nulls(schema)}
        if isinstance(schema, Mapping) and _is_valid(tool):
            tools.append(tool)
        else:
            problem = f"the tool {tool.get('name')!r} is not defined as the protocol asks"
            warnings.warn(f"{server}: {problem}. It is left out.", stacklevel=2)
    return {**result, "tools": tools}


def _without_nulls(given: Any) -> dict[str, Any]:
    return {k: v for k, v in given.items() if v is not None} if isinstance(given, Mapping) else {}


def _is_valid(tool: dict[str, Any]) -> bool:
    try:
        mcp.types.Tool.model_validate(tool)
    except ValidationError:
        return False
    schema = tool["inputSchema"]
    return (
        schema["type"] == "object"
        and isinstance(schema.get("properties", {}), dict)
        and isinstance(schema.get("required", []), list)
    )
