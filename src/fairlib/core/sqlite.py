"""A small SQLite file with a format version, which threads and processes can share."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

from fairlib.core.errors import StoreError, as_store_error
from fairlib.core.secret_files import make_folder

_BUSY_SECONDS = 60


class Database:
    """`kind` names it in errors. Without a path it lives in memory."""

    def __init__(self, path: Path | None, kind: str, version: int, schema: Sequence[str]) -> None:
        self._name = f"{path or 'memory'} as {kind}"
        self._turn = threading.RLock()
        with as_store_error(self._name, sqlite3.Error):
            if path:
                make_folder(path.parent)
            self._db = sqlite3.connect(
                path or ":memory:", _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.execute("PRAGMA secure_delete = ON")  # what is deleted leaves no trace
        self.close = weakref.finalize(self, self._db.close)
        with self.reading() as db:
            is_new = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
        with self.writing() if is_new else self.reading() as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in (*schema, f"PRAGMA user_version = {version}"):
                    db.execute(statement)
            (found,) = db.execute("PRAGMA user_version").fetchone()
        if found != version:
            cure = f"it has format {found}: upgrade fairlib" if found else "name another file"
            raise StoreError(f"Cannot use {self._name}: {cure}.")

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._turn, as_store_error(self._name, sqlite3.Error):
            yield self._db

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Keep other processes out, and commit at the end."""
        with self.reading() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def revision(self) -> tuple[int, int]:
        """Differs after any change, by this process or another."""
        with self.reading() as db:
            return db.execute("PRAGMA data_version").fetchone()[0], db.total_changes
