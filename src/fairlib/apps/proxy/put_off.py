"""Remembers the calls that the guardrails have put off, which a client's history leaves out."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fairlib.core.message import PUT_OFF, Message

_MOST_NOTES = 4096


class PutOffNotes:
    def __init__(self) -> None:
        self._notes: dict[bytes, Any] = {}

    def keep(self, history: Sequence[Message], said: Message) -> None:
        if PUT_OFF in said.metadata:
            *_, mark = _marks([*history, said])
            self._notes[mark] = said.metadata[PUT_OFF]
            if len(self._notes) > _MOST_NOTES:
                del self._notes[next(iter(self._notes))]

    def restore(self, history: Sequence[Message]) -> list[Message]:
        return [
            replace(message, metadata={**message.metadata, PUT_OFF: self._notes[mark]})
            if message.tool_calls and mark in self._notes
            else message
            for message, mark in zip(history, _marks(history), strict=True)
        ]


def _marks(history: Sequence[Message]) -> Iterator[bytes]:
    """For each message, a hash of the questions and calls so far. Clients may change the rest."""
    digest = hashlib.sha256()
    for message in history:
        calls = [(call.tool_name, call.tool_input) for call in message.tool_calls or ()]
        if calls or message.is_question:
            digest.update(json.dumps(calls or message.content, sort_keys=True).encode())
        yield digest.digest()
