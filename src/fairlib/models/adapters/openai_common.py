"""What OpenAI's two formats share: answer schemas, counts, citations and Azure's addresses."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import httpx2

from fairlib.core.message import Usage
from fairlib.core.schema import Schema
from fairlib.core.schema_dialects import strict
from fairlib.models.adapters.reply_parts import ReplyParts
from fairlib.models.profiles import Profile


def answer_format(schema: Schema, profile: Profile) -> dict[str, Any]:
    """OpenAI enforces a schema only if it is strict."""
    closed = strict(schema, for_tool=False, ranges=True) if profile.strict_tools else None
    return {"name": "reply", "schema": closed or schema, **({"strict": True} if closed else {})}


def usage_from(counts: dict[str, Any], prompt: str, reply: str) -> Usage:
    """`prompt` and `reply` are the format's names for the two counts."""
    cache = counts.get(f"{prompt}_details") or {}
    # The second and third are DeepSeek's and Mistral's.
    read = (cache.get("cached_tokens"), *map(counts.get, _OTHER_CACHE_COUNTS))
    return Usage(
        counts.get(prompt),
        counts.get(reply),
        cache_read_tokens=max((count for count in read if count is not None), default=None),
        cache_write_tokens=cache.get("cache_write_tokens"),
        cost=_reported_cost(counts),
        reasoning_tokens=(counts.get(f"{reply}_details") or {}).get("reasoning_tokens"),
        long_cache_write_tokens=(cache.get("cache_write_tokens_details") or {}).get(_LONG_CACHE),
    )


_OTHER_CACHE_COUNTS = ("prompt_cache_hit_tokens", "num_cached_tokens")
_LONG_CACHE = "ttl_12h_tokens"


def _reported_cost(counts: dict[str, Any]) -> float | None:
    """With the user's own key behind it, OpenRouter's `cost` is only its fee."""
    upstream = (counts.get("cost_details") or {}).get("upstream_inference_cost")
    bills = (counts.get("cost"), upstream if counts.get("is_byok") else None)
    return float(sum(bill for bill in bills if isinstance(bill, int | float) and bill > 0)) or None


def add_citations(annotations: Iterable[dict[str, Any]] | None, parts: ReplyParts) -> None:
    for annotation in annotations or ():
        if annotation.get("type") == "url_citation":
            cited = annotation.get("url_citation") or annotation
            parts.add_source(cited.get("url"), cited.get("title"), cited.get("content"))


def azure_root(url: httpx2.URL) -> str:
    """The path of an Azure resource, from that of any of its APIs."""
    return re.sub(r"(/openai(/.*)?|/v1)$", "", url.path.rstrip("/"))
