"""Finds an answer's citations, and checks each against the passages that the model saw."""

from __future__ import annotations

import bisect
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from fairlib.core.errors import describe
from fairlib.core.event_bus import AgentEventBus
from fairlib.core.events import CitationVerificationEvent
from fairlib.core.grounding import (
    CitationCheck,
    CitationCheckStatus,
    CitationReport,
    GroundedContext,
    GroundedSource,
    SourceLookupResult,
    SourceLookupStatus,
)
from fairlib.core.sync import call_off_loop, run_sync
from fairlib.retrieval.chunking import SENTENCE_OR_LINE_END, sentences
from fairlib.retrieval.numbering import short_place
from fairlib.retrieval.support import (
    NEGATION,
    Judge,
    is_translated,
    numbers_missing,
    overlap,
    support_of,
)

_CODE = r"```(?s:.*?)(?:```|\Z)|`[^`\n]*`"
_MORE = r"(?:\s{0,3}(?:[,;&–-]|and)\s{0,3}S?\d{1,6}){0,50}"
# After a word, a bare number in brackets is a subscript.
_MARKERS = (
    rf"\[ ?S\d{{1,6}}{_MORE} ?\]|\(S\d{{1,6}}{_MORE}\)|(?<!\w)\[[1-9]\d{{0,2}}\b{_MORE}\](?!\()"
)
_LOCATOR = r"https?://[^\s<>\"\[\]`]+|\b10\.\d{4,9}/[^\s<>\"\[\]`]+"
_CITATION = re.compile(rf"{_CODE}|(?P<markers>{_MARKERS})|(?P<locator>{_LOCATOR})", re.I)
_LIST_NUMBER = re.compile(r"^\s*\d{1,3}[.)]\s")
_LONGEST_RANGE = 50
_ENOUGH_TO_ATTRIBUTE = 0.5


class AbstractSourceLookup(ABC):
    """Looks up whether a cited URL or DOI exists, when it is in no passage. Define `lookup`."""

    @abstractmethod
    def lookup(self, locator: str) -> SourceLookupResult:
        """Return whether this URL or DOI exists."""
        ...

    async def alookup(self, locator: str) -> SourceLookupResult:
        """The async form of `lookup`."""
        result: SourceLookupResult = await call_off_loop(self.lookup, locator)
        return result


_STATUS_AFTER_LOOKUP = {
    SourceLookupStatus.FOUND: CitationCheckStatus.VERIFIED,
    SourceLookupStatus.ABSENT: CitationCheckStatus.SOURCE_UNREACHABLE,
    SourceLookupStatus.UNAVAILABLE: CitationCheckStatus.COULD_NOT_CHECK,
}


class _Citation(NamedTuple):
    written: str
    marker: str | None
    claim: str


def _citations(text: str) -> Iterator[_Citation]:
    found = [match for match in _CITATION.finditer(text) if match.lastgroup]

    def blanked(match: re.Match[str]) -> str:
        cited = _trimmed(match[0]) if match["locator"] else match["markers"] or ""
        return " " * len(cited) + match[0][len(cited) :]

    prose = _CITATION.sub(blanked, text)
    starts = [0, *(end.end() for end in SENTENCE_OR_LINE_END.finditer(prose))]
    claims: dict[int, str] = {}
    for match in found:
        # A citation after the full stop belongs to the sentence before it.
        last = match.start()
        while last > 0 and not prose[last].isalnum():
            last -= 1
        last = last if prose[last].isalnum() else match.end()
        at = bisect.bisect_right(starts, last) - 1
        if at not in claims:
            sentence = prose[starts[at] : starts[at + 1] if at + 1 < len(starts) else None]
            claims[at] = re.sub(r" (?=[.,;])", "", " ".join(_LIST_NUMBER.sub("", sentence).split()))
        if match["locator"]:
            yield _Citation(_trimmed(match[0]), None, claims[at])
            continue
        letter = "S" if "s" in match[0].lower() else ""
        for first, to in re.findall(r"(\d+)(?:\s*[–-]\s*S?(\d+))?", match[0], re.I):
            low, high = int(first), int(to or first)
            for number in range(low, high + 1) if 0 <= high - low < _LONGEST_RANGE else (low, high):
                yield _Citation(f"[{letter}{number}]", f"[S{number}]", claims[at])


def _trimmed(locator: str) -> str:
    """Less the punctuation of the sentence around it."""
    locator = locator.rstrip(".,;:!?'*")
    while locator.endswith(")") and locator.count(")") > locator.count("("):
        locator = locator[:-1].rstrip(".,;:!?'*")
    return locator


def _comparable(locator: str) -> str:
    bare = re.sub(r"^https?://(www\.|(dx\.)?doi\.org/)?", "", _trimmed(locator), flags=re.I)
    return bare.partition("#")[0].rstrip("/").lower()


def _evidence(source: GroundedSource) -> str:
    return f"{short_place(source)}\n{source.content}"


def attributed(text: str, sources: Sequence[GroundedSource]) -> str:
    """An answer that cites nothing, with the markers of the passages that hold its sentences."""
    if text.endswith("```") or any(citation.marker for citation in _citations(text)):
        return text
    markers = dict.fromkeys(m for claim in sentences(text) for m in _origins(claim, sources))
    return f"{text} {''.join(markers)}".strip() if markers else text


def _origins(sentence: str, sources: Sequence[GroundedSource]) -> list[str]:
    """A sentence may join what two passages say."""
    if whole := _origin(sentence, sources):
        return [whole]
    clauses = re.split(r"; |, (?:and|but|while) ", sentence)
    found = (_origin(clause, sources) for clause in clauses if clause != sentence)
    return [marker for marker in found if marker]


def _origin(claim: str, sources: Sequence[GroundedSource]) -> str | None:
    def fit(source: GroundedSource) -> float:
        lines = sentences(source.content)
        nearest = max(lines, key=lambda line: overlap(claim, line), default="")
        if NEGATION.search(claim) and not NEGATION.search(nearest):  # "they do not say who..."
            return 0
        return 0 if numbers_missing(claim, _evidence(source)) else overlap(claim, _evidence(source))

    best = max(sources, key=fit, default=None)
    if best and fit(best) >= _ENOUGH_TO_ATTRIBUTE:
        return best.marker
    # A translation shares only its numbers with its passage.
    holders = [source for source in sources if not numbers_missing(claim, source.content)]
    is_traced = len(holders) == 1 and numbers_missing(claim, "") and not NEGATION.search(claim)
    return holders[0].marker if is_traced and is_translated(claim, holders[0].content) else None


class CitationVerifier:
    """Checks an answer's citations against the passages that the model saw.

    `judge` is a chat model or an `EntailmentModel`, for claims that word matching cannot decide.
    """

    def __init__(
        self, event_bus: AgentEventBus | None = None, *, judge: Judge | None = None
    ) -> None:
        self.event_bus = event_bus
        self.judge = judge

    def verify(
        self,
        text: str,
        context: GroundedContext | None,
        *,
        lookup: AbstractSourceLookup | None = None,
    ) -> CitationReport:
        """The sync form of `averify`."""
        return run_sync(self.averify(text, context, lookup=lookup))

    async def averify(
        self,
        text: str,
        context: GroundedContext | None,
        *,
        lookup: AbstractSourceLookup | None = None,
    ) -> CitationReport:
        """Check each citation in `text` against the passages of `context`."""
        by_marker = {source.marker: source for source in (context.sources if context else ())}
        citations = list(_citations(text))
        by_locator = {
            _comparable(locator): source
            for source in (by_marker.values() if any(not c.marker for c in citations) else ())
            for held in (source.content, *map(str, source.metadata.values()))
            for locator in re.findall(_LOCATOR, held, re.I)
        }
        checks, looked_up = [], {}
        for written, marker, claim in citations:
            source = by_marker.get(marker) if marker else by_locator.get(_comparable(written))
            if source:
                status, why = CitationCheckStatus.VERIFIED, f"it is passage {source.marker}"
            elif lookup and not marker:
                if written not in looked_up:
                    looked_up[written] = await _look_up(lookup, written)
                status, why = looked_up[written]
            else:
                status, why = CitationCheckStatus.NOT_FOUND, "no passage that was shown has it"
            checks.append(
                CitationCheck(written, status, why, source.marker if source else None, claim)
            )
        cited = dict.fromkeys(check.source_marker for check in checks if check.source_marker)
        checks = await self._with_support(checks, by_marker)
        report = CitationReport(tuple(checks), tuple(by_marker[marker] for marker in cited))
        if self.event_bus:
            self.event_bus.emit(CitationVerificationEvent(report=report))
        return report

    async def _with_support(
        self, checks: list[CitationCheck], sources: dict[str, GroundedSource]
    ) -> list[CitationCheck]:
        """Check each sentence against all the passages that it cites, taken together."""
        cited: dict[str, dict[str, str]] = {}
        for check in checks:
            if marker := check.source_marker:
                cited.setdefault(check.claim, {})[marker] = _evidence(sources[marker])
        found = {
            claim: await support_of(claim, "\n".join(passages.values()), self.judge)
            for claim, passages in cited.items()
        }
        return [
            replace(c, support=found[c.claim][0], support_reason=found[c.claim][1])
            if c.source_marker
            else c
            for c in checks
        ]


async def _look_up(lookup: AbstractSourceLookup, locator: str) -> tuple[CitationCheckStatus, str]:
    try:
        result = await lookup.alookup(locator)
        return _STATUS_AFTER_LOOKUP[result.status], result.detail or f"looked up: {result.status}"
    except Exception as error:
        return CitationCheckStatus.COULD_NOT_CHECK, f"the lookup failed: {describe(error)}"
