"""What the providers' formats have in common: names, ids, tool definitions and stop reasons."""

from __future__ import annotations

import functools
import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.jsontext import BrokenJSON, join_surrogates, read_whole
from fairlib.core.message import Action, DoneReason, Message
from fairlib.core.schema_dialects import for_gemini, portable, strict
from fairlib.core.schema_shapes import with_items, with_plain_root
from fairlib.core.types import ToolSpec

FIRST_TOKEN_CHOICES = 5
_REASONS = {
    DoneReason.STOP: "stop eos end_turn stop_sequence completed",
    DoneReason.LENGTH: (
        "length model_length max_tokens model_context_window_exceeded max_output_tokens "
        "max_messages reasoning_deadline_exceeded continuation pause_turn"
    ),
    DoneReason.TOOL_CALLS: "tool_calls function_call tool_use",
    DoneReason.CONTENT_FILTER: (
        "content_filter refusal safety recitation blocklist prohibited_content spii image_safety "
        "image_prohibited_content image_recitation model_armor escalation pup_limited_disabled "
        "guardrail_intervened content_filtered"
    ),
}
_DONE_REASONS = {word: reason for reason, words in _REASONS.items() for word in words.split()}
_SURROGATE = re.compile("[\ud800-\udfff]")
_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


def done_reason(raw: str | None, has_calls: bool) -> DoneReason:
    reason = _DONE_REASONS.get((raw or "").lower(), DoneReason.OTHER)
    return DoneReason.TOOL_CALLS if has_calls and reason is DoneReason.STOP else reason


def encoded(value: Any) -> bytes:
    text = _compact_json(value)
    try:
        return text.encode()
    except UnicodeEncodeError:  # providers refuse a lone surrogate, so send its escape as text
        return _SURROGATE.sub(lambda m: rf"\\u{ord(m[0]):x}", join_surrogates(text)).encode()


def json_body(fields: Mapping[str, Any], **encoded_lists: Sequence[bytes]) -> bytes:
    """A JSON object from plain fields, and from lists whose items are encoded already."""
    pieces = [encoded(fields)[:-1]]  # joined once, as a history can be megabytes long
    for key, items in encoded_lists.items():
        if items:
            comma = b"" if pieces == [b"{"] else b","
            pieces += [b'%b"%b":[' % (comma, key.encode()), b",".join(items), b"]"]
    return b"".join([*pieces, b"}"])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


@functools.lru_cache(maxsize=4096)
def wire_name(name: str) -> str:
    """A name that every provider takes. It depends on the tool's name alone."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name):
        return name
    plain = re.sub(r"^(?=[0-9-])|[^A-Za-z0-9_-]", "_", name)
    return f"{plain[:55]}_{_digest(name)[:8]}"


def own_name(sent_name: str, tools: Sequence[ToolSpec]) -> str:
    return next((tool.name for tool in tools if wire_name(tool.name) == sent_name), sent_name)


def tool_definition(
    tool: ToolSpec, wire: str, as_portable: bool = False, as_strict: bool = False
) -> dict[str, Any]:
    """A tool in one wire format. One that cannot be strict goes out as it is."""
    schema, rule = with_plain_root(with_items(tool.parameters))
    # Null for a key that is left out would count as given in an alternative.
    as_strict = as_strict and not rule and "allOf" not in tool.parameters
    if as_portable or wire == "gemini":
        schema = portable(schema) if as_portable else for_gemini(schema)
    else:
        schema = {"properties": {}, **schema}
    closed = strict(schema, for_tool=True, ranges=True) if as_strict else None
    description = "\n\n".join(filter(None, [tool.description, rule]))
    named = {"name": wire_name(tool.name), "description": description}
    if wire == "anthropic":
        return {**named, "input_schema": schema}
    if wire == "converse":  # Bedrock refuses an empty description
        stated = {key: value for key, value in named.items() if value}
        return {"toolSpec": {**stated, "inputSchema": {"json": schema}}}
    if wire == "gemini":
        return {**named, "parametersJsonSchema": schema}
    function = {**named, "parameters": closed or schema}
    if wire == "responses":  # strict unless it is told otherwise
        return {"type": "function", **function, "strict": closed is not None}
    return {"type": "function", "function": function | ({"strict": True} if closed else {})}


@functools.lru_cache(maxsize=1024)
def encoded_tool(tool: ToolSpec, wire: str, as_portable: bool, as_strict: bool) -> bytes:
    return encoded(tool_definition(tool, wire, as_portable, as_strict))


def call_id_of(item: Action | Message) -> str:
    """The id of a call, or of the call that a result answers, as the provider knows it."""
    if isinstance(item, Action):
        return item.provider_id or item.call_id or ""
    return item.metadata.get("provider_id") or item.tool_call_id or ""


@functools.cache
def _id_check(pattern: str) -> Callable[[str], object]:
    """Each request has all the ids of the one before."""
    return functools.lru_cache(maxsize=4096)(re.compile(pattern).fullmatch)


def with_valid_ids(messages: Sequence[Message], pattern: str) -> list[Message]:
    """The history with call ids that are unique and match `pattern`. Earlier ids never change."""
    valid = _id_check(pattern)
    # Most histories need no change, and this finds that out in a third of the time.
    made = [c.provider_id or c.call_id or "" for m in messages for c in m.tool_calls or ()]
    results = [m for m in messages if m.role == "tool"]
    answered = [m.name and (m.metadata.get("provider_id") or m.tool_call_id) for m in results]
    if made == answered and len(set(made)) == len(made) and all(map(valid, made)):
        return list(messages)
    result: list[Message] = []
    used: set[str] = set()
    waiting: dict[str | None, tuple[str, str]] = {}
    for message in messages:
        if message.tool_calls:
            ids, changed = [], False
            for call in message.tool_calls:
                sent = call_id_of(call)
                if sent in used or not valid(sent):
                    sent, changed = _digest(f"{sent} {len(used)}")[:9], True
                used.add(sent)
                waiting[call.call_id] = sent, call.tool_name
                ids.append(sent)
            message = _with_ids(message, *ids) if changed else message
        elif message.role == "tool" and message.tool_call_id in waiting:
            sent, name = waiting[message.tool_call_id]
            message = message if message.name else replace(message, name=name)
            message = message if sent == call_id_of(message) else _with_ids(message, sent)
        result.append(message)
    return result


def _with_ids(message: Message, *ids: str) -> Message:
    def renamed(message: Message) -> Message:
        if not message.tool_calls:
            return replace(message, metadata={**message.metadata, "provider_id": ids[0]})
        pairs = zip(message.tool_calls, ids, strict=True)
        return replace(message, tool_calls=[replace(call, provider_id=i) for call, i in pairs])

    return message.derived(("ids", ids), renamed)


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
