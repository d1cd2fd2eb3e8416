"""The parts of the function-calling format that OpenAI's and Ollama's APIs share."""

from __future__ import annotations

import functools
import hashlib
import math
import re
from collections.abc import Sequence
from typing import Any

from fairlib.core.jsontext import BrokenJSON, read_whole
from fairlib.core.message import Action, DoneReason
from fairlib.core.types import ToolSpec
from fairlib.models.http import encoded

FIRST_TOKEN_CHOICES = 5
_DONE_REASONS = {
    "stop": DoneReason.STOP,
    "eos": DoneReason.STOP,
    "length": DoneReason.LENGTH,
    "model_length": DoneReason.LENGTH,
    "tool_calls": DoneReason.TOOL_CALLS,
    "function_call": DoneReason.TOOL_CALLS,
    "content_filter": DoneReason.CONTENT_FILTER,
}


def done_reason(raw: str | None, has_calls: bool) -> DoneReason:
    reason = _DONE_REASONS.get(raw or "", DoneReason.OTHER)
    return DoneReason.TOOL_CALLS if has_calls and reason is DoneReason.STOP else reason


@functools.lru_cache(maxsize=4096)
def wire_name(name: str) -> str:
    """A name that every provider takes. It depends on the tool's name alone."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:55]}_{digest}"


def own_name(sent_name: str, tools: Sequence[ToolSpec]) -> str:
    return next((tool.name for tool in tools if wire_name(tool.name) == sent_name), sent_name)


@functools.lru_cache(maxsize=1024)
def encoded_tool(tool: ToolSpec) -> bytes:
    function = {
        "name": wire_name(tool.name),
        "description": tool.description,
        "parameters": {"properties": {}, **tool.parameters},
    }
    return encoded({"type": "function", "function": function})


def replayed_arguments(call: Action) -> dict[str, Any]:
    """A call's input as the JSON object that providers insist on, whichever planner made it."""
    value = call.tool_input
    if isinstance(value, str):
        try:
            value = read_whole(value)
        except BrokenJSON:
            value = value.strip() or None
    return value if isinstance(value, dict) else {} if value is None else {"input": value}


def odds_metadata(logprobs: Sequence[Any]) -> dict[str, Any]:
    """How sure the model was, from a provider's per-token entries."""
    if not logprobs:
        return {}
    choices = logprobs[0].get("top_logprobs") or [logprobs[0]]
    return {
        "first_tokens": {choice["token"]: math.exp(choice["logprob"]) for choice in choices},
        "token_logprobs": [entry["logprob"] for entry in logprobs],
    }
