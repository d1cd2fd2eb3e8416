"""Reads a provider's refusal: its cause, the wait that it asks for, and the feature it lacks."""

from __future__ import annotations

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import httpx2

_REFUSALS = {
    "tools_in_chat": r"tools.{0,120}/v1/(chat/completions|responses)",
    "replayed_reasoning": r"invalid .?signature.? in .?thinking|bound to a different conversation",
    "tools": (
        r"n[o']t support(ed)? (tool|function)|(tool|function)[\w ]{0,20} not supported"
        r"|enable-auto-tool-choice|requires --jinja|support tool use"
    ),
    "response_schema": (
        r"response_format|output_config\.format|output format|json_schema|\bgrammar\b|in format\b"
        r"|outputConfig"
    ),
    "logprobs": r"logprobs",
}
_STATUS_OF_CODE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "validationException": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "throttlingException": 429,
}


def refused_feature(status: int, text: str, features: Sequence[str]) -> str | None:
    """Which of the features that a request used the refusal names, if any."""
    if "path" in features and status in (404, 405) and not re.search("model|deploy", text, re.I):
        return "path"
    named = (name for name in _REFUSALS if name in features)
    return next((name for name in named if re.search(_REFUSALS[name], text[:2000], re.I)), None)


def status_in(error: dict[str, Any]) -> int:
    """The status of an error that came inside a successful response."""
    code = error.get("code") or error.get("type")
    return code if isinstance(code, int) else _STATUS_OF_CODE.get(str(code), 500)


def error_text(payload: Any) -> str:
    upstream = None
    if isinstance(payload, list) and len(payload) == 1:  # as Google's streams have it
        payload = payload[0]
    while isinstance(payload, dict) and (
        inner := payload.get("error") or payload.get("message") or payload.get("Message")
    ):
        if isinstance(payload.get("metadata"), dict):  # OpenRouter
            upstream = payload["metadata"].get("raw")
        payload = inner
    text = payload if isinstance(payload, str) else json.dumps(payload)
    return (
        f"{text}: {upstream if isinstance(upstream, str) else error_text(upstream)}"
        if upstream
        else text
    )


def token_limit_in(text: str) -> int | None:
    """The most tokens that the account may send at once, where a refusal gives it."""
    limit = re.search(r"Limit:? (\d{3,9}), Requested:? \d", text)
    return int(limit[1]) if limit else None


def asked_wait(response: httpx2.Response) -> float | None:
    """Seconds, from a header as a number or a date, or from the body as Gemini gives them."""
    header = response.headers.get("retry-after", "")
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', response.text)
    readings: list[Callable[[], float]] = [
        lambda: float(response.headers.get("retry-after-ms", "")) / 1000,
        lambda: float(header),
        lambda: email.utils.parsedate_to_datetime(header).timestamp() - time.time(),
        lambda: float(in_body[1] if in_body else ""),
    ]
    for reading in readings:
        with contextlib.suppress(ValueError):
            return max(0.0, reading())
    return None
