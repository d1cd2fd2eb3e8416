"""Finds out whether a chat template shows the model its tools, its calls and their results."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from fairlib.core.errors import DegradedResponse

Fetch = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]

_MARKS = {"tools": "zqtool", "calls": "zqargument", "results": "zqresult"}
_ID = "a1b2c3d4e"
_CALL = {"name": "look_up", "arguments": f'{{"word": "{_MARKS["calls"]}"}}'}
_SCHEMA = {"type": "object", "properties": {"word": {"type": "string", "description": "A word."}}}
PROBE: dict[str, Any] = {
    "messages": [
        {"role": "user", "content": "Look it up."},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": _ID, "type": "function", "function": _CALL}],
        },
        {"role": "tool", "tool_call_id": _ID, "content": _MARKS["results"]},
    ],
    "tools": [
        {
            "type": "function",
            "function": {"name": "look_up", "description": _MARKS["tools"], "parameters": _SCHEMA},
        }
    ],
}


async def _by_llamacpp(fetch: Fetch, model: str) -> str:
    return str((await fetch("/apply-template", {"model": model, **PROBE}))["prompt"])


async def _by_vllm(fetch: Fetch, model: str) -> str:
    tokens = (await fetch("/tokenize", {"model": model, **PROBE}))["tokens"]
    return str((await fetch("/detokenize", {"model": model, "tokens": tokens}))["prompt"])


RENDERERS = {"llamacpp": _by_llamacpp, "vllm": _by_vllm}


def dropped_from(prompt: str) -> list[str]:
    """What the rendered probe lacks, of tools, calls and results."""
    return [part for part, mark in _MARKS.items() if mark not in prompt]


async def dropped_by_server(renderer: str, fetch: Fetch, model: str) -> list[str]:
    """Empty too where the server does not say, as behind a proxy that serves chat alone."""
    try:
        return dropped_from(await RENDERERS[renderer](fetch, model))
    except KeyError:
        return []
    except DegradedResponse as error:
        if error.kind in (error.Kind.CONNECTION, error.Kind.TIMEOUT):
            raise
        # Some templates raise an error at a role that they do not know.
        return list(_MARKS) if "jinja" in str(error).lower() else []
