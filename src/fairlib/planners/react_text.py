"""Reads a ReAct reply, in its JSON form or its key-value form."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from fairlib.core.errors import PlannerParseError
from fairlib.core.interfaces.tools import FINAL_ANSWER
from fairlib.core.jsontext import BrokenJSON, UnfinishedJSON, read_value, unfenced
from fairlib.core.message import Action
from fairlib.planners.written_calls import call_from

_MAX_CANDIDATES = 64
_STEP_KEYS = {"action", "actions", "observation", FINAL_ANSWER}
_LABEL_END = r"[*_`]{0,3}[ \t]{0,4}:(?:[*_]{2})?[ \t]*"
_LINE_LABELS = r"thought|action[ _]input|action|observation|final[ _]answer"
_TOOL_LABELS = r"tool[ _]name|tool[ _]input"
_LINE_START = r"^[ \t>#*_`-]{0,12}"
ANCHORED_LABEL = re.compile(
    rf"{_LINE_START}({_LINE_LABELS}|{_TOOL_LABELS}){_LABEL_END}", re.I | re.M
)
# Small models run the tool's two labels into the line before.
LABEL = re.compile(
    rf"(?:{_LINE_START}|(?<=\s)[*_]{{0,2}}(?=tool_))({_LINE_LABELS}|{_TOOL_LABELS}){_LABEL_END}",
    re.I | re.M,
)
_OBJECT_START = re.compile(r"""\{\s*(?:["']|\w+\s*:)""")
_JSON_INPUT = re.compile(r"\s*(?:```\w*\s*)?(?=\{\s*(?:[\"'}]|\w+\s*:|\Z))")
_MORE_FIELDS = re.compile(r"""\s*,\s*["'][^"'\n]+["']\s*:""")
# What a model makes up after its input: a result, an answer, or a whole further action.
_INVENTED_TAIL = re.compile(
    r"^\*{0,2}(?:(?:observation|final answer)\*{0,2}:"
    r"|(?:thought|action)\*{0,2}:"
    r"(?=(?s:.){0,2000}?(?:(?:tool|action)[ _]input|final answer)\*{0,2}:))",
    re.I | re.M,
)


@dataclass(frozen=True)
class ReadStep:
    """`closed` says that the last input ended by its own syntax, and not just with the reply.

    `other_keys` stood beside the actions, in lower case. They may be misplaced arguments.
    """

    thought: str
    actions: list[Action]
    closed: bool = True
    other_keys: frozenset[str] = frozenset()


def label_name(label: re.Match[str]) -> str:
    return label[1].lower().replace(" ", "_")


def read_step(text: str) -> ReadStep:
    """The first step in a reply. Anything that the model invented after it is dropped."""
    try:
        labels = list(LABEL.finditer(text))
        deciding = next((label for label in labels if label_name(label) != "thought"), None)
        # In a labelled reply, JSON inside a line of the thought is a quotation.
        labelled = deciding is not None and labels[0] is not deciding
        step = _from_json(text, deciding.start() if deciding else len(text), inline=not labelled)
        step = step or _from_labels(unfenced(text))
    except UnfinishedJSON:
        raise PlannerParseError("it was cut off inside its JSON, so nothing ran", text) from None
    except BrokenJSON as error:
        raise PlannerParseError(str(error), text) from None
    if step is None:
        raise PlannerParseError("it holds no action with a tool_name and a tool_input", text)
    return step


def _from_json(text: str, before: int, *, inline: bool = True) -> ReadStep | None:
    position = 0
    for _ in range(_MAX_CANDIDATES):
        start = _OBJECT_START.search(text, position, before)
        if start is None:
            break
        own_line = not text[: start.start()].rpartition("\n")[2].removeprefix("```json").strip()
        try:
            value, position = read_value(text, start.start())
        except BrokenJSON:
            begins_step = re.match(r"(?i)\W*(thought|action|tool_name)", text[start.start() :][:40])
            if own_line or (inline and begins_step):
                raise
            position = start.end()  # braces in the prose before the step
            continue
        if (own_line or (inline and "name" not in value)) and (step := _step_of(value)):
            return step
    return None


def _step_of(value: dict[str, Any]) -> ReadStep | None:
    fields = {str(key).lower(): item for key, item in value.items()}
    thought = str(fields.pop("thought", None) or "")
    listed = fields.get("actions", fields.get("action"))
    if isinstance(listed, str):
        given = fields.pop("action_input" if "action_input" in fields else "tool_input", None)
        listed = {"name": listed, "arguments": given}
    if listed is None and FINAL_ANSWER in fields:
        return ReadStep(thought, [Action(FINAL_ANSWER, fields[FINAL_ANSWER])])
    if listed is None and fields.keys() == {"name"}:
        return None
    items = listed if isinstance(listed, list) else [fields if listed is None else listed]
    calls = [call for item in items if (call := call_from(_lowered(item)))]
    if not calls or len(calls) != len(items):
        return None
    actions = [Action(_tool_name(call.tool_name), call.tool_input) for call in calls]
    other_keys = frozenset(() if listed is None else fields.keys() - _STEP_KEYS)
    return ReadStep(thought, actions, other_keys=other_keys)


def _tool_name(name: str) -> str:
    return FINAL_ANSWER if name.lower().replace(" ", "_") == FINAL_ANSWER else name


def _lowered(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    return {key.lower(): value for key, value in item.items() if key.lower() != "thought"}


def _from_labels(text: str) -> ReadStep | None:
    labels = list(LABEL.finditer(text))
    ends = [label.start() for label in labels[1:]] + [len(text)]
    thought, name = "", None
    for label, end in zip(labels, ends, strict=False):
        kind, value = label_name(label), text[label.end() : end].strip()
        if kind in ("tool_input", "action_input") and name:
            return _with_input(thought, name, text, label.end())
        if name and kind != "tool_name":
            break
        if kind == "thought":
            thought = value
        elif kind == FINAL_ANSWER:
            return ReadStep(thought, [Action(FINAL_ANSWER, text[label.end() :].strip())])
        elif kind == "action" and _JSON_INPUT.match(value):
            step = _from_json(text[label.end() :], len(value) + 1)
            return step and replace(step, thought=thought)
        elif kind in ("tool_name", "action") and value:
            name = _tool_name(value.splitlines()[0].strip("`*\"', "))
            name = None if name.lower() in ("none", "n/a") else name
    return ReadStep(thought, [Action(name, {})], closed=False) if name and " " not in name else None


def _with_input(thought: str, name: str, text: str, start: int) -> ReadStep:
    if name == FINAL_ANSWER:
        answer = re.split(r"\nObservation:", text[start:], maxsplit=1)[0]
        return ReadStep(thought, [Action(FINAL_ANSWER, answer.strip())])
    if opening := _JSON_INPUT.match(text, start):
        arguments, end = read_value(text, opening.end())
        if _MORE_FIELDS.match(text, end):
            raise BrokenJSON("the input's JSON closes before its last field")
        return ReadStep(thought, [Action(name, arguments)])
    tail = _INVENTED_TAIL.search(text, start)
    value = text[start : tail.start() if tail else None].strip()
    if (
        len(value) > 1
        and value[0] == value[-1]
        and value[0] in "\"'`"
        and value.count(value[0]) == 2
    ):
        value = value[1:-1]
    return ReadStep(thought, [Action(name, value)], closed=tail is not None)
