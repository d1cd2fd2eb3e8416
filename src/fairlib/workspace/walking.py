"""Goes through a project's folders, as `.gitignore` files say. Links are never followed."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from fairlib.core.errors import ToolError
from fairlib.core.secret_files import STATE
from fairlib.workspace.paths import MAX_DEPTH, Project, joined

_LARGEST_IGNORE_FILE = 2**20
_Rules = tuple[tuple[str, GitIgnoreSpec], ...]


class Found(NamedTuple):
    path: str
    status: os.stat_result
    ignored: bool
    secret: bool

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)


def walk(
    project: Project, start: str, depth: int = MAX_DEPTH, known: Container[str] = ()
) -> Iterator[Found]:
    """All under `start`, in order. An ignored folder is given, but entered only if `known`."""
    rules = _rules_for(project, start)
    rules = () if _is_ignored(rules, f"{start}/") else rules
    return _walk(project, start, rules, depth, known, project.zone(start) == "secrets")


def is_ignored(project: Project, file: str) -> bool:
    return _is_ignored(_rules_for(project, file), file)


def _rules_for(project: Project, path: str) -> _Rules:
    """Those of the folders above it."""
    rules, folder = _with_rules(project, (), ".", ".git/info/exclude"), "."
    for name in path.split("/") if path != "." else ():
        rules = _with_rules(project, rules, folder, joined(folder, ".gitignore"))
        folder = joined(folder, name)
    return rules


def _walk(
    project: Project, folder: str, rules: _Rules, depth: int, known: Container[str], in_secret: bool
) -> Iterator[Found]:
    entries = project.entries(folder)
    if folder == project.playground:  # hidden from Git, and not from the agent
        entries, rules = [entry for entry in entries if entry[0] != ".gitignore"], ()
    elif any(name == ".gitignore" for name, _ in entries):
        rules = _with_rules(project, rules, folder, joined(folder, ".gitignore"))
    for name, status in entries:
        path, is_folder = joined(folder, name), stat.S_ISDIR(status.st_mode)
        ignored = name in (".git", STATE) or _is_ignored(rules, f"{path}/" if is_folder else path)
        ignored = ignored and path != project.playground and path not in known
        is_secret = in_secret or project.is_secret_entry(path, is_folder=is_folder)
        yield Found(path, status, ignored, is_secret)
        if is_folder and not ignored and depth > 1:
            with contextlib.suppress(OSError):
                yield from _walk(project, path, rules, depth - 1, known, is_secret)


def _with_rules(project: Project, rules: _Rules, folder: str, path: str) -> _Rules:
    try:
        with project.open(path) as file:
            lines = file.read(_LARGEST_IGNORE_FILE).decode("utf-8-sig", "replace").splitlines()
    except (OSError, ToolError):
        return rules
    patterns: list[Any] = []
    for line in lines:
        with contextlib.suppress(ValueError):  # Git passes over a broken pattern too
            patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return (("" if folder == "." else f"{folder}/", GitIgnoreSpec(patterns)), *rules)


def _is_ignored(rules: _Rules, path: str) -> bool:
    for prefix, spec in rules:  # the nearest file has the last word
        if (verdict := spec.check_file(path.removeprefix(prefix)).include) is not None:
            return verdict
    return False
