"""One run of the conversation on the screen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.text import Text
from textual.containers import VerticalGroup
from textual.widgets import Static

from fairlib.apps.chats import Draft
from fairlib.apps.terminal import inert
from fairlib.apps.transcript import Call, RunView, readable
from fairlib.apps.tui.screens import diff_text, plain
from fairlib.apps.view import brief, doubts, page_lines, plan_lines, source_lines

if TYPE_CHECKING:
    from textual.widgets import Markdown

_BRIEF_CHARS, _DETAIL_CHARS = 100, 2_000
# Its class in the style sheet, and its text. An `answer` is Markdown.
Block = tuple[str, str]


def _markdown() -> Markdown:
    from markdown_it import MarkdownIt  # slow to import, so they wait for the first answer
    from textual.widgets import Markdown

    def parser() -> MarkdownIt:
        return MarkdownIt("gfm-like", {"html": False, "linkify": False}).disable("image")

    return Markdown(parser_factory=parser, open_links=False)


def _call_lines(call: Call) -> Iterator[str]:
    result = f" → {brief(call.result, _BRIEF_CHARS)}" if call.result and not call.plan else ""
    yield f"{call.mark} {call.name} {brief(call.arguments, _BRIEF_CHARS)}{result}"
    yield from (f"  {line}" for line in plan_lines(call.plan))
    for run in call.nested_runs:
        task = run.asked.strip().rpartition("\n")[2]
        yield f"  ↳ {brief(task)}"
        yield from (f"    {line}" for made in run.calls.values() for line in _call_lines(made))
        yield from [f"    {brief(run.answer)}"] if run.answer else ()


def blocks_of(
    run: RunView, draft: Draft | None, unread: Sequence[str], ending: tuple[str, str] | None
) -> list[Block]:
    blocks = [("question", run.asked)] if run.asked else []
    blocks += [("work", f"Attached: {', '.join(run.attached)}")] if run.attached else []
    classes = {"user": "question", "answer": "answer", "notice": "after"}
    for part in run.parts:
        if isinstance(part, Call):
            blocks.append(("work" if part.succeeded else "failed", "\n".join(_call_lines(part))))
        elif part.kind in classes:
            blocks.append((classes[part.kind], part.text))
    blocks += [("answer", draft.text)] if draft and draft.text else []
    after = source_lines(run.citations) + doubts(run.citations) if run.citations else []
    after += page_lines(run.pages)
    after += [f"Error: {ending[1]}" if ending[0] == "failed" else ending[1]] if ending else []
    blocks += [("after", "\n".join(after))] if after else []
    for text in unread:
        blocks += [("question", text), ("after", "It gets this before its next step.")]
    return blocks


def detail_of(run: RunView, draft: Draft | None) -> Text:
    parts = []
    for part in run.parts:
        if isinstance(part, Call):
            parts += [
                plain(f"\n{part.mark} {part.name}", "bold"),
                plain(readable(part.arguments)[:_DETAIL_CHARS], "cyan"),
                plain(readable(part.result or "")[:_DETAIL_CHARS]),
            ]
        elif part.kind in ("reasoning", "withdrawn"):
            parts.append(plain(part.text[-4 * _DETAIL_CHARS :], "italic dim"))
    if draft and draft.reasoning:
        parts.append(plain(draft.reasoning[-4 * _DETAIL_CHARS :], "italic dim"))
    for source in run.citations.sources if run.citations else ():
        parts += [plain(f"\n{source.marker}", "bold"), plain(source.content)]
    return Text("\n").join(parts)


class RunWidget(VerticalGroup):
    def __init__(self) -> None:
        super().__init__()
        self._shown: list[tuple[str, str, Markdown | Static]] = []

    async def show(self, blocks: Sequence[Block]) -> None:
        shown = self._shown
        pairs = enumerate(zip(blocks, shown, strict=False))
        kept = next((i for i, (new, old) in pairs if new[0] != old[0]), len(blocks))
        if gone := [widget for *_, widget in shown[kept:]]:
            del shown[kept:]
            await self.remove_children(gone)
        for index, (kind, text) in enumerate(blocks):
            if index == len(shown):
                shown.append((kind, "", _markdown() if kind == "answer" else Static(classes=kind)))
                await self.mount(shown[-1][2])
            (_, before, widget), text = shown[index], inert(text)
            shown[index] = (kind, text, widget)
            if text == before:
                continue
            if isinstance(widget, Static):
                widget.update(diff_text(text) if kind == "diff" else plain(text))
            elif before and text.startswith(before):
                await widget.append(text[len(before) :])
            else:
                await widget.update(text)
