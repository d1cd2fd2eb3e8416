"""One turn of the conversation on the screen."""

from __future__ import annotations

from markdown_it import MarkdownIt
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Markdown, Static

from fairlib.apps.terminal import inert
from fairlib.apps.tui.screens import plain
from fairlib.apps.view import CallView, RunView, doubts, page_lines, plan_lines, source_lines

_BRIEF_CHARS, _DETAIL_CHARS = 100, 2_000


def _parser() -> MarkdownIt:
    return MarkdownIt("gfm-like", {"html": False, "linkify": False}).disable("image")


def _brief(call: CallView) -> Text:
    result = (
        f" → {' '.join(call.result[: 2 * _BRIEF_CHARS].split())[:_BRIEF_CHARS]}"
        if call.result
        else ""
    )
    return plain(
        f"{call.mark} {call.name} {call.arguments[:_BRIEF_CHARS]}{result}",
        "" if call.succeeded else "red",
    )


def detail_of(view: RunView) -> Text:
    parts = (
        [plain("".join(view.thinking)[-4 * _DETAIL_CHARS :], "italic dim")] if view.thinking else []
    )
    for call in view.calls.values():
        parts += [
            plain(f"\n{call.mark} {call.name}", "bold"),
            plain(call.arguments[:_DETAIL_CHARS], "cyan"),
        ]
        parts.append(plain((call.result or "")[:_DETAIL_CHARS]))
    for source in view.citations.sources if view.citations else ():
        parts += [plain(f"\n{source.marker}", "bold"), plain(source.content)]
    return Text("\n").join(parts)


class RunWidget(VerticalGroup):
    def __init__(self, view: RunView) -> None:
        super().__init__()
        self.view = view
        self._work = Static(classes="work")
        self._answer = Markdown(parser_factory=_parser, open_links=False)
        self._after = Static(classes="after")
        self._shown = ""

    def compose(self) -> ComposeResult:
        if self.view.question:
            yield Static(plain(self.view.question), classes="question")
        yield from (self._work, self._answer, self._after)

    async def show(self) -> None:
        view, report = self.view, self.view.citations
        after = source_lines(report) + doubts(report) if report else []
        after += page_lines(view.pages)
        work = [*map(plain, plan_lines(view.plan)), *map(_brief, view.calls.values())]
        for part, lines in (
            (self._work, work),
            (self._after, [plain(x) for x in (*after, view.notice) if x]),
        ):
            part.update(Text("\n").join(lines))
            part.display = bool(lines)
        text, before = inert(view.answer), self._shown
        self._shown, self._answer.display = text, bool(text)
        if text != before:
            await (
                self._answer.append(text[len(before) :])
                if text.startswith(before)
                else self._answer.update(text)
            )
