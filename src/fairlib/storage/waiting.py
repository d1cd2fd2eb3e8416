"""The index of requests that wait for approval, in SQLite or PostgreSQL."""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Sequence

import sqlalchemy as sql

from fairlib.core.interfaces.runs import SessionKey
from fairlib.core.interfaces.waiting import WaitingEntry, WaitingIndex
from fairlib.core.types import ApprovalRequest
from fairlib.storage.database import SqlDatabase
from fairlib.storage.tables import key_values, role_mark, session_id, sessions, waiting, waiting_row


class SqlWaitingIndex(WaitingIndex):
    def __init__(self, database: SqlDatabase) -> None:
        self._db = database

    async def add(self, key: SessionKey, requests: Sequence[ApprovalRequest]) -> None:
        def insert() -> None:
            for request in requests:  # the record follows, and syncs
                row = self._db.insert_new(waiting).values(
                    session=session_id, **waiting_row(request)
                )
                self._db.rows(row, key_values(key), sync=False)

        await self._db.do(insert)

    async def keep_only(self, key: SessionKey, call_ids: Collection[str]) -> None:
        others = (waiting.c.session == session_id) & waiting.c.call.not_in(list(call_ids))
        erasing = sql.delete(waiting).where(others)
        await self._db.do(lambda: self._db.rows(erasing, key_values(key), sync=False))

    async def after(
        self, number: int, limit: int, roles: Collection[str] | None, expired: bool
    ) -> list[WaitingEntry]:
        is_expired = waiting.c.expires.is_not(None) & (waiting.c.expires <= time.time())
        found = (
            sql.select(waiting.c.id, waiting.c.call, sessions.c.owner, sessions.c.name)
            .join(sessions, sessions.c.id == waiting.c.session)
            .where(waiting.c.id > sql.literal(number, sql.BigInteger))
            .where(is_expired if expired else ~is_expired)
            .order_by(waiting.c.id)
            .limit(limit)
        )
        if roles is not None:
            named = (waiting.c.roles.contains(role_mark(role)) for role in roles)
            found = found.where(sql.or_(sql.false(), *named))
        return [
            WaitingEntry(row.id, SessionKey(json.loads(row.owner), json.loads(row.name)), row.call)
            for row in await self._db.do(self._db.rows, found)
        ]
