"""Opens the store that `--store` or `FAIR_STORE` names."""

from __future__ import annotations

from fairlib.core.config_sources import variables
from fairlib.storage.sql import DEFAULT_FOLDER, SqlStore


def named_store(given: str | None) -> str | None:
    """The variable keeps a password off the command line. Untrusted, the usual folder serves."""
    return given or dict(variables()).get("FAIR_STORE")


def open_store(given: str | None, *, create: bool = True) -> SqlStore:
    return SqlStore(named_store(given) or DEFAULT_FOLDER, create=create)
