"""Named sums in SQLite or PostgreSQL."""

from __future__ import annotations

import time

import sqlalchemy as sql

from fairlib.core.interfaces.counters import SWEEP_SECONDS, Counters
from fairlib.storage.database import SqlDatabase
from fairlib.storage.tables import counters


class SqlCounters(Counters):
    def __init__(self, database: SqlDatabase) -> None:
        super().__init__()
        self._db = database

    async def add(self, name: str, amount: float, expires: float, most: float | None) -> bool:
        if most is not None and amount > most:
            return False
        total = counters.c.amount + amount
        adding = (
            self._db.insert(counters)
            .values(name=name, amount=amount, expires=expires)
            .on_conflict_do_update(
                index_elements=["name"],
                set_={"amount": total},
                where=None if most is None else total <= most,
            )
            .returning(counters.c.name)
        )

        def change() -> bool:
            if (now := time.time()) > self._next_sweep:
                self._next_sweep = now + SWEEP_SECONDS
                over = counters.c.expires < now - SWEEP_SECONDS  # another's clock may be behind
                self._db.rows(sql.delete(counters).where(over), sync=False)
            return bool(self._db.rows(adding, sync=False))

        return await self._db.do(change)

    async def read(self, name: str) -> float:
        found = sql.select(counters.c.amount).where(counters.c.name == name)
        return next((row.amount for row in await self._db.do(self._db.rows, found)), 0)
