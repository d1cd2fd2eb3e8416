"""The audit log: one line of JSON for each decision about a call."""

from __future__ import annotations

import datetime
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairlib.core.errors import StoreError, ToolError, describe
from fairlib.security.masking import Masker

FORMAT_VERSION = 1


class AuditLog:
    """It holds paths and command lines, with keys masked, and never a file's contents."""

    def __init__(self, path: Path, make_folder: Callable[[], object] | None = None) -> None:
        self._make_folder = make_folder
        self.path = path.expanduser().absolute()
        self._masker: Masker | None = None

    def _open(self) -> int:
        if self._make_folder:
            self._make_folder()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def add(self, **fields: Any) -> None:
        """Raises `ToolError` if it cannot write, so that no call runs unrecorded."""
        self._masker = self._masker or Masker()
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
        line = json.dumps({"version": FORMAT_VERSION, "time": time, **self._masker.in_data(fields)})
        try:
            with os.fdopen(self._open(), "ab", buffering=0) as file:
                file.write(f"{line}\n".encode())
        except (OSError, StoreError) as error:
            problem = f"The call was denied: the audit log cannot be written ({describe(error)})."
            raise ToolError(problem, code="denied") from None
