"""A store's database, in SQLite or PostgreSQL.

Each change is one statement that commits by itself. So a process that freezes holds no lock.
"""

from __future__ import annotations

import asyncio
import contextlib
import selectors
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy import Double
from sqlalchemy.dialects import sqlite

from fairlib.core.errors import ConfigurationError, StoreError
from fairlib.core.secret_files import make_folder_for
from fairlib.core.trust import check_store
from fairlib.storage.migrations import FORMAT_VERSION, migrate, stored_version

T = TypeVar("T")
FILE_NAME = "store.db"
_CONNECTIONS = 8
_IDLE_SECONDS = 1
_BUSY_SECONDS = 60
_SETUP_LOCK = 0x66616972


def _url_of(place: str | Path) -> sql.URL:
    if "://" not in str(place):
        path = Path(place).expanduser().absolute()
        is_file = path.suffix in (".db", ".sqlite", ".sqlite3") and not path.is_dir()
        return sql.URL.create("sqlite", database=str(path if is_file else path / FILE_NAME))
    try:
        url = sql.make_url(str(place))
    except (sql.exc.ArgumentError, ValueError):
        raise ConfigurationError("The store's URL cannot be read.") from None
    if "@" in (url.host or ""):  # it would be named with the rest of the password
        raise ConfigurationError("The store's URL cannot be read: write a password's @ as %40.")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ConfigurationError("A store is a folder, sqlite:///FILE or postgresql://...")
    return sql.URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")


def _check_connection(connection: Any, entry: Any, _: object) -> None:
    """Have the pool replace one that is lost. A ping before every statement would double its cost.

    A server that closes a connection makes it readable. One that has vanished needs the ping.
    """
    now = time.monotonic()
    was_idle = now - entry.info.get("used_at", now) > _IDLE_SECONDS
    entry.info["used_at"] = now
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(connection.fileno(), selectors.EVENT_READ)
            if was_idle or selector.select(0):
                connection.execute("SELECT 1")
    except connection.Error as error:
        raise sql.exc.DisconnectionError from error


class SqlDatabase:
    """`file` is None for a server. `now` is the time by the database's clock."""

    def __init__(self, place: str | Path, *, create: bool = True) -> None:
        url = _url_of(place)
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self.name = str(self.file or url.set(query={}).render_as_string(hide_password=True))
        if self.file:
            check_store(self.file)
        if self.file and not (create or self.file.exists()):
            raise StoreError(f"There is no store at {self.file.parent}: check the path.")
        server = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 10}
        self._engine = sql.create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=_CONNECTIONS,
            pool_reset_on_return=None,
            connect_args={"timeout": _BUSY_SECONDS} if self.file else {**server, **url.query},
        )
        self.now: sql.ColumnElement[float]
        if self.file:
            sql.event.listen(self._engine, "connect", _set_up_sqlite)
            self.now = sql.bindparam("now", callable_=time.time, type_=Double)
        else:
            sql.event.listen(self._engine, "checkout", _check_connection)
            self.now = sql.cast(sql.extract("epoch", sql.func.clock_timestamp()), Double)
        self.threads = ThreadPoolExecutor(1 if self.file else _CONNECTIONS, "fairlib-store")
        self._prepare()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sql.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            raise StoreError(f"Cannot use the store at {self.name}: {cause}.") from None

    def _prepare(self) -> None:
        with self._explained(), contextlib.ExitStack() as alone:
            if self.file:
                make_folder_for(self.file)
                alone.enter_context(FileLock(f"{self.file}.lock"))
                if not self.file.exists():
                    self.file.touch(0o600)
            db = alone.enter_context(self._engine.connect())
            if self._is_current(db):
                return
            if self.file:
                db.exec_driver_sql("PRAGMA journal_mode = WAL")
            else:
                db.execute(sql.select(sql.func.pg_advisory_lock(_SETUP_LOCK)))
                alone.callback(db.execute, sql.select(sql.func.pg_advisory_unlock(_SETUP_LOCK)))
            if not self._is_current(db):  # another process may have held the lock
                migrate(db, self.insert_new)

    def _is_current(self, db: sql.Connection) -> bool:
        if (found := stored_version(db)) > FORMAT_VERSION:
            raise StoreError(f"The store at {self.name} has format {found}: upgrade fairlib.")
        return found == FORMAT_VERSION

    def insert(self, table: sql.Table) -> Any:
        """An insert that can be told what to do about an existing row."""
        if self.file:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql  # slow to import

        return postgresql.insert(table)

    def among(self, column: sql.Column[Any], name: str) -> sql.ColumnElement[bool]:
        """`IN` a list. PostgreSQL gets one array, since a thousand parameters are slow to send."""
        if self.file:
            return column.in_(sql.bindparam(name, expanding=True))
        return column == sql.any_(sql.bindparam(name, type_=sql.ARRAY(column.type)))

    def insert_new(self, table: sql.Table) -> Any:
        """An insert that leaves an existing row as it is."""
        return self.insert(table).on_conflict_do_nothing()

    async def do(self, work: Callable[..., T], *arguments: Any) -> T:
        """Blocking work, on the store's threads. A cancel does not break it off."""
        return await asyncio.shield(asyncio.wrap_future(self.threads.submit(work, *arguments)))

    def rows(
        self, statement: sql.Executable, values: Any = None, *, sync: bool = True
    ) -> list[Any]:
        """Execute a statement.

        Without `sync`, SQLite does not wait for the disk. The change then survives a killed
        process, but survives a power cut only after the next sync.
        """
        with self._explained(), self._engine.connect() as db:
            if self.file and db.info.get("syncs", True) != sync:
                level = "FULL" if sync else "NORMAL"
                db.connection.cursor().execute(f"PRAGMA synchronous = {level}")
                db.info["syncs"] = sync
            result = db.execute(statement, values)
            return list(result) if result.returns_rows else []

    def scrub(self) -> None:
        """Leave nothing of what was deleted in SQLite's files.

        `secure_delete` alone misses the copies that stay behind when rows move between pages.
        """
        if self.file:
            self.rows(sql.text("VACUUM"))
            deadline = time.monotonic() + _BUSY_SECONDS
            # It does not wait for another process's checkpoint, and says so only in its result.
            while self.rows(sql.text("PRAGMA wal_checkpoint(TRUNCATE)"))[0][0]:
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"Another program is reading {self.name}, so its log still holds the "
                        "session: close that program, and delete again."
                    )
                time.sleep(0.05)

    def close(self) -> None:
        self._engine.dispose()
