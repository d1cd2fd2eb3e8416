"""A turn as HTML. All that a user, a model or a tool wrote is escaped, and no image is fetched."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence

from markdown_it import MarkdownIt

from fairlib.apps.terminal import inert
from fairlib.apps.view import (
    CallView,
    RunView,
    doubts,
    page_lines,
    request_detail,
    request_title,
    shown_place,
)
from fairlib.core.types import ApprovalRequest

_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable("image")
)
_LONGEST_RESULT = 4_000
_DIFF_CLASSES = {"+": "added", "-": "removed"}


def text(value: str) -> str:
    return html.escape(inert(value))


def _block(inner: str) -> str:
    """On one line, so that the chat's own Markdown reader takes all of it as HTML."""
    return f"<div class='turn'>{inner}</div>".replace("\n", "&#10;")


def _call(call: CallView, is_open: bool) -> str:
    title = f"{call.mark} {call.name} {call.arguments[:200]}"
    detail = f"{call.arguments[:_LONGEST_RESULT]}\n\n{(call.result or '')[:_LONGEST_RESULT]}"
    return (
        f"<details class='call'{' open' * is_open}><summary>{text(title)}</summary>"
        f"<pre>{text(detail)}</pre></details>"
    )


def _sources(view: RunView) -> Iterable[str]:
    for source in view.citations.sources if view.citations else ():
        title = text(f"{source.marker} {shown_place(source.metadata)}")
        yield (
            f"<details class='source source-{source.index}'><summary>{title}</summary>"
            f"<pre>{text(source.content)}</pre></details>"
        )
    for line in page_lines(view.pages):
        yield f"<p class='source'>{text(line)}</p>"
    for doubt in doubts(view.citations) if view.citations else ():
        yield f"<p class='notice'>{text(doubt)}</p>"


def _answer(view: RunView) -> str:
    cited = {source.marker for source in view.citations.sources} if view.citations else set()

    def linked(found: re.Match[str]) -> str:
        return f"<span class='cite'>{found[0]}</span>" if found[0] in cited else found[0]

    # Tags match too, so that a marker inside one is left alone.
    return re.sub(r"<[^>]*>|\[S\d+\]", linked, _MARKDOWN.render(inert(view.answer)))


def chat_messages(views: Sequence[RunView], verbose: bool) -> list[dict[str, str]]:
    messages = []
    for view in views:
        parts = [_call(call, verbose) for call in view.calls.values()]
        if verbose and view.thinking:
            parts.insert(0, f"<pre class='notice'>{text(''.join(view.thinking))}</pre>")
        parts += [
            f"<img alt='chart' src='{text(i.url)}'>" for c in view.calls.values() for i in c.images
        ]
        parts += [_answer(view), *_sources(view)]
        parts += [f"<pre class='notice'>{text(view.notice)}</pre>"] if view.notice else []
        waiting = "Waiting for your answer below." if view.pending else "…"
        if view.question:
            messages.append(
                {"role": "user", "content": _block(f"<p class='asked'>{text(view.question)}</p>")}
            )
        messages.append({"role": "assistant", "content": _block("".join(parts) or waiting)})
    return messages


def approval(request: ApprovalRequest) -> str:
    lines = "".join(
        f"<span class='{_DIFF_CLASSES.get(line[:1], '')}'>{text(line)}</span>\n"
        for line in request_detail(request).split("\n")
    )
    return f"<p><b>{text(request_title(request))}</b></p><pre class='diff'>{lines}</pre>"


def panel(lines: Iterable[str], empty: str) -> str:
    items = "".join(f"<li>{text(line)}</li>" for line in lines)
    return f"<ul class='panel'>{items}</ul>" if items else f"<p class='notice'>{empty}</p>"
