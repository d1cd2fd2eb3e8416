"""The tables of a store."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Double, Integer, Text

from fairlib.core.errors import ConfigurationError
from fairlib.core.interfaces.store import SessionKey
from fairlib.core.types import ApprovalRequest

_LONGEST_NAME = 2_000
_Id = BigInteger().with_variant(Integer(), "sqlite")

metadata = sql.MetaData()
versions = sql.Table("fair_format", metadata, Column("version", Integer, primary_key=True))
sessions = sql.Table(
    "fair_session",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("epoch", BigInteger, nullable=False),
    Column("holder", Text),
    Column("expires", Double, nullable=False),
    Column("created", Double, nullable=False),
    sql.UniqueConstraint("owner", "name"),
    sql.Index("fair_sessions_by_age", "owner", "id"),
)
records = sql.Table(
    "fair_record",
    metadata,
    Column("session", BigInteger, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("snapshot", Integer),
    Column("status", Text),
    Column("time", Double, nullable=False),
    Column("body", Text, nullable=False),
)
is_snapshot = records.c.snapshot.is_not(None)
# `migrate` narrows it to `is_snapshot`. Saying that here would import every database's dialect.
snapshot_index = sql.Index("fair_snapshots", records.c.session, records.c.position)
jobs = sql.Table(
    "fair_job",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("payload", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("worker", Text),
    Column("token", Text),
    Column("error", Text),
    # When it may be claimed: after its backoff, or its lease. Null once it has ended.
    Column("due", Double, index=True),
)
runs = sql.Table(
    "fair_run",
    metadata,
    Column("session", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True, index=True),
    # Of the writer that last opened it.
    Column("epoch", BigInteger, nullable=False),
    Column("phase", Text, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("service", Text, index=True),
    Column("opened", Double, nullable=False),
    # How often in a row it was opened without having been closed.
    Column("takeovers", Integer, nullable=False),
)
# A row holds a batch of events, up to and including the number `last`.
events = sql.Table(
    "fair_event",
    metadata,
    Column("session", BigInteger, primary_key=True),
    Column("run", Text, primary_key=True),
    Column("last", BigInteger, primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("body", Text, nullable=False),
)
# A message is for its session. Any other command is for the writer of one `epoch`.
commands = sql.Table(
    "fair_command",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("session", BigInteger, nullable=False, index=True),
    Column("epoch", BigInteger),
    Column("kind", Text, nullable=False),
    Column("body", Text),
)
# A row lasts as long as its request waits. No id is used twice, since ids are cursors.
waiting = sql.Table(
    "fair_waiting",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("session", BigInteger, nullable=False),
    Column("call", Text, nullable=False),
    Column("roles", Text, nullable=False),
    Column("expires", Double),
    sql.UniqueConstraint("session", "call"),
    sqlite_autoincrement=True,
)
counters = sql.Table(
    "fair_counter",
    metadata,
    Column("name", Text, primary_key=True),
    Column("amount", Double, nullable=False),
    Column("expires", Double, nullable=False, index=True),
)

is_owner = sessions.c.owner == sql.bindparam("owner_")
is_session = is_owner & (sessions.c.name == sql.bindparam("name_"))
session_id = sql.select(sessions.c.id).where(is_session).scalar_subquery()


def as_column(name: str | None) -> str:
    """JSON, which any database can hold, whatever characters the name has."""
    if len(text := json.dumps(name)) > _LONGEST_NAME:
        raise ConfigurationError(f"An id or a user's name may take {_LONGEST_NAME:,} bytes.")
    return text


def key_values(key: SessionKey) -> dict[str, Any]:
    """For a statement that holds `is_session` or `session_id`."""
    return {"owner_": as_column(key.user), "name_": as_column(key.id)}


def role_mark(role: str) -> str:
    """In hex, so that LIKE matches the whole name and its case."""
    return f"[{json.dumps(role).encode().hex()}]"


def waiting_row(request: ApprovalRequest) -> dict[str, Any]:
    expires = request.expires_at and request.expires_at.timestamp()
    roles = "".join(map(role_mark, request.roles))
    return {"call": request.call_id, "roles": roles, "expires": expires}
