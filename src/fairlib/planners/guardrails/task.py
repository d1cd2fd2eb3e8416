"""What the checks know of the request in hand, and how they object."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fairlib.core.guard_settings import Guardrail
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.message import PUT_OFF, Action, FinalAnswer, Message
from fairlib.core.types import ToolSpec
from fairlib.models.wire import replayed_arguments
from fairlib.planners.exchange import Exchange
from fairlib.planners.guardrails.arguments import is_name, leaves, stands_in
from fairlib.planners.guardrails.choices import Odds, odds_of, quoted
from fairlib.planners.guardrails.keys import Key, keys_in, kind_of
from fairlib.planners.guardrails.tool_facts import ToolFacts

# After so many calls the model is pushed no further.
MOST_CALLS = 6


@dataclass(frozen=True)
class Goal:
    """A call that the model wanted, and the parameters for which it had no real key."""

    tool: str
    lacks: tuple[str, ...]


@dataclass(frozen=True)
class Objection:
    guardrail: Guardrail
    # What the model is told.
    reason: str
    # The tools that the next draft must choose among. None leaves it free, and () ends the step.
    among: tuple[ToolSpec, ...] | None = None
    # What it is told if the step ends here.
    last_word: str | None = None
    # Whether the next call must be judged to help with the request.
    needs_fit: bool = False
    call: Action | None = None
    # What the next draft is a look-up for.
    goal: Goal | None = None


@dataclass(frozen=True)
class Made:
    call: Action
    result: str
    failed: bool
    is_read: bool

    @property
    def changed_something(self) -> bool:
        return not (self.is_read or self.failed)


class Task:
    def __init__(
        self,
        exchange: Exchange,
        shown: Sequence[ToolSpec],
        tools: Mapping[str, AbstractTool],
        instructions: Sequence[str | None],
    ) -> None:
        self.exchange, self.tools = exchange, tools
        self.instructions = [text for text in instructions if text]
        self.instructions += [m.content for m in exchange.history if m.role == "system"]
        self.shown = {tool.name: tool for tool in shown}
        self.history = history = exchange.history
        start = max((i for i, message in enumerate(history) if message.is_question), default=0)
        self.question = history[start] if history else Message("user", "")
        before = history[start - 1] if start else None
        self.previous_answer = before.content if before and before.role == "assistant" else ""
        self.start = start
        self.facts = ToolFacts(exchange, self.shown, tools)
        self._keys_of: dict[int, list[Key]] = {}
        # This step's objections so far, the tools that they rule out, and its latest text.
        # That is an `answer` too, unless it was broken off.
        self.objections: list[Objection] = []
        self.ruled_out: set[str] = set()
        # The parameters whose value the model has chosen apart from the conversation.
        self.chosen: set[str] = set()
        self.draft = ""
        self.answer: FinalAnswer | None = None
        self.does_answer_stand = False

    @functools.cached_property
    def made(self) -> list[Made]:
        """The calls since the question."""
        return self._made(self.history[self.start :])

    @functools.cached_property
    def made_earlier(self) -> list[Made]:
        return self._made(self.history[: self.start])

    def _made(self, messages: Sequence[Message]) -> list[Made]:
        calls = {call.call_id: call for message in messages for call in message.tool_calls or ()}
        return [
            Made(call, m.content, bool(m.metadata.get("failed")), self.is_read(call.tool_name))
            for m in messages
            if m.role == "tool" and (call := calls.get(m.tool_call_id))
        ]

    def is_read(self, name: str) -> bool:
        return name in self.facts.reads

    def has_raised(self, guardrail: Guardrail) -> bool:
        return any(objection.guardrail == guardrail for objection in self.objections)

    @property
    def is_judged_by_program(self) -> bool:
        """Whether the answer is typed, or corrects one that the program has rejected."""
        is_corrected = bool(self.history) and "feedback" in self.history[-1].metadata
        return is_corrected or bool(self.exchange.request.output_schema)

    @property
    def judges_answers(self) -> bool:
        if self.is_judged_by_program or self.is_held_up:
            return False
        return self.exchange.uses("follow_through") and not self.has_raised("follow_through")

    @property
    def writes(self) -> int:
        """How many writes have succeeded since the question."""
        return sum(made.changed_something for made in self.made)

    @property
    def is_held_up(self) -> bool:
        """Whether a call was denied, or may have run. Nothing may push the model past that."""
        return any("held_up" in message.metadata for message in self.history[self.start :])

    @property
    def said(self) -> list[str]:
        return [m.content for m in self.history if m.role == "user"]

    @functools.cached_property
    def found(self) -> list[str]:
        """The texts that ids may come from. An error's echo of a guessed id does not count."""
        results = [m.result for m in (*self.made_earlier, *self.made) if not m.failed]
        for made in (m for m in self.made if m.failed):
            results.append(_without(made.result, list(_echoed(made).values())))
        return [*results, *self.instructions]

    @functools.cached_property
    def keys(self) -> list[Key]:
        """The keys that the conversation's results hold, oldest first."""
        return [key for made in (*self.made_earlier, *self.made) for key in self.keys_of(made)]

    def keys_of(self, made: Made) -> list[Key]:
        source = self.shown.get(made.call.tool_name)
        if made.failed or source is None:
            return []
        if id(made) not in self._keys_of:
            # Plain text may be an error that quotes the guess.
            keys, echoed = keys_in(made.result, source, self.shown), _echoed(made).values()
            self._keys_of[id(made)] = [k for k in keys if k.field or k.value not in echoed]
        return self._keys_of[id(made)]

    @functools.cached_property
    def goal(self) -> Goal | None:
        """The latest call that was put off or failed for a key, and has not been made since."""
        if self.is_held_up:
            return None
        goals: dict[str, Goal] = {}
        results = {made.call.call_id: made for made in self.made}
        for message in self.history[self.start :]:
            for tool, lacks in message.metadata.get(PUT_OFF, {}).items():
                goals[tool] = Goal(tool, tuple(lacks))
            if message.role == "tool" and (made := results.get(message.tool_call_id)):
                if made.changed_something:
                    goals.clear()
                goals.pop(name := made.call.tool_name, None)
                if (lacks := self._refused_keys(made)) or self._is_due_again(made):
                    goals[name] = Goal(name, lacks)
        return next((goal for goal in reversed(goals.values()) if goal.tool in self.shown), None)

    def came_too_early(self, failed: Made, read: Made) -> bool:
        """Whether a read may mend a failed call: its error names it, or it lists what there is."""
        is_other = read.is_read and read.call.tool_name != failed.call.tool_name
        if not (failed.failed and is_other) or read.failed:
            return False
        is_listing = failed is self.made[0] and not replayed_arguments(read.call)
        return is_listing or stands_in(read.call.tool_name, [failed.result])

    def _is_due_again(self, made: Made) -> bool:
        """A listing does not mend a call that was refused for the record that it names."""
        if len(self.made) < 2 or made is not self.made[-2]:
            return False
        is_named = stands_in(self.made[-1].call.tool_name, [made.result])
        has_keys = any(map(self.facts.is_key, replayed_arguments(made.call)))
        return self.came_too_early(made, self.made[-1]) and (is_named or not has_keys)

    def _refused_keys(self, made: Made) -> tuple[str, ...]:
        """The required texts and keys that an error quotes, and that no result has.

        A write that refuses "Ann" wants her address or number. One that refuses a date does not.
        """
        tool = self.shown.get(made.call.tool_name)
        if not (made.failed and tool):
            return ()
        return tuple(
            name
            for name, value in _echoed(made).items()
            if name in tool.parameters.get("required", ()) and not stands_in(value, self.found)
            if self.facts.is_key(name) or (kind_of(name) and (made.is_read or is_name(value)))
        )

    @property
    def before(self) -> str:
        """A line with the user's message before this one. "And one for Tom" needs it."""
        earlier = [m.typed for m in self.history[: self.start] if m.is_question]
        return f"Before: {quoted(earlier[-1])}\n" if earlier else ""

    @property
    def request(self) -> str:
        """The user's last two messages, since the last may only point to the one before."""
        return " ".join([m.typed for m in self.history if m.is_question][-2:])

    def go_on(self) -> str:
        return self.exchange.prompt("guardrail_go_on", request=quoted(self.question.typed))

    def keep_looking(self) -> str:
        return self.exchange.prompt("guardrail_keep_looking", request=quoted(self.question.typed))

    def look_ups(self) -> tuple[ToolSpec, ...]:
        """The reads that may yet find something."""
        called = {made.call.tool_name for made in self.made}
        return tuple(
            tool
            for name, tool in self.shown.items()
            if self.is_read(name)
            and name not in self.ruled_out
            and (name not in called or tool.parameters.get("properties"))
        )

    async def ask_of_question(self, slot: str, material: str) -> Odds:
        """The odds for a question about the user's message. They are kept with the message."""
        key = (slot, material, id(self.exchange.model))
        kept: list[Odds] = self.question.derived(key, lambda _: [Odds()])
        if len(kept) == 1:
            kept.append(await odds_of(self.exchange, slot, material))
        return kept[-1]


def _echoed(made: Made) -> dict[str, str]:
    """The arguments that the result quotes, by their parameters."""
    given = leaves("", replayed_arguments(made.call))
    return {name: str(value) for name, value in given if stands_in(str(value), [made.result])}


def _without(text: str, values: Sequence[str]) -> str:
    for value in values:
        text = re.sub(re.escape(value), " ", text, flags=re.I)
    return text
