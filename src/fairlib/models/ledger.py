"""Dollars spent on each UTC day, in an SQLite file that processes can share."""

from __future__ import annotations

import contextlib
import datetime
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from fairlib.core.errors import StoreError

FORMAT_VERSION = 1
HOLD_SECONDS = 600
# Whole numbers, so that sums do not drift.
_UNITS_A_DOLLAR = 10**11


def today() -> str:
    return datetime.datetime.now(datetime.UTC).date().isoformat()


class Ledger:
    """Without a path it lives in memory. The caller keeps threads apart."""

    def __init__(self, path: str | Path | None) -> None:
        self._path = None if path is None else Path(path).expanduser()
        with self._explained():
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                self._path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
            )
        with self.alone():
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            tables = [name for (name,) in self._db.execute("SELECT name FROM sqlite_master")]
            if not tables:
                self._db.execute("CREATE TABLE spending (day TEXT PRIMARY KEY, units INTEGER)")
                self._db.execute("CREATE TABLE hold (day TEXT, units INTEGER, ends REAL)")
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            elif "spending" not in tables:
                raise StoreError(f"{self._path} is not a spending ledger: name another file.")
            elif version != FORMAT_VERSION:
                raise StoreError(f"{self._path} has format {version}: upgrade fairlib.")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot use {self._path} as a spending ledger: {error}.") from None

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Keep other processes out, and commit at the end."""
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def _sum(self, rows: str, day: str | None) -> float:
        query = f"SELECT total(units) FROM ({rows}) WHERE :day IS NULL OR day = :day"
        with self._explained():
            (units,) = self._db.execute(query, {"day": day, "now": time.time()}).fetchone()
        return float(units) / _UNITS_A_DOLLAR

    def spent(self, day: str | None = None) -> float:
        """On that day, or on all. An overdue hold counts: its process may have paid and died."""
        overdue = "SELECT day, units FROM hold WHERE ends < :now"
        return self._sum(f"SELECT day, units FROM spending UNION ALL {overdue}", day)

    def held(self, day: str | None = None) -> float:
        return self._sum("SELECT day, units FROM hold WHERE ends >= :now", day)

    def hold(self, day: str, dollars: float) -> int:
        row = (day, round(dollars * _UNITS_A_DOLLAR), time.time() + HOLD_SECONDS)
        return self._db.execute("INSERT INTO hold VALUES (?, ?, ?)", row).lastrowid or 0

    def settle(self, hold: int, day: str, dollars: float) -> None:
        self._db.execute("DELETE FROM hold WHERE rowid = ?", (hold,))
        self._db.execute(
            "INSERT INTO spending VALUES (?, ?) "
            "ON CONFLICT (day) DO UPDATE SET units = units + excluded.units",
            (day, round(dollars * _UNITS_A_DOLLAR)),
        )
