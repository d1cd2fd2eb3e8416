"""Which folders' settings the user lets run commands. A change to those parts ends the trust."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairlib.core.errors import ConfigurationError

FORMAT_VERSION = 1
SECTIONS = ("hooks", "mcp", "sandbox", "triggers")


def guarded_parts(layer: Mapping[str, Any]) -> dict[str, Any]:
    return {name: layer[name] for name in SECTIONS if layer.get(name)}


def trust_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "fairlib", "trusted")


def _record(path: Path, layer: Mapping[str, Any]) -> tuple[Path, str]:
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
    digest = hashlib.sha256(repr(guarded_parts(layer)).encode(errors="replace")).hexdigest()
    content = {"version": FORMAT_VERSION, "file": str(path.resolve()), "sha256": digest}
    return trust_folder() / f"{name}.json", json.dumps(content)


def is_trusted(path: Path, layer: Mapping[str, Any]) -> bool:
    record, content = _record(path, layer)
    try:
        return record.read_bytes() == content.encode()
    except OSError:
        return False


def set_trust(path: Path, layer: Mapping[str, Any], trusted: bool) -> None:
    record, content = _record(path, layer)
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_bytes(content.encode()) if trusted else record.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigurationError(f"Cannot write {record}: {error.strerror}.") from None
