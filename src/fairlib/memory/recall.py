"""Puts what was looked up for a question in front of it, as the user's data."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from fairlib.core.context import Context
from fairlib.core.message import Message


async def with_note(
    messages: list[Message], ctx: Context[Any], key: object, write: Callable[[str], Awaitable[str]]
) -> list[Message] | None:
    """`write` gets the user's words, once a run, so that each step sends the same prompt."""
    asked = [index for index, message in enumerate(messages) if message.is_question]
    if not (asked and ctx.question):
        return None
    if key not in ctx.notes:
        ctx.notes[key] = await write(ctx.question.typed)
    if not ctx.notes[key]:
        return None
    question = messages[asked[-1]]
    noted = replace(question, content=f"{ctx.notes[key]}\n\n{question.content}")
    return [*messages[: asked[-1]], noted, *messages[asked[-1] + 1 :]]
