"""What the users of one server may do to the project that they all share."""

from __future__ import annotations

import contextvars
from collections.abc import Collection
from typing import Literal

Sharing = Literal["private", "read_only", "writable"]

# A server sets it for each run. Nested runs and tools' threads inherit it.
project_sharing: contextvars.ContextVar[Sharing] = contextvars.ContextVar(
    "project_sharing", default="private"
)


def sharing_among(users: Collection[str], writable: bool) -> Sharing:
    return "private" if len(users) < 2 else "writable" if writable else "read_only"
