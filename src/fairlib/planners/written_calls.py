"""Finds the calls that a model wrote as text, and tells them from calls that it only quotes."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fairlib.core.decoding import decode
from fairlib.core.jsontext import BrokenJSON, UnfinishedJSON, read_value, unfenced
from fairlib.core.message import Action, Message, Thought, ToolCallBatch
from fairlib.core.types import ToolSpec
from fairlib.models.reasoning_marks import is_in_code
from fairlib.models.replies import CUT_OFF
from fairlib.planners.call_forms import CLOSING_MARKS, FORMS, OPENING_MARKS
from fairlib.planners.exchange import TextWatcher

OPENING, CLOSING = "<tool_call>", "</tool_call>"
_NAME_KEYS = ("name", "tool_name")
_INPUT_KEYS = ("arguments", "tool_input", "parameters")
_MARKS = "|".join(map(re.escape, (*OPENING_MARKS, *CLOSING_MARKS)))
_BETWEEN_CALLS = re.compile(rf"(?:[\s,;\]]|{_MARKS}|```(?:json)?)*")
_CALL_MARKS = ("<", "[TOOL_CALLS]", "to=functions.")
_JSON_START = re.compile(r"\{|\[\s*(?:[{\]]|\Z)")
_FIRST_NAME = re.compile(
    r"""[\[\s]*(?:\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?(?:"function"\s*:\s*)?){1,2}"""
    r"""["']?(?:tool_)?name["']?\s*:\s*["'](?P<name>[^"']+)["']\s*,\s*["']?[atp]"""
)
# A new line or sentence. Not the space after a colon or an abbreviation: an example follows those.
_AFTER_A_BREAK = re.compile(r"(?:(?:\A\s*|\n {0,3})|(?<!\.\w)[.!?。！？।؟] ?|[:：])\Z")
# Past so many quoted calls, a reply is prose about calls.
_MAX_CANDIDATES = 64


def call_from(value: Any) -> Action | None:
    """The call that a JSON object stands for, if it has a call's keys and no others."""
    if isinstance(value, dict) and value.keys() - {"id", "type", "index"} == {"function"}:
        value = value["function"]
    if not isinstance(value, dict) or not value.keys() <= {*_NAME_KEYS, *_INPUT_KEYS, "id", "type"}:
        return None
    name = next((value[key] for key in _NAME_KEYS if key in value), None)
    tool_input: Any = next((value[key] for key in _INPUT_KEYS if key in value), {})
    return Action(name.strip(), tool_input) if isinstance(name, str) and name.strip() else None


def _after_marks(text: str, position: int) -> int:
    gap = _BETWEEN_CALLS.match(text, position)
    return gap.end() if gap else position


def _call_at(text: str, position: int) -> tuple[list[Action], int] | None:
    if _JSON_START.match(text, position):
        value, end = read_value(text, position)
        found = [call_from(item) for item in (value if isinstance(value, list) else [value])]
        return None if None in found else (list(filter(None, found)), end)
    for form in FORMS.values():
        if head := form.head.match(text, position):
            arguments, end = form.read(text, head.end())
            return [Action(head["name"], arguments)], end
    return None


def read_calls(text: str, tools: Sequence[ToolSpec] = ()) -> tuple[list[Action], int]:
    """The calls at the start of `text`, and where other text begins.

    Values without quotes take the types that `tools` declare.
    """
    calls: list[Action] = []
    position = _after_marks(text, 0)
    while found := _call_at(text, position):
        is_json = _JSON_START.match(text, position)
        calls += found[0] if is_json else [_with_declared_types(call, tools) for call in found[0]]
        position = _after_marks(text, found[1])
    return calls, position


def _with_declared_types(call: Action, tools: Sequence[ToolSpec]) -> Action:
    tool = next((tool for tool in tools if tool.name == call.tool_name), None)
    return replace(call, tool_input=decode(call.tool_input, tool.parameters)) if tool else call


def written_batch(reply: Message, tools: Sequence[ToolSpec]) -> ToolCallBatch | None:
    """Calls to offered tools that are all of the reply, or its end. Quoted ones are text."""
    text = reply.content.strip()
    whole = unfenced(text) if _JSON_START.match(unfenced(text)) else text
    is_fenced = whole.startswith("```") and not whole.startswith(OPENING_MARKS)
    if not is_fenced and (first := _calls_to_the_end(whole, tools, is_first=True)):
        later: list[Action] = []
        with contextlib.suppress(BrokenJSON):
            later = _calls_after_prose(whole[read_calls(whole)[1] :], tools)[1]
        return ToolCallBatch(Thought(""), first + later, reply=reply)
    thought, calls = _calls_after_prose(text, tools)
    return ToolCallBatch(Thought(thought), calls, reply=reply) if calls else None


def _calls_after_prose(text: str, tools: Sequence[ToolSpec]) -> tuple[str, list[Action]]:
    """The prose and the calls of a text that ends with a call. Its earlier tagged calls count."""
    pattern, position = _openings(tuple(tool.name for tool in tools)).pattern, 0
    earlier: list[Action] = []
    prose, prose_start = [], 0
    for _ in range(_MAX_CANDIDATES):
        opening = pattern.search(text, position)
        if opening is None:
            break
        start, position = opening.span()
        begins = _begins_call(text, start)
        if begins and (calls := _calls_to_the_end(text[start:], tools, is_first=False)):
            prose.append(text[prose_start:start].strip())
            return "\n".join(filter(None, prose)), earlier + calls
        with contextlib.suppress(BrokenJSON):  # no part of a quoted call is a call
            calls, length = read_calls(text[start:], tools)
            position = max(position, start + length)
            if begins and calls and text[start:position].rstrip().endswith(CLOSING_MARKS):
                prose.append(text[prose_start:start].strip())
                earlier += calls
                prose_start = position
    return "", []


def _calls_to_the_end(text: str, tools: Sequence[ToolSpec], *, is_first: bool) -> list[Action]:
    offered = {tool.name for tool in tools}
    try:
        calls, end = read_calls(text, tools)
    except BrokenJSON as error:
        cut, name = isinstance(error, UnfinishedJSON), _first_name(text)
        # Without a mark, a sentence that begins "search(query) finds" would be a broken call.
        is_marked = text.startswith((*OPENING_MARKS, "<", "{", "[", "call:"))
        if name not in offered or not (cut or (is_marked and (is_first or "\n\n" not in text))):
            return []
        return [Action(name, {}, problem=CUT_OFF if cut else f"The call cannot be read: {error}.")]
    # Some models say what they are doing straight after the closing mark.
    goes_on = is_first and text[:end].removesuffix("\n").endswith(CLOSING_MARKS)
    known = [call.tool_name in offered for call in calls]
    is_meant = all(known) if _JSON_START.match(text) else any(known)
    # Nothing but marked calls is no answer, so the model is told that there is no such tool.
    is_meant |= is_first and end == len(text) and text.startswith(_CALL_MARKS)
    return calls if is_meant and (end == len(text) or goes_on) else []


def _first_name(text: str) -> str:
    start = _after_marks(text, 0)
    heads = (head.match(text, start) for head in (_FIRST_NAME, *(f.head for f in FORMS.values())))
    return next((head["name"] for head in heads if head), "")


@dataclass(frozen=True)
class _Openings:
    """The texts that a call to one of some tools can begin with."""

    pattern: re.Pattern[str]
    prefixes: frozenset[str]
    longest: int

    def first(self, text: str, position: int) -> int | None:
        starts = (found.start() for found in self.pattern.finditer(text, position))
        return next((start for start in starts if _begins_call(text, start)), None)

    def settled(self, text: str, position: int) -> int:
        """Where the end of the text that may yet become an opening begins."""
        tail = range(max(position, len(text) - self.longest), len(text))
        unsure = (at for at in tail if text[at:] in self.prefixes and _follows_a_break(text, at))
        return next(unsure, len(text))


@functools.lru_cache(maxsize=64)
def _openings(names: tuple[str, ...]) -> _Openings:
    shapes = [OPENING, *(shape for form in FORMS.values() for shape in form.openings)]
    texts = {shape.replace("NAME", name) for shape in shapes for name in names}
    any_name = f"(?:{'|'.join(map(re.escape, names))})"
    return _Openings(
        re.compile("|".join(re.escape(shape).replace("NAME", any_name) for shape in shapes)),
        frozenset(text[:end] for text in texts for end in range(1, len(text))),
        max(map(len, texts), default=0),
    )


def _begins_call(text: str, position: int) -> bool:
    return _follows_a_break(text, position) and not is_in_code(text, position)


def _follows_a_break(text: str, position: int) -> bool:
    before = text[max(position - 8, 0) : position]
    is_token = text.startswith(("<", "[TOOL_CALLS]"[: len(text) - position]), position)
    return bool(_AFTER_A_BREAK.search(before)) or (is_token and before[-1:].isalnum())


def opening_at(text: str) -> int | None:
    """Where a tagged call begins: at the start of a line, outside code."""
    tags = re.finditer(rf"^[ \t]*({OPENING})", text, re.M)
    return next((tag.start(1) for tag in tags if not is_in_code(text, tag.start())), None)


class CallWatcher(TextWatcher):
    """Keeps written calls from readers. With `stop_at_call`, ends the reply at a tagged one."""

    def __init__(self, tools: Sequence[ToolSpec], *, stop_at_call: bool = False) -> None:
        self._names = tuple(tool.name for tool in tools)
        self._stop_at_call = stop_at_call
        self.restart()

    def restart(self) -> None:
        self._text = ""
        self._shown = 0
        self.holds_back = False

    def feed(self, text: str) -> str:
        self._text += text
        if self.holds_back:
            return ""
        if not self._shown:
            head = re.sub(r"\A```(?:json)?\s*|(?<=\[)\s+", "", self._text.lstrip()[:200])
            # These are calls only as the whole reply.
            firsts = ("{", "[{", "```json", *(f"{name}(" for name in self._names))
            self.holds_back = head.startswith(firsts)
            if self.holds_back or any(first.startswith(head) for first in (*firsts, "json")):
                return ""
        openings = _openings(self._names)
        end = openings.first(self._text, self._shown)
        if end is None:
            end = openings.settled(self._text, self._shown)
        else:
            self.holds_back = True
            # A call that came whole with its tag is there already; asking again would waste it.
            is_open = opening_at(self._text) == end and CLOSING not in self._text
            self.seen_enough = self._stop_at_call and is_open
        start, self._shown = self._shown, end
        return self._text[start:end]
