"""`fair changes` and `fair undo`."""

from __future__ import annotations

from pathlib import Path

from fairlib.apps.terminal import note, say
from fairlib.core.errors import InputError
from fairlib.workspace.journal import has_journal
from fairlib.workspace.plan import summary_of
from fairlib.workspace.workspace import Workspace


def _workspace(project: Path | None) -> Workspace:
    """The given project, or the nearest that has a journal."""
    above = (Path.cwd(), *Path.cwd().parents)
    nearest = next((f for f in above if has_journal(f)), Path.cwd())
    return Workspace(project or nearest)


def changes(project: Path | None, brief: bool, accept: bool) -> None:
    workspace = _workspace(project)
    outstanding = workspace.changes()
    if accept:
        workspace.accept()
        note(f"Accepted {len(outstanding)} changeset(s). They can no longer be undone.")
        return
    for changeset in outstanding:
        say(f"== {changeset.time}  {' '.join(changeset.label.split())}")
        listed = (summary_of(path, change) for path, change in changeset.changes.items())
        say("\n".join(listed) if brief else workspace.diff(changeset))
    if not outstanding:
        note(f"There are no changes in {workspace.project.root}.")
    for number, time in workspace.list_snapshots().items():
        note(f"Snapshot {number}: {time}")


def undo(
    project: Path | None, last: int | None, redo: bool, snapshot: bool, number: int | None
) -> bool:
    """Whether it met no conflict."""
    if sum([last is not None, redo, snapshot]) > 1 or (number is not None and not snapshot):
        raise InputError("Give one of --last N, --redo and --snapshot [NUMBER].")
    workspace = _workspace(project)
    if snapshot:
        undone = workspace.restore_snapshot(number)
    else:
        undone = workspace.redo() if redo else workspace.undo(last)
    say(str(undone))
    if undone.changed and not redo:
        note("`fair undo --redo` takes this back.")
    return not undone.conflicts
