"""Numbered passages, and what checking an answer's citations against them finds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any


@dataclass(frozen=True)
class GroundedSource:
    """A passage as the model saw it. `marker` is `[S1]`, and `locator` its URL or DOI if any."""

    marker: str
    content: str
    metadata: Mapping[str, Any] = field(default_factory=dict)
    locator: str | None = None
    index: int = 0

    @property
    def place(self) -> str:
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
    sources: Sequence[GroundedSource]
    prompt_block: str


class CitationCheckStatus(StrEnum):
    VERIFIED = auto()
    NOT_FOUND = auto()
    COULD_NOT_CHECK = auto()
    SOURCE_UNREACHABLE = auto()


class Support(StrEnum):
    SUPPORTED = auto()
    UNSUPPORTED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class CitationCheck:
    """`status` says if the citation names a source, and `support` if that bears `claim` out."""

    citation: str
    status: CitationCheckStatus
    reason: str = ""
    source_marker: str | None = None
    claim: str = ""
    support: Support = Support.UNKNOWN
    support_reason: str = ""


@dataclass(frozen=True)
class CitationReport:
    """`sources` are the passages that were cited."""

    checks: Sequence[CitationCheck]
    sources: Sequence[GroundedSource] = ()

    def _count(self, wanted: StrEnum) -> int:
        return sum(wanted in (check.status, check.support) for check in self.checks)

    @property
    def citation_count(self) -> int:
        return len(self.checks)

    @property
    def verified_count(self) -> int:
        return self._count(CitationCheckStatus.VERIFIED)

    @property
    def not_found_count(self) -> int:
        return self._count(CitationCheckStatus.NOT_FOUND)

    @property
    def could_not_check_count(self) -> int:
        return self._count(CitationCheckStatus.COULD_NOT_CHECK)

    @property
    def source_unreachable_count(self) -> int:
        return self._count(CitationCheckStatus.SOURCE_UNREACHABLE)

    @property
    def supported_count(self) -> int:
        return self._count(Support.SUPPORTED)

    @property
    def unsupported_count(self) -> int:
        return self._count(Support.UNSUPPORTED)

    @property
    def fabrication_rate(self) -> float | None:
        """Of the citations that could be decided, the share that name nothing."""
        decided = self.verified_count + self.not_found_count
        return self.not_found_count / decided if decided else None


class SourceLookupStatus(StrEnum):
    FOUND = auto()
    ABSENT = auto()
    UNAVAILABLE = auto()


@dataclass(frozen=True)
class SourceLookupResult:
    status: SourceLookupStatus
    detail: str = ""
