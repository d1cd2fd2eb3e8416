"""Token counts without a tokenizer. They err on the high side."""

from __future__ import annotations

import base64
import functools
import re
from collections.abc import Sequence

from fairlib.core.jsontext import dumps
from fairlib.core.message import Message, Pdf
from fairlib.core.types import ToolSpec

_TOKENS_A_MESSAGE = 6
_TOKENS_AN_IMAGE = 1_000
_TOKENS_A_PAGE = 2_000
_ROOM_FOR_REPLY = 1024


def estimate_tokens(text: str) -> int:
    data = text.encode(errors="replace")
    digits = len(data) - len(data.translate(None, b"0123456789"))  # often a token each
    return max((len(data) - digits + 2) // 3, data.count(b" ")) + digits


def head_within(text: str, tokens: int) -> str:
    """As much of the text's start as fits."""
    text = text[: 3 * max(tokens, 0)]
    while text and (size := estimate_tokens(text)) > tokens:
        text = text[: len(text) * tokens // size]
    return text


def token_size(message: Message) -> int:
    return message.derived("tokens", _count_tokens)


def _count_tokens(message: Message) -> int:
    calls = [f"{call.tool_name} {dumps(call.tool_input)}" for call in message.tool_calls or ()]
    framing = _TOKENS_A_MESSAGE * (1 + len(calls)) + _TOKENS_AN_IMAGE * len(message.images)
    framing += _TOKENS_A_PAGE * sum(map(_pages, message.pdfs))
    return estimate_tokens(message.content + "".join(calls)) + framing


def _pages(pdf: Pdf) -> int:
    """A guess: pages in compressed streams are not seen."""
    return len(re.findall(rb"/Type\s*/Page\b", base64.b64decode(pdf.data))) or 1


@functools.lru_cache(maxsize=1024)
def _tool_size(tool: ToolSpec) -> int:
    return (
        estimate_tokens(dumps([tool.name, tool.description, tool.parameters])) + _TOKENS_A_MESSAGE
    )


def prompt_size(messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> int:
    return sum(map(token_size, messages)) + sum(map(_tool_size, tools))


def room_in(
    window: int, max_tokens: int | None, beside: Sequence[Message], tools: Sequence[ToolSpec] = ()
) -> int:
    """The tokens that a window has left for history, beside a reply and these."""
    return window - min(max_tokens or _ROOM_FOR_REPLY, window // 4) - prompt_size(beside, tools)
