"""Shows a run in a plain terminal: the answer on stdout, and everything else on stderr."""

from __future__ import annotations

import contextlib
import re
import sys
import time
from collections.abc import Callable, Iterator

from fairlib.core import events
from fairlib.core.errors import describe
from fairlib.core.grounding import CitationReport
from fairlib.core.jsontext import dumps

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_OF_THE_ANSWER = (events.ModelStreamEvent, events.CitationVerificationEvent)
_BRIEF_CHARS = 300
_UNNOTICED_SECONDS = 2
_SECONDS_BETWEEN_REPORTS = 10


def inert(text: str) -> str:
    """Text that cannot drive the terminal: control characters are spelt out."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(inert(text), flush=True)


def note(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int, str], None]]:
    """Gives `advance(done, total, what)`. Outside a terminal, a long job writes a line at times."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def report(done: int, total: int, what: str) -> None:
            nonlocal last
            if time.monotonic() - last > _SECONDS_BETWEEN_REPORTS:
                last = time.monotonic()
                note(f"{title}: {done}/{total}")

        yield report
        return
    from rich import console, progress

    name = progress.TextColumn("{task.description}", markup=False)
    columns = (title, progress.BarColumn(), progress.MofNCompleteColumn(), name)
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, what: bar.update(
            task, completed=done, total=total, description=inert(what)[:40]
        )


class Progress:
    """With `live`, the answer is printed as it arrives."""

    def __init__(self, *, verbose: bool, live: bool) -> None:
        self._verbose = verbose
        self._live = live
        self._last_stream: list[str] = []
        self._line_open = False
        self._plan = 0
        self.citations: CitationReport | None = None

    def show(self, event: events.AgentEvent) -> None:
        if event.agent_name and isinstance(event, _OF_THE_ANSWER):
            return
        who = f"[{event.agent_name}] " if event.agent_name else ""
        match event:
            case events.PlanEvent() if event.version != self._plan:
                self._plan = event.version
                for step in event.steps:
                    self._note(f"Plan: {step.id}. {step.task} ({step.status})")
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
                self._note(f"{who}-> {event.tool_name} {dumps(event.tool_input)}")
            case events.ToolCallPostEvent():
                self._note(f"{who}<- {event.observation}")
            case events.CitationVerificationEvent():
                self.citations = event.report
            case events.SkillProposedEvent():
                self._note(f"A change to {event.skill} is proposed: see `fair skills`.")
            case events.PlannerParseErrorEvent() if self._verbose:
                self._note(f"unusable reply: {event.raw_output}")
            case events.ModelInvocationEvent() if self._verbose:
                used = event.usage
                tokens = f", {used.prompt_tokens} + {used.completion_tokens} tokens" if used else ""
                cost = f", ${event.cost:.4f}" if event.cost else ""
                self._note(f"{event.model_name}: {event.duration_ms / 1000:.1f} s{tokens}{cost}")

    def answer(self, text: str) -> None:
        shown = "".join(self._last_stream).strip()
        if rest := text.removeprefix(shown):
            say(rest.strip() if shown else rest)

    def end_line(self) -> None:
        if self._line_open:
            print(flush=True)
            self._line_open = False

    def _note(self, text: str) -> None:
        self.end_line()
        if not self._verbose and len(text) > _BRIEF_CHARS:
            text = f"{text[:_BRIEF_CHARS]}..."
        note(text)
