"""Finds out whether a chat template shows the model its tools, its calls and their results."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from typing import Any

from fairlib.core.errors import DegradedResponse

# Gives the JSON at a path under the server's root, and posts the body if there is one.
Fetch = Callable[[str, dict[str, Any] | None], Awaitable[dict[str, Any]]]

_MARKS = {"tools": "zqtool", "calls": "zqargument", "results": "zqresult"}
_ID, _NAME = "a1b2c3d4e", "look_up"
_CALL = {"name": _NAME, "arguments": f'{{"word": "{_MARKS["calls"]}"}}'}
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
            "function": {"name": _NAME, "description": _MARKS["tools"], "parameters": _SCHEMA},
        }
    ],
}
# How a call opens, and how it goes on to the end of the tool's name.
_CALL_OPENINGS = [("<tool_call>", '\n{"name": "%s",'), ("<tool_call>", "\n<function=%s>")]


async def _by_llamacpp(fetch: Fetch, model: str) -> str:
    return str((await fetch("/apply-template", {"model": model, **PROBE}))["prompt"])


async def _by_vllm(fetch: Fetch, model: str) -> str:
    tokens = (await fetch("/tokenize", {"model": model, **PROBE}))["tokens"]
    return str((await fetch("/detokenize", {"model": model, "tokens": tokens}))["prompt"])


# By the `owned_by` in a server's list of models.
_RENDERERS = {"llamacpp": _by_llamacpp, "vllm": _by_vllm}


async def rendered_probe(fetch: Fetch, model: str) -> str | None:
    """None where the server cannot be asked, as behind a proxy that serves chat alone."""
    try:
        owner = (await fetch("/v1/models", None))["data"][0]["owned_by"]
        return await _RENDERERS[owner](fetch, model)
    except (KeyError, IndexError, TypeError):
        return None
    except DegradedResponse as error:
        if error.kind is error.Kind.CONNECTION:
            raise
        # Some templates raise an error at a role that they do not know.
        return "" if "jinja" in str(error).lower() else None


def dropped_from(prompt: str | None) -> list[str]:
    """What the rendered probe lacks, of tools, calls and results."""
    return [part for part, mark in _MARKS.items() if prompt is not None and mark not in prompt]


def call_opening(prompt: str | None) -> tuple[str, str] | None:
    """The row of `_CALL_OPENINGS` that the rendered probe follows."""
    return next((row for row in _CALL_OPENINGS if "".join(row) % _NAME in (prompt or "")), None)


def ollama_drops_calls(card: dict[str, Any]) -> bool:
    """Ollama lists `tools` as an ability of any template that reads them, and has no renderer
    in its documented API. So the template's text, in Go or Jinja, is searched."""
    template = str(card.get("template") or "")
    is_built_in = card.get("renderer") or "\nRENDERER " in str(card.get("modelfile"))
    reads_tools, reads_calls = (re.search(w, template, re.I) for w in (r"\btools\b", "tool_?calls"))
    return bool(reads_tools and not reads_calls and not is_built_in)
