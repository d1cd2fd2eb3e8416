"""Shapes a history for chat templates that insist on one system message and alternating roles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fairlib.core.message import Message


def alternating(messages: Sequence[Message]) -> list[Message]:
    """One leading system message, then turns that start with the user and never repeat a role."""
    ordered = [m for m in messages if m.role == "system"] + [
        m for m in messages if m.role != "system"
    ]
    result: list[Message] = []
    for message in ordered:
        previous = result[-1] if result else None
        if previous and previous.role == message.role != "tool" and not previous.tool_calls:
            text = "\n\n".join(part for part in (previous.content, message.content) if part)
            result[-1] = replace(message, content=text, images=(*previous.images, *message.images))
            continue
        if message.role == "assistant" and (previous is None or previous.role == "system"):
            result.append(Message("user", "(The conversation continues.)"))
        result.append(message)
    return result
