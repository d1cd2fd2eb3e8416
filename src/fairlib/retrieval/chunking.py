"""Cuts text at its largest natural breaks, into spans that fit a size."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from fairlib.core.errors import ConfigurationError, suggestion
from fairlib.retrieval.formats.parts import Layout

Span = tuple[int, int]
# Each pattern ends where a new piece may begin.
_PARAGRAPH = re.compile(r"\n[ \t]*\n")
_LINE = re.compile(r"\n")
_SENTENCE = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|No|vs|pp))(?<!\b(?:Mrs|Fig|e\.g|i\.e))"
    r"[.!?][\"'”’)\]]{0,3}\s|[。！？]"
)
SENTENCE_OR_LINE_END = re.compile(rf"{_SENTENCE.pattern}|\n")
_WORD = re.compile(r"\s|[，、；]")
_DEFINITION = re.compile(
    r"\n[ \t]*\n(?=[^\s})\]])|\n(?=(?:async def|def|class|func|fn|function) )(?<!\)\n)"
)
_METHOD = re.compile(r"\n[ \t]*\n(?=[ \t]{1,4}[^\s})\]])")
_HEADING_OR_FENCE = re.compile(r"^ {0,3}(?:(```|~~~)|#{1,6}[^\S\n]+(\S.*))|^(\w.*)\n={3,}$", re.M)
_BREAKS: dict[str, Sequence[re.Pattern[str]]] = {
    "prose": (_PARAGRAPH, _SENTENCE, _LINE, _WORD),
    "markdown": (
        _PARAGRAPH,
        re.compile(r"\n(?=\s{0,8}[-*|\d#]|[^\n;]{1,200}; [^\n;:]{1,80}: )|(?<=[.!?])\n"),
        _SENTENCE,
        _LINE,
        _WORD,
    ),
    "code": (_DEFINITION, _METHOD, _PARAGRAPH, _LINE, _WORD),
    "rows": (_LINE, _SENTENCE, _WORD),
    "sentence": (_SENTENCE, _LINE, _WORD),
    "fixed": (),
}
_STRATEGIES = ("semantic", "sentence", "fixed")
# A section shorter than this share of a chunk, such as a lone title, joins the next.
_SMALL_SECTION = 0.1


@dataclass(frozen=True)
class Chunker:
    """`fits` is a further limit, such as an embedder's window. The overlap counts within both."""

    max_chars: int
    overlap: int = 0
    strategy: str = "semantic"
    fits: Callable[[str], bool] | None = None

    def __post_init__(self) -> None:
        if self.strategy not in _STRATEGIES:
            hint = suggestion(self.strategy, _STRATEGIES)
            raise ConfigurationError(f"Unknown chunking strategy {self.strategy!r}. {hint}")
        if not 0 <= self.overlap < self.max_chars:
            raise ConfigurationError("A chunk's size must be at least 1, and above its overlap.")

    def spans(self, text: str, layout: Layout = "prose") -> list[Span]:
        semantic = self.strategy == "semantic"
        breaks = _BREAKS[layout if semantic else self.strategy]
        starts = [0]
        for start, _ in headings(text) if semantic and layout == "markdown" else ():
            if start - starts[-1] >= _SMALL_SECTION * self.max_chars:
                starts.append(start)
        size, found = self.max_chars - self.overlap, []
        for section in itertools.pairwise([*starts, len(text)]):
            spans = list(self._fitted(text, section, breaks, size))
            found += [*spans[:1], *(self._reaching_back(text, s, spans[0][0]) for s in spans[1:])]
        return found

    def _fitted(
        self, text: str, span: Span, breaks: Sequence[re.Pattern[str]], size: int
    ) -> Iterator[Span]:
        for start, end in _packed(text, span, breaks, size):
            piece = text[start:end]
            start, end = end - len(piece.lstrip()), start + len(piece.rstrip())
            if start >= end:
                continue
            if self.fits and end - start > 1 and not self.fits(text[start:end]):
                yield from self._fitted(text, (start, end), breaks, (end - start) * 2 // 3)
            else:
                yield start, end

    def _reaching_back(self, text: str, span: Span, floor: int) -> Span:
        if not self.overlap:
            return span
        start = max(floor, span[0] - self.overlap)
        if self.strategy != "fixed" and start > floor:
            gap = _WORD.search(text, start - 1, span[0])
            start = gap.end() if gap else start
        return span if self.fits and not self.fits(text[start : span[1]]) else (start, span[1])


def _packed(text: str, span: Span, breaks: Sequence[re.Pattern[str]], size: int) -> Iterator[Span]:
    """As many whole pieces as fit together. A piece that is too long is cut at smaller breaks."""
    start, end = span
    if end - start <= size or not breaks:
        yield from ((at, min(at + size, end)) for at in range(start, end, size))
        return
    cuts = [*(match.end() for match in breaks[0].finditer(text, start, end)), end]
    while start < end:
        last = bisect.bisect_right(cuts, start + size) - 1
        reach = max(cuts[last], start) if last >= 0 else start
        following = cuts[last + 1] if reach < end else end
        # A short lead, such as a heading, stays with the long piece after it.
        if reach == start or (reach - start < _SMALL_SECTION * size < size < following - reach):
            yield from _packed(text, (start, following), breaks[1:], size)
            start = following
        else:
            yield start, reach
            start = reach


def headings(markdown: str) -> list[tuple[int, str]]:
    """Where each heading starts, and its words. Comments in fenced code are none."""
    found, fence = [], None
    for match in _HEADING_OR_FENCE.finditer(markdown):
        if match[1]:
            fence = None if fence == match[1] else fence or match[1]
        elif not fence:
            found.append((match.start(), (match[2] or match[3]).strip("# \t")[:200]))
    return found


def sentences(text: str) -> list[str]:
    """Each sentence or line."""
    cuts = [0, *(end.end() for end in SENTENCE_OR_LINE_END.finditer(text)), len(text)]
    return list(filter(None, (text[start:end].strip() for start, end in itertools.pairwise(cuts))))
