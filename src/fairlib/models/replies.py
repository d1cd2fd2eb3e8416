"""Cleans a model's reply, whoever made it: reasoning apart, arguments whole, stop strings cut."""

from __future__ import annotations

import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from dataclasses import replace

from fairlib.core.jsontext import BrokenJSON, UnfinishedJSON, read_whole, unfenced
from fairlib.core.message import Action, DoneReason, Message, with_fields
from fairlib.core.sync import close_iterator
from fairlib.models.reasoning_marks import ReasoningSplitter, unsettled

CUT_OFF = (
    "The call was cut off before its arguments were complete, so it did not run. "
    "Send it again, shorter if you can."
)


def with_checked_calls(reply: Message) -> Message:
    """Arguments as mappings. A call whose arguments broke off or cannot be read gets a problem."""
    if not reply.tool_calls:
        return reply
    cut = reply.usage is not None and reply.usage.done_reason is DoneReason.LENGTH
    last = reply.tool_calls[-1]
    return with_fields(reply, tool_calls=[_checked(c, cut and c is last) for c in reply.tool_calls])


def _checked(call: Action, cut_short: bool) -> Action:
    raw = call.tool_input
    if raw is None or (isinstance(raw, str) and raw.strip() in ("", "null")):
        return replace(call, tool_input={}, problem=CUT_OFF if cut_short else call.problem)
    if not isinstance(raw, str):
        return call
    if raw.lstrip().startswith('"'):  # encoded twice
        with contextlib.suppress(ValueError):
            raw = json.loads(raw)
    try:
        return with_fields(call, tool_input=read_whole(unfenced(raw)))
    except UnfinishedJSON:
        return replace(call, tool_input={}, problem=CUT_OFF)
    except BrokenJSON as error:
        return replace(call, tool_input={}, problem=f"The arguments cannot be read: {error}.")


async def cleaned(deltas: AsyncIterator[Message]) -> AsyncGenerator[Message, None]:
    splitter = ReasoningSplitter()
    try:
        async for delta in deltas:
            answer, reasoning = splitter.feed(delta.content, last=delta.usage is not None)
            if answer != delta.content or reasoning:
                joined = (delta.reasoning or "") + reasoning
                delta = replace(delta, content=answer, reasoning=joined or None)
            yield with_checked_calls(delta)
        answer, reasoning = splitter.feed("", last=True)
        if answer or reasoning:
            yield Message("assistant", answer, reasoning=reasoning or None)
    finally:
        await close_iterator(deltas)


class StopCutter:
    """Passes text on up to the first stop string, for a model that cannot stop by itself."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self._held = ""
        self.stopped = False

    def feed(self, text: str, *, last: bool = False) -> str:
        if self.stopped:
            return ""
        text = self._held + text
        found = [position for stop in self._stops if (position := text.find(stop)) >= 0]
        if found:
            self.stopped = True
            return text[: min(found)]
        sure = len(text) - (0 if last else unsettled(text, self._stops))
        self._held = text[sure:]
        return text[:sure]
