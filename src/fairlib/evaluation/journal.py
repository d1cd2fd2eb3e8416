"""The file of outcomes that lets an evaluation go on from where it stopped."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path

from fairlib.core.errors import StoreError
from fairlib.core.files import write_whole
from fairlib.core.secret_files import make_folder_for
from fairlib.evaluation.report import EvalOutcome
from fairlib.security.masking import Masker

FORMAT_VERSION = 1


class Journal:
    """JSON lines, appended as cases end. The last line with a key is the one that counts.

    A second file lists the outcomes of evaluations that have not reached their end.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.outcomes: dict[str, EvalOutcome] = {}
        self._unfinished_path = path.with_name(f"{path.name}.unfinished")
        try:
            data, unfinished = (
                file.read_bytes() if file.exists() else b""
                for file in (path, self._unfinished_path)
            )
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
        # The fingerprint of the project's files, by the outcome's key.
        self.unfinished = dict(re.findall(r"(\w{32}) (\w{32})\n", unfinished.decode("latin-1")))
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

    def add(self, key: str, outcome: EvalOutcome, project: str) -> None:
        masked = Masker().in_data(outcome.model_dump())
        line = json.dumps({"version": FORMAT_VERSION, "key": key, "outcome": masked})
        try:
            make_folder_for(self.path)
            with self.path.open("a", encoding="utf-8", newline="\n") as file:
                file.write("\n" * self._line_open + line + "\n")
            with self._unfinished_path.open("a", encoding="utf-8", newline="\n") as file:
                file.write(f"{key} {project}\n")
        except OSError as error:
            raise StoreError(f"Cannot write {self.path}: {error.strerror}.") from None
        self._line_open = False
        self.outcomes[key] = outcome

    def finish(self, keys: Iterable[str]) -> None:
        """The evaluation of these outcomes has ended, so the next one does not resume it."""
        for key in keys:
            self.unfinished.pop(key, None)
        try:
            if rest := "".join(f"{key} {project}\n" for key, project in self.unfinished.items()):
                write_whole(self._unfinished_path, rest)
            else:
                self._unfinished_path.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot write {self._unfinished_path}: {error.strerror}.") from None
