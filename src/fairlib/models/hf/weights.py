"""Which weights to load, and how."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Weights:
    """Which model to load, and how."""

    name: str
    revision: str | None
    device: str | None
    token: str | None = field(compare=False, repr=False)
    verbose: bool = field(compare=False)
