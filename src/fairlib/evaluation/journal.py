"""The file of outcomes that lets an evaluation go on from where it stopped."""

from __future__ import annotations

import json
from pathlib import Path

from fairlib.core.errors import StoreError
from fairlib.evaluation.report import EvalOutcome
from fairlib.security.masking import Masker

FORMAT_VERSION = 1


class Journal:
    """JSON lines, appended as cases end. The last line with a key is the one that counts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.outcomes: dict[str, EvalOutcome] = {}
        try:
            data = path.read_bytes() if path.exists() else b""
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
        # A process that was killed may have left half a line.
        self._line_open = bool(data) and not data.endswith(b"\n")
        for line in filter(bytes.strip, data.split(b"\n")):
            self._read(line)

    def _read(self, line: bytes) -> None:
        start = b'{"version": '
        if not (line.startswith(start) or start.startswith(line)):
            raise StoreError(f"{self.path} is not a file of results: name another.")
        try:
            entry = json.loads(line)
        except ValueError:
            return
        if entry["version"] != FORMAT_VERSION:
            raise StoreError(f"{self.path} has format {entry['version']}: upgrade fairlib.")
        try:
            self.outcomes.pop(entry["key"], None)
            self.outcomes[entry["key"]] = EvalOutcome.model_validate(entry["outcome"])
        except (KeyError, ValueError):
            raise StoreError(f"{self.path} is not a file of results: name another.") from None

    def add(self, key: str, outcome: EvalOutcome) -> None:
        masked = Masker().in_data(outcome.model_dump())
        line = json.dumps({"version": FORMAT_VERSION, "key": key, "outcome": masked})
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8", newline="\n") as file:
                file.write("\n" * self._line_open + line + "\n")
        except OSError as error:
            raise StoreError(f"Cannot write {self.path}: {error.strerror}.") from None
        self._line_open = False
        self.outcomes[key] = outcome
