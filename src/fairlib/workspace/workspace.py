"""A project with its history: what has been changed, and the ways back."""

from __future__ import annotations

import contextlib
import copy
import sqlite3
from collections.abc import Callable, Container
from json import dumps
from pathlib import Path

from fairlib.core.config import Config
from fairlib.core.errors import InputError
from fairlib.core.interfaces.store import AbstractStore
from fairlib.core.sharing import Sharing
from fairlib.security.shell_hooks import hook_scripts
from fairlib.workspace import snapshots
from fairlib.workspace.journal import EVERYBODY, Author, Changeset, Journal, Whose
from fairlib.workspace.nodes import changes_since
from fairlib.workspace.paths import Project, within
from fairlib.workspace.plan import Plan, diff_of
from fairlib.workspace.snapshots import Scan
from fairlib.workspace.undoing import Undone, reverse


def _latest_in(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT max(id) FROM changeset").fetchone()[0] or 0)


class Workspace:
    """A project and the journal of an agent's changes to it. Use it to review or undo them.

    `edit_root` is the folder in which files may change. `playground` is for scratch files.
    """

    def __init__(
        self,
        root: str | Path = ".",
        *,
        edit_root: str | Path | None = None,
        playground: str | Path | None = None,
    ) -> None:
        self.project = Project(root, edit_root, playground)
        self.journal = Journal(self.project)
        # Whether what a command changes becomes a changeset.
        self.follows_commands = True
        self._latest_scan = Scan()
        # The newest changeset's id, while a snapshot holds the journal. Users' copies share it.
        self._latest_while_held: list[int] = []

    def for_user(self, user: str | None, sharing: Sharing = "private") -> Workspace:
        """The same project and journal, with that user's own playground."""
        theirs = copy.copy(self)
        theirs.journal = self.journal.for_user(user, sharing)
        theirs.project = theirs.journal.project
        return theirs

    def hide_own_files(self, config: Config, store: AbstractStore | None) -> None:
        """Treat the settings, the audit log and the store as secrets. Protect hooks' scripts."""
        stored = store.files if store else []
        self.project.hide([config.source, config.authorization.audit_log, *stored])
        self.project.guard(hook_scripts(config))  # they run outside the sandbox

    def edit(
        self,
        make: Callable[[Plan], None],
        label: str,
        user: str | None = None,
        session: str | None = None,
    ) -> Plan:
        """Let `make` fill a plan, and then make all of its changes or none."""
        with self.journal.opened() as db:
            make(plan := self.journal.draft())
            plan.touches()
            if plan.changes:
                number = self.journal.apply(db, plan, "edit", label, Author(user, session))
                if all(within(path, self.project.playground) for path in plan.changes):
                    self.journal.forget(db, number)
                else:
                    self.journal.landed(db, number)
        return plan

    def changes(self, user: Whose = EVERYBODY, session: str | None = None) -> list[Changeset]:
        """Return the changesets that are neither undone nor accepted, oldest first."""
        if not self.journal.exists:
            return []
        with self.journal.opened() as db:
            return self.journal.outstanding(db, user, session)

    def latest_change(self) -> int:
        """The id of the newest changeset, or 0. Later changesets have higher ids."""
        if not self.journal.exists:
            return 0
        if held := self._latest_while_held[:1]:  # a run starts by asking, and need not wait
            return held[0]
        with self.journal.opened() as db:
            return _latest_in(db)

    def diff(self, changeset: Changeset) -> str:
        """Return a changeset as a unified diff."""
        return diff_of(self.project, self.journal.contents(), changeset.changes)

    def accept(self) -> None:
        """Keep all the changes for good, and empty the journal."""
        if self.journal.exists:
            with self.journal.opened() as db:
                db.executescript("BEGIN; DELETE FROM entry; DELETE FROM changeset; COMMIT;")
                self.journal.drop_unused_contents(db)

    def plan_undo(
        self, last: int | None = None, user: Whose = EVERYBODY, session: str | None = None
    ) -> Plan:
        """Return what `undo` would change, without changing anything."""
        plan = self.journal.draft(limited=False)
        if self.journal.exists:
            with self.journal.opened() as db:
                self._reverse(db, plan, last, user, session)
        return plan

    def undo(
        self,
        last: int | None = None,
        user: Whose = EVERYBODY,
        session: str | None = None,
        *,
        only: Container[int] | None = None,
    ) -> Undone:
        """Take back outstanding changesets, or the `last` few.

        `user` and `session` narrow it to their changes. None is the user with no name.
        `only` narrows it to the changesets with these ids.
        """
        if not self.journal.exists:
            return Undone()
        with self.journal.opened() as db:
            plan = self.journal.draft(limited=False)
            undone, settled = self._reverse(db, plan, last, user, session, only)
            if settled:
                author = Author(None if user is EVERYBODY else user, session)
                number = self.journal.apply(db, plan, "undo", "undo", author)
                rows = [(number, changeset, dumps(path)) for changeset, path in settled]
                db.executemany(
                    "UPDATE entry SET undone_by = ? WHERE changeset = ? AND path = ?", rows
                )
                self.journal.landed(db, number)
        return undone

    def _reverse(
        self,
        db: sqlite3.Connection,
        plan: Plan,
        last: int | None,
        user: Whose,
        session: str | None,
        only: Container[int] | None = None,
    ) -> tuple[Undone, list[tuple[int, str]]]:
        if last is not None and last < 1:
            raise InputError("The number of changesets to undo must be at least 1.")
        newest_first = self.journal.outstanding(db, user, session)[::-1]
        chosen = (one for one in newest_first if only is None or one.id in only)
        return reverse(plan, ((changeset.id, changeset.changes) for changeset in chosen), last)

    def redo(self) -> Undone:
        """Take back the latest undo or restore."""
        if not self.journal.exists:
            return Undone()
        with self.journal.opened() as db:
            (latest,) = db.execute("SELECT max(id) FROM changeset WHERE kind = 'undo'").fetchone()
            if latest is None:
                return Undone()
            plan = self.journal.draft(limited=False)
            undone, _ = reverse(plan, [(latest, self.journal.changes_of(db, latest))])
            if undone.conflicts and not undone.changed:  # it can be tried again
                return undone
            number = self.journal.apply(db, plan, "redo", "redo", Author())
            db.execute("UPDATE changeset SET kind = 'redone' WHERE id = ?", (latest,))
            db.execute("UPDATE entry SET undone_by = NULL WHERE undone_by = ?", (latest,))
            self.journal.landed(db, number)
        return undone

    def take_snapshot(self) -> None:
        """Store the state of all files, for `restore_snapshot`. The last five are kept."""
        with self.journal.opened() as db, contextlib.ExitStack() as ending:
            self._latest_while_held.append(_latest_in(db))
            ending.callback(self._latest_while_held.clear)
            earlier = snapshots.load(self.journal, db, None) or Scan()
            self._latest_scan = snapshots.scan(
                self.journal, self.project.edit_root, earlier, continuing=False
            )
            snapshots.save(db, self._latest_scan)
            self.journal.drop_unused_contents(db)

    def list_snapshots(self) -> dict[int, str]:
        """Return the time of each snapshot, by its number."""
        if not self.journal.exists:
            return {}
        with self.journal.opened() as db:
            return dict(db.execute("SELECT id, time FROM snapshot ORDER BY id"))

    def restore_snapshot(self, number: int | None = None) -> Undone:
        """Put the files back as in that snapshot, or the newest, whoever has changed them since."""
        known = self.list_snapshots()
        if not known or number not in (None, *known):
            listed = ", ".join(map(str, known)) or "none: one is taken under auto_approve"
            raise InputError(f"There is no such snapshot. There are: {listed}.")
        with self.journal.opened() as db:
            then = snapshots.load(self.journal, db, number) or Scan()
            for path in then.nodes:
                self.journal.checked(path)
            since = then.changes_to(snapshots.scan(self.journal, then.folder, then))
            undone, _ = reverse(plan := self.journal.draft(limited=False), [(0, since)])
            if plan.changes:
                self.journal.landed(db, self.journal.apply(db, plan, "undo", "restore", Author()))
        return undone

    def scan(self) -> Scan:
        """Store the state of all files, for `record_since` to compare with later."""
        with self.journal.opened():
            self._latest_scan = snapshots.scan(
                self.journal, self.project.edit_root, self._latest_scan
            )
            return self._latest_scan

    def record_since(
        self, before: Scan, label: str, user: str | None, session: str | None = None
    ) -> None:
        """Make a changeset of what differs from a scan.

        That does not tell who changed a file, so undo only brings back those that are gone.
        """
        if old := {path: old for path, (old, _) in before.changes_to(self.scan()).items()}:
            with self.journal.opened() as db:
                changes = changes_since(self.journal.contents(), old, lambda path: False)
                self.journal.record_command(db, changes, label, Author(user, session))
