"""The templates. All that they are given is escaped, and the browser may fetch nothing else."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup
from starlette.responses import Response

from fairlib.apps import view
from fairlib.apps.terminal import inert
from fairlib.apps.transcript import readable
from fairlib.apps.web import markdown
from fairlib.core.grounding import CitationReport, GroundedSource
from fairlib.retrieval.chunking import sentences
from fairlib.retrieval.support import overlap

_HERE = Path(__file__).parent
_LONGEST_DETAIL = 20_000
ASSETS = {path.name: path.read_bytes() for path in sorted((_HERE / "static").iterdir())}
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-dns-prefetch-control": "off",
    "cache-control": "no-store",
}


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 60:
        return f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"
    return f"{seconds:.1f} s" if seconds >= 0.1 else "<0.1 s"


def _detail(value: Any) -> str:
    text = readable(value)
    more = len(text) - _LONGEST_DETAIL
    return text if more <= 0 else f"{text[:_LONGEST_DETAIL]}\n… and {more:,} more characters"


def _diff_lines(text: str) -> Iterator[tuple[str, str]]:
    """Each with its kind. A command that begins with a minus is no removal."""
    is_diff = "\n@@ " in text or text.startswith("@@ ")
    kinds = {"+": "added", "-": "removed", "@": "hunk"} if is_diff else {}
    lines = text.rstrip("\n").split("\n")
    headings = {
        at + step
        for at, (line, following) in enumerate(itertools.pairwise(lines))
        if is_diff and line.startswith("--- ") and following.startswith("+++ ")
        for step in (0, 1)
    }
    for at, line in enumerate(lines):
        yield "hunk" if at in headings else kinds.get(line[:1], ""), line


def _marked(source: GroundedSource, report: CitationReport) -> Iterator[tuple[bool, str]]:
    """The passage in pieces. Those that are nearest to what was said of it are marked."""
    own, text = sentences(source.content), source.content
    claims = [check.claim for check in report.checks if check.source_marker == source.marker]
    best = (max(((overlap(claim, s), s) for s in own), default=(0, "")) for claim in claims)
    start = 0
    for at, sentence in sorted({(text.find(s), s) for score, s in best if score}):
        if at >= start:
            yield from ((False, text[start:at]), (True, sentence))
            start = at + len(sentence)
    yield False, text[start:]


def _inert(value: Any) -> Any:
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    finalize=_inert,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters |= {
    "markdown": markdown.render,
    "duration": _duration,
    "detail": _detail,
    "brief": view.brief,
    "diff_lines": _diff_lines,
    "marked": _marked,
    "as_json": lambda value: json.dumps(value, indent=2, ensure_ascii=False, default=str),
    "in_url": lambda text: quote(text, safe="", errors="replace"),
}
_templates.tests["web_address"] = markdown.is_web_address
_templates.globals |= {
    "view": view,
    "assets": hashlib.sha256(b"".join(ASSETS.values())).hexdigest()[:12],
}
parts: Any = _templates.get_template("parts.html").module


def html_response(template: str, status: int = 200, **values: Any) -> Response:
    text = _templates.get_template(template).render(values)
    return Response(text.encode(errors="replace"), status, HEADERS, "text/html")
