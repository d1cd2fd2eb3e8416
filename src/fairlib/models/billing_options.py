"""Reads from a request's options what will be billed besides plain tokens."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fairlib.core.message import Usage

# What a budget assumes of the provider's own search, whose results are billed as prompt.
ASSUMED_SEARCHES = 3
TOKENS_A_SEARCH = 5_000
_SEARCH = re.compile("web_?search|google_?search", re.IGNORECASE)
_CONTAINER = re.compile("code_?(interpreter|execution)|shell$", re.IGNORECASE)
_CACHE_OPTIONS = ("cache_control", "prompt_cache_options")
_LONG_LIVES = ("1h", "12h")


def _fields(options: Mapping[str, Any]) -> Mapping[str, Any]:
    extra = options.get("extra_body")
    return {**options, **extra} if isinstance(extra, Mapping) else options


def asked_tier(options: Mapping[str, Any]) -> str | None:
    fields = _fields(options)
    if fields.get("speed") == "fast":
        return "fast"
    tier = fields.get("service_tier") or fields.get("serviceTier")
    tier = tier.get("type") if isinstance(tier, Mapping) else tier  # as Bedrock writes it
    return tier.lower() if isinstance(tier, str) else None


def _asked_extras(options: Mapping[str, Any]) -> Usage:
    """The tier and the uses of the provider's own tools that a request may be billed for."""
    fields = _fields(options)
    listed = [*(options.get("tools") or ()), *(fields.get("tools") or ())]
    searches, containers = ASSUMED_SEARCHES if "web_search_options" in fields else 0, 0
    for tool in {id(tool): tool for tool in listed if isinstance(tool, Mapping)}.values():
        # Gemini names a tool by its key.
        kinds = [str(tool["type"])] if "type" in tool else list(tool)
        if any(map(_SEARCH.match, kinds)):
            most = tool.get("max_uses") or fields.get("max_tool_calls")
            searches += most if isinstance(most, int) else ASSUMED_SEARCHES
        containers += any(map(_CONTAINER.match, kinds))
    return Usage(web_searches=searches, code_sessions=containers, service_tier=asked_tier(options))


def possible_usages(options: Mapping[str, Any], prompt_tokens: int) -> tuple[Usage, Usage]:
    """A request before its reply, with none of the prompt cached, and with all of it written."""
    extras, fields = _asked_extras(options), _fields(options)
    prompt = prompt_tokens + TOKENS_A_SEARCH * (extras.web_searches or 0)
    caches = (fields.get(name) for name in _CACHE_OPTIONS)
    is_long = any(isinstance(c, Mapping) and c.get("ttl") in _LONG_LIVES for c in caches)
    plain = replace(extras, prompt_tokens=prompt)
    return plain, replace(
        plain, cache_write_tokens=prompt, long_cache_write_tokens=prompt if is_long else None
    )
