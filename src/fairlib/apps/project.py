"""`fair changes`, `fair undo` and `fair trust`."""

from __future__ import annotations

import sys
from pathlib import Path

from fairlib.apps.terminal import note, say
from fairlib.core.config import Config, trust_settings
from fairlib.core.errors import InputError
from fairlib.workspace.paths import STATE
from fairlib.workspace.plan import summary_of
from fairlib.workspace.workspace import Workspace


def _workspace(project: Path | None) -> Workspace:
    """The given project, or the nearest that has a journal."""
    above = (Path.cwd(), *Path.cwd().parents)
    nearest = next((f for f in above if (f / STATE / "changes.db").exists()), Path.cwd())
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


def trust(path: Path, yes: bool, revoke: bool) -> None:
    config = Config(path)
    if not revoke:
        note(f"{path} asks for this:")
        for event, hooks in config.hooks:
            for hook in hooks:
                note(f"  {event} of {hook.matcher}: {hook.shell}")
        for server in config.mcp.servers:
            started = " ".join([server.command or server.url or "", *(server.args or ())])
            given = ", ".join([*(server.env or ()), *(server.headers or ())])
            note(f"  MCP server {server.name}: {started}{f' (with {given})' if given else ''}")
            for key in ("cwd", "auto_approve", "trust_hints"):
                if value := getattr(server, key):
                    note(f"    {key}: {', '.join(value) if isinstance(value, list) else value}")
        for trigger in config.triggers:
            note(f"  trigger on {trigger.watch or trigger.cron or trigger.every}: {trigger.prompt}")
        for key in sorted(config.sandbox.model_fields_set):
            value = getattr(config.sandbox, key)
            note(
                f"  sandbox.{key}: {', '.join(value) if isinstance(value, dict | tuple) else value}"
            )
        if not (yes or sys.stdin.isatty()):
            raise InputError("Nothing was trusted: run this in a terminal, or add --yes.")
        if not yes and input("Trust it? [y/N] ").strip().lower() not in ("y", "yes"):
            return
    trust_settings(path, not revoke)
    note(f"{path} is {'no longer trusted' if revoke else 'trusted until those parts change'}.")
