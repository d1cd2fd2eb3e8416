"""The changeset journal, in `.fair/`. A batch is recorded before it is made, and lands whole."""

from __future__ import annotations

import contextlib
import datetime
import enum
import json
import re
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from fairlib.core.errors import StoreError, ToolError
from fairlib.workspace.nodes import Change, Changes, Contents, Node, clear_draft, put_all, same
from fairlib.workspace.paths import STATE, Project, within
from fairlib.workspace.plan import Plan

FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE changeset (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT, kind TEXT, label TEXT, user TEXT, landed INTEGER
);
CREATE TABLE entry (changeset INTEGER, path TEXT, before TEXT, after TEXT, undone_by INTEGER);
CREATE INDEX entry_by_changeset ON entry (changeset, path);
CREATE TABLE snapshot (id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT, files TEXT);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_LOCK_SECONDS = 120


class Everybody(enum.Enum):
    """All users. None is one of them: whoever has no name."""

    EVERYBODY = enum.auto()


EVERYBODY = Everybody.EVERYBODY
Whose = str | Everybody | None


@dataclass(frozen=True)
class Changeset:
    """What one call changed, less whatever of it has been undone."""

    id: int
    time: str
    label: str
    changes: Changes


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def node_from(stored: list[object] | None) -> Node | None:
    return Node(*stored) if stored else None  # type: ignore[arg-type]


class Journal:
    """Threads and processes take turns. Nothing is written until there is something to record."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.folder = project.root / STATE
        self._turn = threading.Lock()

    @property
    def exists(self) -> bool:
        return (self.folder / "changes.db").exists()

    def contents(self) -> Contents:
        return Contents(self.project, self.folder / "contents")

    def draft(self) -> Plan:
        return Plan(self.project, self.contents())

    @contextlib.contextmanager
    def _explained(self, *kinds: type[Exception]) -> Iterator[None]:
        try:
            yield
        except kinds as error:
            why = str(error).rstrip(".")
            raise StoreError(f"The journal in {self.folder} cannot be used: {why}.") from None

    def make_folder(self) -> Path:
        with self._explained(OSError):
            self.folder.mkdir(mode=0o700, exist_ok=True)
            # A cloned project may bring this folder with it, with links to elsewhere.
            if any(path.is_symlink() for path in (self.folder, *self.folder.iterdir())):
                raise StoreError(f"{self.folder} is or holds a link: remove it.")
            if not (self.folder / ".gitignore").exists():
                (self.folder / ".gitignore").write_text("*\n")
        return self.folder

    @contextlib.contextmanager
    def opened(self) -> Iterator[sqlite3.Connection]:
        """The database, held alone, after any batch that a crash left half made is taken back."""
        with self._turn, self._explained(sqlite3.Error), contextlib.ExitStack() as held:
            # A lock's timeout is an OSError too. Those of the caller are about the project's files.
            with self._explained(OSError):
                (self.make_folder() / "contents").mkdir(mode=0o700, exist_ok=True)
                held.enter_context(FileLock(self.folder / "lock", timeout=_LOCK_SECONDS))
            db = held.enter_context(contextlib.closing(sqlite3.connect(self.folder / "changes.db")))
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise StoreError(f"{self.folder} has format {version}: upgrade fairlib.")
            if not version:
                db.executescript(_SCHEMA)
            for (number,) in db.execute("SELECT id FROM changeset WHERE NOT landed").fetchall():
                self._take_back(db, number)
            yield db

    def apply(
        self, db: sqlite3.Connection, plan: Plan, kind: str, label: str, user: str | None
    ) -> int:
        """Make the changes, all or none. The changeset's number, for `landed` to be told."""
        if any(within(path, self.project.playground) for path in plan.changes):
            self.project.make_playground()
            plan.changes.pop(self.project.playground, None)
        plan.contents.keep(node for change in plan.changes.values() for node in change)
        number = self.record(db, plan.changes, kind, label, user)
        try:
            put_all(self.project, plan.contents, plan.changes)
        except OSError as error:
            self._take_back(db, number)
            raise ToolError(f"Nothing was changed: {error.strerror}.") from None
        return number

    def record(
        self,
        db: sqlite3.Connection,
        changes: Mapping[str, Change],
        kind: str,
        label: str,
        user: str | None,
        *,
        landed: bool = False,
    ) -> int:
        with db:
            row = db.execute(
                "INSERT INTO changeset VALUES (NULL, ?, ?, ?, ?, ?)",
                (now(), kind, label, user, landed),
            )
            rows = [
                (row.lastrowid, *map(json.dumps, (path, *change)))
                for path, change in changes.items()
            ]
            db.executemany("INSERT INTO entry VALUES (?, ?, ?, ?, NULL)", rows)
        return row.lastrowid or 0

    def landed(self, db: sqlite3.Connection, number: int) -> None:
        """Commit a changeset, with whatever else the caller has written since `apply`."""
        changes = self.changes_of(db, number)
        with db:
            db.execute("UPDATE changeset SET landed = 1 WHERE id = ?", (number,))
            for path, (_, after) in changes.items():
                status = self.project.status(path) if after and after.mode is None else None
                if after and status and after.kind == "file":  # so that a later chmod is seen
                    actual = json.dumps(after._replace(mode=status.st_mode & 0o7777))
                    where = "changeset = ? AND path = ?"
                    db.execute(
                        f"UPDATE entry SET after = ? WHERE {where}",
                        (actual, number, json.dumps(path)),
                    )

    def forget(self, db: sqlite3.Connection, number: int) -> None:
        with db:
            db.execute("DELETE FROM entry WHERE changeset = ?", (number,))
            db.execute("DELETE FROM changeset WHERE id = ?", (number,))

    def _take_back(self, db: sqlite3.Connection, number: int) -> None:
        contents, back = self.contents(), {}
        for path, (before, after) in self.changes_of(db, number).items():
            with contextlib.suppress(OSError):
                clear_draft(self.project, path)
                # Half way through a change of kind, there is nothing at the path.
                found = contents.at(path)
                if not same(found, before) and (same(found, after) or found is None):
                    back[path] = Change(found, before)
        removals = sorted((path for path in back if back[path].after is None), reverse=True)
        for path in [*removals, *sorted(back.keys() - {*removals})]:
            with contextlib.suppress(OSError):
                put_all(self.project, contents, {path: back[path]})
        self.forget(db, number)

    def changes_of(self, db: sqlite3.Connection, number: int) -> Changes:
        query = "SELECT path, before, after FROM entry WHERE changeset = ? AND undone_by IS NULL"
        rows = (map(json.loads, row) for row in db.execute(f"{query} ORDER BY rowid", (number,)))
        return {
            self.checked(path): Change(node_from(old), node_from(new)) for path, old, new in rows
        }

    def checked(self, path: str) -> str:
        """A stored path is not trusted: the journal may have come with a cloned project."""
        if not {"", ".", ".."} & set(re.split(r"[/\\]", path)):
            with contextlib.suppress(ToolError):
                self.project.refuse_if_guarded(path)
                return path
        raise StoreError(f"The journal in {self.folder} names {path!r}, which is never changed.")

    def outstanding(self, db: sqlite3.Connection, user: Whose) -> list[Changeset]:
        """Oldest first."""
        whose, values = ("", ()) if user is EVERYBODY else ("AND user IS ?", (user,))
        query = f"SELECT id, time, label FROM changeset WHERE kind = 'edit' {whose} ORDER BY id"
        rows = db.execute(query, values).fetchall()
        found = (Changeset(n, time, label, self.changes_of(db, n)) for n, time, label in rows)
        return [changeset for changeset in found if changeset.changes]

    def drop_unused_contents(self, db: sqlite3.Connection) -> None:
        query = "SELECT before || after FROM entry UNION ALL SELECT files FROM snapshot"
        used = {
            digest for (text,) in db.execute(query) for digest in re.findall("[0-9a-f]{64}", text)
        }
        for stored in (self.folder / "contents").iterdir():
            if stored.name not in used:
                stored.unlink()
