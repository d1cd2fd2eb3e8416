"""The statements that read and write sessions. They block."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql

from fairlib.core.interfaces.store import SessionInfo, SessionKey
from fairlib.core.records import Record, Snapshot, decode_record, status_after
from fairlib.storage import holders
from fairlib.storage.database import SqlDatabase
from fairlib.storage.tables import as_column, is_session, is_snapshot, jobs, records, sessions

_SHORTENS, _REPLACES = 1, 2
# A provider's batch holds many sessions, and a statement takes only so many values.
_LEASES_A_STATEMENT = 1000
_GIVEN = ("position", "snapshot", "status", "body")


@dataclass
class Lease:
    session: int
    epoch: int
    position: int


def _held_by(lease: Lease) -> Any:
    return (sessions.c.id == lease.session) & (sessions.c.epoch == lease.epoch)


class SqlLogs:
    def __init__(self, database: SqlDatabase, lease_seconds: float) -> None:
        self._db = database
        self._expiry = database.now + lease_seconds
        given = [sql.bindparam(name, type_=records.c[name].type) for name in _GIVEN]
        # The row lock makes a takeover wait for this insert, or this insert see the takeover.
        while_held = (
            sql.select(sessions.c.id, database.now, *given)
            .where(sessions.c.id == sql.bindparam("id"), sessions.c.epoch == sql.bindparam("epoch"))
            .where(sessions.c.holder.is_not(None))
            .with_for_update(read=True)
        )
        self._append = (
            sql.insert(records)
            .from_select(["session", "time", *_GIVEN], while_held)
            .returning(records.c.position)
        )

    def try_to_take(self, key: SessionKey) -> Lease | None:
        db = self._db
        look = sql.select(sessions, db.now.label("now")).where(is_session(key))
        if not (found := db.rows(look)):
            new = {"owner": as_column(key.user), "name": as_column(key.id), "created": db.now}
            db.rows(db.insert_new(sessions).values(epoch=0, expires=0, **new))
            found = db.rows(look)
        if holders.is_held(row := found[0]):
            return None
        take = sql.update(sessions).where(_held_by(Lease(row.id, row.epoch, 0)))
        take = take.values(epoch=row.epoch + 1, holder=holders.this_process(), expires=self._expiry)
        if not db.rows(take.returning(sessions.c.id)):
            return None
        last = sql.select(sql.func.max(records.c.position)).where(records.c.session == row.id)
        return Lease(row.id, row.epoch + 1, db.rows(last)[0][0] or 0)

    def renew(self, leases: Sequence[Lease]) -> None:
        for start in range(0, len(leases), _LEASES_A_STATEMENT):
            self._renew(leases[start : start + _LEASES_A_STATEMENT])

    def _renew(self, leases: Sequence[Lease]) -> None:
        pairs = [(lease.session, lease.epoch) for lease in leases]
        ours = sql.tuple_(sessions.c.id, sessions.c.epoch).in_(pairs)
        by_id = sessions.c.id.in_([session for session, _ in pairs])
        self._db.rows(sql.update(sessions).where(by_id, ours).values(expires=self._expiry))

    def give_up(self, lease: Lease) -> None:
        self._db.rows(sql.update(sessions).where(_held_by(lease)).values(holder=None))

    def append(self, lease: Lease, record: Record, body: str) -> int | None:
        """None if the session has passed to another writer."""
        kind = (
            (_SHORTENS if record.progress else _REPLACES) if isinstance(record, Snapshot) else None
        )
        position = lease.position + 1
        row = dict(zip(_GIVEN, (position, kind, status_after(record), body), strict=True))
        if not self._db.rows(self._append, {"id": lease.session, "epoch": lease.epoch, **row}):
            return None
        lease.position = position
        if kind == _REPLACES:
            earlier = (records.c.session == lease.session) & (records.c.position < position)
            self._db.rows(sql.delete(records).where(earlier))
        return position

    def erase_traces(self, key: SessionKey) -> None:
        if key.user is None:  # a job runs in the session of its name, and holds its question
            ended = (jobs.c.name == as_column(key.id)) & jobs.c.due.is_(None)
            self._db.rows(sql.update(jobs).where(ended).values(payload="{}", error=None))
        self._db.scrub()

    def load(self, key: SessionKey, after: int, whole: bool) -> list[tuple[int, Record]]:
        session = sql.select(sessions.c.id).where(is_session(key)).scalar_subquery()
        ours = records.c.session == session
        start = sql.select(sql.func.coalesce(sql.func.max(records.c.position), 0))
        start = start.where(ours, is_snapshot, records.c.snapshot >= (_REPLACES if whole else 0))
        first = start.correlate(None).scalar_subquery()
        tail = sql.select(records.c.position, records.c.body).order_by(records.c.position)
        tail = tail.where(
            ours, records.c.position >= sql.case((first > after, first), else_=after + 1)
        )
        return [(position, decode_record(body)) for position, body in self._db.rows(tail)]

    def sessions(self, user: str | None, id: str | None, prefix: str = "") -> list[SessionInfo]:
        def latest(column: sql.Column[Any]) -> Any:
            filled = sql.select(column).where(
                records.c.session == sessions.c.id, column.is_not(None)
            )
            return (
                filled.order_by(records.c.position.desc())
                .limit(1)
                .scalar_subquery()
                .label(column.name)
            )

        found = sql.select(
            sessions, self._db.now.label("now"), *map(latest, (records.c.status, records.c.time))
        )
        wanted = (
            sessions.c.owner == as_column(user) if id is None else is_session(SessionKey(user, id))
        )
        if prefix:
            wanted &= sessions.c.name.startswith(json.dumps(prefix)[:-1], autoescape=True)
        return [
            SessionInfo.of(
                SessionKey(user, json.loads(row.name)),
                row.status or "idle",
                holders.is_held(row),
                row.created,
                row.time,
            )
            for row in self._db.rows(found.where(wanted).order_by(sessions.c.id))
            if row.time and row.status != "deleted"
        ]
