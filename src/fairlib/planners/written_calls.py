"""Calls that a model wrote as text: `{"name": ..., "arguments": ...}`, bare or in tags."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from fairlib.core.jsontext import BrokenJSON, UnfinishedJSON, read_value, unfenced
from fairlib.core.message import Action
from fairlib.models.replies import CUT_OFF, unsettled
from fairlib.planners.exchange import TextWatcher

OPENING, CLOSING = "<tool_call>", "</tool_call>"
_NAME_KEYS = ("name", "tool_name")
_INPUT_KEYS = ("arguments", "tool_input", "parameters")
_BETWEEN_CALLS = re.compile(r"(?:[\s,]|</?tool_call>|```(?:json)?)*")
_FIRST_NAME = re.compile(
    r"""[\[\s]*\{\s*["']?(?:tool_)?name["']?\s*:\s*["']([^"']+)["']\s*,\s*["']?[atp]"""
)
_TAG_OR_FENCE = re.compile(rf"^[ \t]*(```|{OPENING})", re.M)


def call_from(value: Any) -> Action | None:
    """The call that a JSON object stands for, if it has a call's keys and no others."""
    if not isinstance(value, dict) or not value.keys() <= {*_NAME_KEYS, *_INPUT_KEYS, "id", "type"}:
        return None
    name = next((value[key] for key in _NAME_KEYS if key in value), None)
    tool_input: Any = next((value[key] for key in _INPUT_KEYS if key in value), {})
    return Action(name.strip(), tool_input) if isinstance(name, str) and name.strip() else None


def read_calls(text: str) -> tuple[list[Action], str]:
    """The calls at the start of `text`, and whatever follows them."""
    calls: list[Action] = []
    position = 0
    while True:
        gap = _BETWEEN_CALLS.match(text, position)
        position = gap.end() if gap else position
        if not text.startswith(("{", "["), position):
            return calls, text[position:]
        value, end = read_value(text, position)
        found = [call_from(item) for item in (value if isinstance(value, list) else [value])]
        if None in found:
            return calls, text[position:]
        calls += filter(None, found)
        position = end


def calls_in_whole(text: str, offered: Collection[str]) -> list[Action]:
    """Calls to offered tools, if they are all of the text. Quoted in prose, they are text."""
    text = unfenced(text)
    try:
        calls, rest = read_calls(text)
    except BrokenJSON as error:
        begun = _FIRST_NAME.match(text.removeprefix(OPENING))
        if not begun or begun[1] not in offered:
            return []
        cut = isinstance(error, UnfinishedJSON)
        return [
            Action(begun[1], {}, problem=CUT_OFF if cut else f"The call cannot be read: {error}.")
        ]
    return calls if not rest and all(call.tool_name in offered for call in calls) else []


def opening_at(text: str) -> int | None:
    """Where a call begins: a tag at the start of a line, outside any code fence."""
    fenced = False
    for mark in _TAG_OR_FENCE.finditer(text):
        if mark[1] == "```":
            fenced = not fenced
        elif not fenced:
            return mark.start(1)
    return None


class CallWatcher(TextWatcher):
    """Keeps written calls from readers. With `stop_at_call`, ends the reply where one begins."""

    def __init__(self, *, stop_at_call: bool = False) -> None:
        self._stop_at_call = stop_at_call
        self.restart()

    def restart(self) -> None:
        self._text = ""
        self._shown = 0
        self._muted = False

    def feed(self, text: str) -> str:
        self._text += text
        if self._muted:
            return ""
        head = self._text[:64].lstrip()
        if any(start.startswith(head) for start in ("```json", "[", "[{")):
            return ""  # too little to tell
        if re.match(r"(```json\s*)?(\[\s*)?\{", head):
            self._muted = True
            return ""
        begun = (
            opening_at(self._text) if OPENING in self._text[-len(text) - len(OPENING) :] else None
        )
        end = len(self._text) - unsettled(self._text, [OPENING]) if begun is None else begun
        if begun is not None:
            self._muted = True
            # A call that came whole with its tag is there already; asking again would waste it.
            self.seen_enough = self._stop_at_call and CLOSING not in self._text
        start, self._shown = self._shown, end
        return self._text[start:end]
