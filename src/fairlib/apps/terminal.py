"""Shows a run in a plain terminal: the answer on stdout, and everything else on stderr."""

from __future__ import annotations

import re
import sys

from fairlib.core import events
from fairlib.core.errors import describe
from fairlib.core.jsontext import dumps

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BRIEF_CHARS = 300
_UNNOTICED_SECONDS = 2


def inert(text: str) -> str:
    """Text that cannot drive the terminal: control characters are spelt out."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(inert(text), flush=True)


def note(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


class Progress:
    """With `live`, the answer is printed as it arrives."""

    def __init__(self, *, verbose: bool, live: bool) -> None:
        self._verbose = verbose
        self._live = live
        self._last_stream: list[str] = []
        self._line_open = False

    def show(self, event: events.AgentEvent) -> None:
        match event:
            case events.ModelStreamStartEvent():
                self._last_stream = []
            case events.ModelStreamChunkEvent() if self._live:
                self._last_stream.append(event.text)
                self._line_open = True
                print(inert(event.text), end="", flush=True)
            case events.ModelStreamResetEvent() if self._live:
                self._note("(That reply broke off, and does not count.)")
            case events.ModelRetryEvent() if self._verbose or event.delay > _UNNOTICED_SECONDS:
                self._note(f"Trying again in {event.delay:.1f} s: {describe(event.error)}")
            case events.ModelFailoverEvent():
                self._note(f"{event.following} takes over: {describe(event.error)}")
            case events.ModelStreamEndEvent():
                self.end_line()
            case events.ToolCallPreEvent():
                self._note(f"-> {event.tool_name} {dumps(event.tool_input)}")
            case events.ToolCallPostEvent():
                self._note(f"<- {event.observation}")
            case events.PlannerParseErrorEvent() if self._verbose:
                self._note(f"unusable reply: {event.raw_output}")
            case events.ModelInvocationEvent() if self._verbose:
                used = event.usage
                tokens = f", {used.prompt_tokens} + {used.completion_tokens} tokens" if used else ""
                cost = f", ${event.cost:.4f}" if event.cost else ""
                self._note(f"{event.model_name}: {event.duration_ms / 1000:.1f} s{tokens}{cost}")

    def answer(self, text: str) -> None:
        if "".join(self._last_stream).strip() != text:
            say(text)

    def end_line(self) -> None:
        if self._line_open:
            print(flush=True)
            self._line_open = False

    def _note(self, text: str) -> None:
        self.end_line()
        if not self._verbose and len(text) > _BRIEF_CHARS:
            text = f"{text[:_BRIEF_CHARS]}..."
        note(text)
