"""Dollars spent on each UTC day, in an SQLite file that processes can share."""

from __future__ import annotations

import datetime
import time
from pathlib import Path

from fairlib.core.errors import StoreError
from fairlib.core.sqlite import Database

FORMAT_VERSION = 1
HOLD_SECONDS = 600
# Whole numbers, so that sums do not drift.
_UNITS_A_DOLLAR = 10**11
_SCHEMA = (
    "CREATE TABLE spending (day TEXT PRIMARY KEY, units INTEGER)",
    "CREATE TABLE hold (day TEXT, units INTEGER, ends REAL)",
)


def today() -> str:
    return datetime.datetime.now(datetime.UTC).date().isoformat()


class Ledger:
    """Without a path it lives in memory. Call `hold` and `settle` inside `alone()`."""

    def __init__(self, path: str | Path | None) -> None:
        path = None if path is None else Path(path).expanduser()
        self._file = Database(path, "a spending ledger", FORMAT_VERSION, _SCHEMA)
        self.alone = self._file.writing
        with self._file.reading() as db:
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'spending'").fetchone():
                raise StoreError(f"{path} is not a spending ledger: name another file.")

    def _sum(self, rows: str, day: str | None) -> float:
        query = f"SELECT total(units) FROM ({rows}) WHERE :day IS NULL OR day = :day"
        with self._file.reading() as db:
            (units,) = db.execute(query, {"day": day, "now": time.time()}).fetchone()
        return float(units) / _UNITS_A_DOLLAR

    def spent(self, day: str | None = None) -> float:
        """On that day, or on all. An overdue hold counts: its process may have paid and died."""
        overdue = "SELECT day, units FROM hold WHERE ends < :now"
        return self._sum(f"SELECT day, units FROM spending UNION ALL {overdue}", day)

    def held(self, day: str | None = None) -> float:
        return self._sum("SELECT day, units FROM hold WHERE ends >= :now", day)

    def hold(self, day: str, dollars: float, id: int | None = None) -> int:
        row = (id, day, round(dollars * _UNITS_A_DOLLAR), time.time() + HOLD_SECONDS)
        with self._file.reading() as db:
            insert = "INSERT OR REPLACE INTO hold (rowid, day, units, ends) VALUES (?, ?, ?, ?)"
            return db.execute(insert, row).lastrowid or 0

    def settle(self, hold: int, day: str, dollars: float) -> None:
        with self._file.reading() as db:
            db.execute("DELETE FROM hold WHERE rowid = ?", (hold,))
            db.execute(
                "INSERT INTO spending VALUES (?, ?) "
                "ON CONFLICT (day) DO UPDATE SET units = units + excluded.units",
                (day, round(dollars * _UNITS_A_DOLLAR)),
            )
