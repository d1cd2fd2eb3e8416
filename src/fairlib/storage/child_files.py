"""Where a child keeps its artifacts and the log of its run, and how they are erased."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from fairlib.core.errors import StoreError
from fairlib.core.secret_files import make_folder, make_private_folder

DEFAULT_FOLDER = ".fair/children"
# The module state that lists a session's children.
STATE = "children"
_TASK_ID = re.compile(r"call_[0-9a-f]+")


class ChildFolders(list[Path]):
    """Those of an agent's modules, among its services."""


def folder_of(root: Path, task_id: str) -> Path:
    return root / task_id


def log_of(root: Path, task_id: str) -> Path:
    return root / f"{task_id}.jsonl"


def task_id_of(session_id: str | None) -> str | None:
    """If this is a child's session."""
    found = re.search(rf"/({_TASK_ID.pattern})\.child$", session_id or "")
    return found[1] if found else None


def child_folder(root: Path, session_id: str | None) -> Path | None:
    return folder_of(root, task_id) if (task_id := task_id_of(session_id)) else None


def create_files(root: Path, task_id: str) -> None:
    """A `root` that holds other things too is not marked private, which would hide them."""
    make_folder(root)
    if root != Path.cwd() and all(_TASK_ID.fullmatch(path.stem) for path in root.iterdir()):
        make_private_folder(root)
    make_folder(folder_of(root, task_id))
    log_of(root, task_id).touch(0o600)


def erase(roots: Iterable[Path], task_ids: Iterable[str]) -> None:
    """Both come from a store, so nothing is touched that is not named like a call."""
    ids = list(filter(_TASK_ID.fullmatch, task_ids))
    for path in (at(root, id) for root in roots for id in ids for at in (folder_of, log_of)):
        try:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise StoreError(f"Cannot erase {path}: {error.strerror}.") from None


def read_all(roots: Iterable[Path], task_ids: Iterable[str]) -> dict[str, bytes]:
    """By their paths from the root. A link that a child has left is not followed."""
    ids, found = list(filter(_TASK_ID.fullmatch, task_ids)), {}
    for root, id in ((root.resolve(), id) for root in roots for id in ids):
        for path in (log_of(root, id), *folder_of(root, id).rglob("*")):
            if path.is_file() and path.resolve() == path:
                found[path.relative_to(root).as_posix()] = path.read_bytes()
    return found
