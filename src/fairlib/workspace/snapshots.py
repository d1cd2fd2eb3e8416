"""The state of all the files that commands can change, so that those changes can be undone."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import time
from dataclasses import dataclass, field

from fairlib.core.errors import StoreError, ToolError
from fairlib.workspace.journal import Journal, node_from, now
from fairlib.workspace.nodes import Change, Changes, Node, same
from fairlib.workspace.paths import parent_of
from fairlib.workspace.walking import Found, walk

KEPT = 5
MAX_FILES = 200_000
MAX_BYTES = 4 * 2**30
# A file can change again unseen within one tick of the file system's clock.
_SETTLED_NANOSECONDS = 2 * 10**9


@dataclass
class Scan:
    folder: str = "."
    nodes: dict[str, Node] = field(default_factory=dict)
    # Ignored folders, and files that cannot be read: what they hold is not known.
    skipped: set[str] = field(default_factory=set)
    # What `stat` said of each settled file, so that an unchanged one is not read again.
    stamps: dict[str, str] = field(default_factory=dict)

    def changes_to(self, later: Scan) -> Changes:
        skipped = self.skipped | later.skipped

        def is_known(path: str) -> bool:
            return path == "." or (path not in skipped and is_known(parent_of(path)))

        pairs = (
            (p, Change(self.nodes.get(p), later.nodes.get(p)))
            for p in sorted({*self.nodes, *later.nodes})
        )
        return {path: change for path, change in pairs if not same(*change) and is_known(path)}


def scan(journal: Journal, folder: str, earlier: Scan) -> Scan:
    """It keeps each file's bytes. Secrets, the playground and protected files are left out."""
    contents, result = journal.contents(), Scan(folder)
    listed = _listed(journal, folder)
    settled = time.time_ns() - _SETTLED_NANOSECONDS
    for found in listed:
        path, status = found.path, found.status
        stamp = f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
        node = earlier.nodes.get(path) if earlier.stamps.get(path) == stamp else None
        node = node if node and contents.has(node) else None
        if node is None and not (found.ignored and found.is_folder):
            with contextlib.suppress(PermissionError, FileNotFoundError, ToolError):
                read = contents.at(path)
                contents.keep([read], durably=False)
                node = read
        if node is None or node.kind == "other":
            result.skipped.add(path)
            continue
        result.nodes[path] = node
        if status.st_ctime_ns < settled:
            result.stamps[path] = stamp
    return result


def _listed(journal: Journal, folder: str) -> list[Found]:
    project, listed, size = journal.project, [], 0
    for found in walk(project, folder) if project.status(folder) else ():
        if project.zone(found.path) == "project":
            with contextlib.suppress(ToolError):
                project.refuse_if_guarded(found.path)
                listed.append(found)
                size += found.status.st_size if found.is_file else 0
        if len(listed) > MAX_FILES or size > MAX_BYTES:
            raise StoreError(
                f"A snapshot takes {MAX_FILES:,} files and {MAX_BYTES // 2**30} GB: put large "
                "folders in .gitignore, narrow edit_root, or pass snapshot=False."
            )
    return listed


def save(db: sqlite3.Connection, taken: Scan) -> None:
    files = json.dumps([taken.folder, taken.nodes, sorted(taken.skipped), taken.stamps])
    with db:
        db.execute("INSERT INTO snapshot VALUES (NULL, ?, ?)", (now(), files))
        db.execute("DELETE FROM snapshot WHERE id <= (SELECT max(id) FROM snapshot) - ?", (KEPT,))


def load(journal: Journal, db: sqlite3.Connection, number: int | None) -> Scan | None:
    """That snapshot, or the newest."""
    query = "SELECT files FROM snapshot WHERE :id IS NULL OR id = :id ORDER BY id DESC LIMIT 1"
    if (row := db.execute(query, {"id": number}).fetchone()) is None:
        return None
    folder, nodes, skipped, stamps = json.loads(row[0])
    read = {
        journal.checked(path): node for path, item in nodes.items() if (node := node_from(item))
    }
    return Scan(folder if folder == "." else journal.checked(folder), read, set(skipped), stamps)
