"""Numbered passages, and what checking an answer's citations against them finds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

# The module state that holds the checks of an answer's citations.
CHECKS = "retrieval.checks"


@dataclass(frozen=True)
class GroundedSource:
    """A passage as the model saw it.

    `marker` is its label, such as `[S1]`. `locator` is its URL or DOI, if any.
    """

    marker: str
    content: str
    metadata: Mapping[str, Any] = field(default_factory=dict)
    locator: str | None = None
    index: int = 0

    @property
    def place(self) -> str:
        """Where the passage is from, such as `report.pdf, page 3`."""
        return place_of(self.metadata)


def place_of(metadata: Mapping[str, Any], source: str | None = None) -> str:
    """Such as `report.pdf, page 3`."""
    parts = [source or metadata.get("source") or metadata.get("url") or metadata.get("title")]
    parts += [f"{key} {metadata[key]}" for key in ("page", "slide", "sheet") if key in metadata]
    for unit in ("line", "row"):
        if first := metadata.get(f"start_{unit}"):
            last = metadata.get(f"end_{unit}", first)
            parts.append(f"{unit} {first}" if first == last else f"{unit}s {first}-{last}")
    if "heading" in metadata and "start_line" not in metadata:
        parts.append(f'under "{metadata["heading"]}"')
    return ", ".join(str(part) for part in parts if part)


@dataclass(frozen=True)
class GroundedContext:
    """Numbered passages, and the text that shows them to a model."""

    sources: Sequence[GroundedSource]
    prompt_block: str


class CitationCheckStatus(StrEnum):
    """Whether a citation names a real source."""

    VERIFIED = auto()
    NOT_FOUND = auto()
    COULD_NOT_CHECK = auto()
    SOURCE_UNREACHABLE = auto()


class Support(StrEnum):
    """Whether a source backs the claim that cites it."""

    SUPPORTED = auto()
    UNSUPPORTED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class CitationCheck:
    """The check of one citation.

    `status` says whether it names a real source. `support` says whether that source backs the
    `claim`.
    """

    citation: str
    status: CitationCheckStatus
    reason: str = ""
    source_marker: str | None = None
    claim: str = ""
    support: Support = Support.UNKNOWN
    support_reason: str = ""


@dataclass(frozen=True)
class CitationReport:
    """The checks of all citations in an answer. `sources` are the passages that were cited."""

    checks: Sequence[CitationCheck]
    sources: Sequence[GroundedSource] = ()

    def _count(self, wanted: StrEnum) -> int:
        return sum(wanted in (check.status, check.support) for check in self.checks)

    @property
    def citation_count(self) -> int:
        """How many citations were checked."""
        return len(self.checks)

    @property
    def verified_count(self) -> int:
        """How many name a real source."""
        return self._count(CitationCheckStatus.VERIFIED)

    @property
    def not_found_count(self) -> int:
        """How many name a source that does not exist."""
        return self._count(CitationCheckStatus.NOT_FOUND)

    @property
    def could_not_check_count(self) -> int:
        """How many could not be checked."""
        return self._count(CitationCheckStatus.COULD_NOT_CHECK)

    @property
    def source_unreachable_count(self) -> int:
        """How many name a source that could not be reached."""
        return self._count(CitationCheckStatus.SOURCE_UNREACHABLE)

    @property
    def supported_count(self) -> int:
        """How many have a source that backs their claim."""
        return self._count(Support.SUPPORTED)

    @property
    def unsupported_count(self) -> int:
        """How many have a source that does not back their claim."""
        return self._count(Support.UNSUPPORTED)

    @property
    def fabrication_rate(self) -> float | None:
        """The share of citations that name no real source, among those that could be checked."""
        decided = self.verified_count + self.not_found_count
        return self.not_found_count / decided if decided else None


class SourceLookupStatus(StrEnum):
    """Whether a cited source was found, is absent, or could not be looked up."""

    FOUND = auto()
    ABSENT = auto()
    UNAVAILABLE = auto()


@dataclass(frozen=True)
class SourceLookupResult:
    """The outcome of looking a cited source up."""

    status: SourceLookupStatus
    detail: str = ""
