"""Reshapes a history for providers and chat templates that take only some orders of turns."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from fairlib.core.message import Message
from fairlib.models.wire import json_body

_GOING_ON = Message("user", "(The conversation continues.)")
_NOTED = Message("assistant", "(I have the results.)")
# Roles, written one after the other, that need no change.
_IN_TURN = re.compile("(?:system)?user(?:assistant(?:user|(?:tool)++))*+(?:assistant)?")


def alternating(messages: Sequence[Message]) -> list[Message]:
    """One leading system message, then turns that start with the user and never repeat a role."""
    if _IN_TURN.fullmatch("".join([m.role for m in messages])):
        return list(messages)
    ordered = [m for m in messages if m.role == "system"] + [
        m for m in messages if m.role != "system"
    ]
    result: list[Message] = []
    for message in ordered:
        previous = result[-1] if result else None
        if previous and previous.role == message.role != "tool" and not previous.tool_calls:
            result[-1] = replace(
                message,
                content="\n\n".join(part for part in (previous.content, message.content) if part),
                images=(*previous.images, *message.images),
                pdfs=(*previous.pdfs, *message.pdfs),
            )
            continue
        if message.role == "assistant" and (previous is None or previous.role == "system"):
            result.append(_GOING_ON)
        elif message.role == "user" and previous and previous.role == "tool":
            result.append(_NOTED)
        result.append(message)
    return result


def with_files_after_results(messages: Sequence[Message]) -> Sequence[Message]:
    """For a format whose results hold text alone: their images and PDFs follow in a user's turn."""
    if not [m for m in messages if (m.images or m.pdfs) and m.role == "tool"]:
        return messages
    result: list[Message] = []
    for are_results, group in itertools.groupby(messages, lambda m: m.role == "tool"):
        neighbours = list(group)
        showing = [m for m in neighbours if are_results and (m.images or m.pdfs)]
        result += [m.derived("text alone", _text_alone) if showing else m for m in neighbours]
        result += [message.derived("files alone", _files_alone) for message in showing]
    return result


def _text_alone(result: Message) -> Message:
    return replace(result, images=(), pdfs=())


def _files_alone(result: Message) -> Message:
    said = f"(What {result.name} returned.)"
    return Message("user", said, images=result.images, pdfs=result.pdfs)


def two_sided(
    messages: Sequence[Message], parts: Callable[[Message], bytes], model_role: str, key: str
) -> list[bytes]:
    """Encoded turns of the user and the model, in which results are the user's and come first.

    `parts` gives a message's encoded parts, with commas between. System messages are left out.
    """
    sides = [
        (model_role if message.role == "assistant" else "user", encoded)
        for message in messages
        if message.role != "system" and (encoded := parts(message))
    ]
    if not sides or sides[0][0] != "user":
        sides.insert(0, ("user", parts(_GOING_ON)))
    return [
        json_body({"role": role}, **{key: [encoded for _, encoded in turn]})
        for role, turn in itertools.groupby(sides, lambda side: side[0])
    ]


def system_text(messages: Sequence[Message]) -> str:
    return "\n\n".join(m.content for m in messages if m.role == "system" and m.content.strip())
