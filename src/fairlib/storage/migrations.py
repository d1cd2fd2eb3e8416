"""Brings a store to the current format.

Every step only adds, and can be repeated. The new version is written last, so a store whose
migration was killed is still whole in its old format.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

import sqlalchemy as sql

from fairlib.core.errors import StoreError
from fairlib.core.ids import is_nested
from fairlib.core.records import decode_record
from fairlib.storage.session_state import SessionState
from fairlib.storage.tables import (
    as_column,
    is_snapshot,
    metadata,
    records,
    runs,
    sessions,
    snapshot_index,
    versions,
    waiting,
    waiting_row,
)

InsertNew = Callable[[sql.Table], Any]
_ROWS_AT_ONCE = 500


def stored_version(db: sql.Connection) -> int:
    """0 for a new store."""
    exists = sql.inspect(db).has_table(versions.name)
    return (db.scalar(sql.select(sql.func.max(versions.c.version))) or 0) if exists else 0


def _list_the_runs(db: sql.Connection, insert_new: InsertNew) -> None:
    """Format 2 finds a run by its id. In format 1 that is only in its first record."""
    start = '{"version": 1, "kind": "Input", "data": {"run_id": '
    head = sql.func.substr(records.c.body, len(start) + 1, 500).label("head")
    found = db.execute(
        sql.select(records.c.session, records.c.time, sessions.c.name, head)
        .join(sessions, sessions.c.id == records.c.session)
        .where(records.c.status == "running", records.c.body.startswith(start, autoescape=True))
    )
    blank = {"epoch": 0, "phase": "stopped", "sequence": 0, "takeovers": 0}
    rows = [
        {
            "session": row.session,
            "name": as_column(json.loads(name[0])),
            "opened": row.time,
            **blank,
        }
        for row in found
        if (name := re.match(r'"(?:[^"\\]|\\.)*"', row.head))
        and not is_nested(json.loads(row.name))
    ]
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        db.execute(insert_new(runs).values(rows[first : first + _ROWS_AT_ONCE]))


def _list_what_waits(db: sql.Connection, insert_new: InsertNew) -> None:
    """Format 3 lists requests for approval without reading every session."""
    paused = sql.select(records.c.session).where(records.c.status == "paused")
    status = sql.select(records.c.status).where(
        records.c.session == sessions.c.id, records.c.status.is_not(None)
    )
    is_open = status.order_by(records.c.position.desc()).limit(1).scalar_subquery()
    found = sql.select(sessions.c.id, sessions.c.name).order_by(sessions.c.id)
    found = found.where(sessions.c.id.in_(paused), is_open.in_(("paused", "running")))
    for id, name in db.execute(found).all():
        state, log = SessionState(), sql.select(records.c.body).where(records.c.session == id)
        with contextlib.suppress(StoreError):  # one damaged session must not shut the store
            for body in db.scalars(log.order_by(records.c.position)).all():
                state.apply(decode_record(body))
        for request in () if is_nested(json.loads(name)) else state.approvals:
            db.execute(insert_new(waiting).values(session=id, **waiting_row(request)))


# What fills the new tables of each format after the first.
_STEPS: dict[int, Callable[[sql.Connection, InsertNew], None]] = {
    2: _list_the_runs,
    3: _list_what_waits,
}
FORMAT_VERSION = max(_STEPS)


def migrate(db: sql.Connection, insert_new: InsertNew) -> None:
    found = stored_version(db)
    snapshot_index.dialect_options[db.dialect.name]["where"] = is_snapshot
    metadata.create_all(db)
    for index in (index for table in metadata.sorted_tables for index in table.indexes):
        index.create(db, checkfirst=True)  # an earlier start may have died halfway
    for version, step in _STEPS.items():
        if 0 < found < version:
            step(db, insert_new)
    last = sql.update(versions) if found else insert_new(versions)
    db.execute(last.values(version=FORMAT_VERSION))
