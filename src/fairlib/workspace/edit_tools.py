"""The tools that change a project. Each plans its changes, which gives its diff and its touches."""

from __future__ import annotations

import functools
import secrets
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from fairlib.core.access import Touch
from fairlib.core.context import Context
from fairlib.core.errors import ToolError
from fairlib.core.types import SideEffect
from fairlib.workspace.base_tool import Arguments, WorkspaceTool, author_of, note_seen, seen
from fairlib.workspace.patching import patched
from fairlib.workspace.paths import explained, joined
from fairlib.workspace.plan import Plan, summary_of
from fairlib.workspace.read_tools import OnePath
from fairlib.workspace.syntax import syntax_note
from fairlib.workspace.text import MAX_EDITABLE_BYTES, appended, rewritten

_LISTED_CHANGES = 50
_ABSENT = "absent"


class NewFile(OnePath):
    content: str = Field(max_length=MAX_EDITABLE_BYTES)
    append: bool = Field(default=False, description="Add it as new lines at the end.")


class NewFiles(Arguments):
    files: list[NewFile] = Field(min_length=1, max_length=1000)


class Edit(Arguments):
    old: str = Field(description="Text that is in the file exactly once.")
    new: str
    all: bool = Field(default=False, description="Replace it in every place.")


class Patch(OnePath):
    edits: list[Edit] = Field(min_length=1, max_length=1000)


class Transfer(Arguments):
    source: str
    destination: str = Field(description="The new path, or a folder that ends with /")


class Scratch(Arguments):
    content: str = Field(default="", max_length=MAX_EDITABLE_BYTES)
    suffix: str = Field(default=".txt", pattern=r"^[A-Za-z0-9._-]{0,20}$")


class Revert(Arguments):
    last: int | None = Field(
        default=None, ge=1, description="Only this many of the latest changes."
    )


class _Editor(WorkspaceTool):
    side_effect = SideEffect.MUTATING

    @abstractmethod
    def plan(self, plan: Plan, given: Any, ctx: Context[Any]) -> None: ...

    def _drafted(self, given: Any, ctx: Context[Any]) -> Plan:
        with explained("Nothing was changed"):
            self.plan(plan := self.workspace.journal.draft(), given, ctx)
        return plan

    def _target(self, given: Arguments, path: str, *, follow: bool = True) -> str:
        """Locate a path to change. It is checked first, so no error can quote a protected file."""
        return self.project.changing(self.locate(given, path, follow=follow)).target

    def _destination(self, given: Transfer) -> str:
        into = given.destination.endswith("/")
        name = given.source.rstrip("/").rpartition("/")[2] if into else ""
        # Exact, or a name with an odd space could never be changed to the plain one.
        path = self.locate(given, given.destination + name, follow=False, exact=True)
        return self.project.changing(path).target

    def find_touches(self, given: Any, ctx: Context[Any]) -> Sequence[Touch]:
        return self._drafted(given, ctx).touches()

    def make_preview(self, given: Any, ctx: Context[Any]) -> str:
        return self._drafted(given, ctx).diff()

    def work(self, given: Any, ctx: Context[Any]) -> str:
        with explained("Nothing was changed"):
            done = self.workspace.edit(
                lambda plan: self.plan(plan, given, ctx), self.name, *author_of(ctx)
            )
        for path, (before, after) in done.changes.items():
            if seen(ctx, path) == (
                before.content if before else _ABSENT
            ):  # the model knows of its own change
                note_seen(ctx, path, after.content if after else None)
            elif after and after.kind == "file" and isinstance(given, NewFiles):
                note_seen(ctx, path, after.content)
        lines = [summary_of(path, change) for path, change in done.changes.items()]
        more = len(lines) - _LISTED_CHANGES
        notes = list(filter(None, (note() for note in done.notes))) if lines else []
        return (
            "\n".join([*lines[:_LISTED_CHANGES], *[f"and {more} more"] * (more > 0), *notes])
            or "No change. A file keeps its line endings."
        )

    def _write_text(self, plan: Plan, path: str, old: bytes | None, new: bytes) -> None:
        plan.write(path, new)
        # A parser's message can quote the file, so secrets are not checked.
        if self.project.zone(path) != "secrets":
            plan.notes.append(functools.partial(syntax_note, path, old, new))


class WriteFilesTool(_Editor):
    """Creates, replaces or appends to files."""

    name = "write_files"
    description = (
        "Create files, replace all that they hold, or append lines. Folders are made as needed."
    )
    input_schema = NewFiles
    plain_parameters = ("files",)
    plain_description = "Create a new file. With append, add lines at the end of a file."

    def plan(self, plan: Plan, given: NewFiles, ctx: Context[Any]) -> None:
        paths = [self._target(given, file.path) for file in given.files]
        if len(set(paths)) < len(paths):
            raise ToolError("Nothing was changed: one file is named twice.")
        for path, file in zip(paths, given.files, strict=True):
            old = plan.read(path)
            if old is not None and seen(ctx, path) not in (None, self.version_of(path)):
                raise ToolError(
                    f"Nothing was changed: {path} has changed since you read it. Read it again."
                )
            new = (appended if file.append else rewritten)(old, file.content)
            self._write_text(plan, path, old, new)

    def find_touches(self, given: NewFiles, ctx: Context[Any]) -> Sequence[Touch]:
        # Also for a file that would stay as it is, or a secret could be guessed unasked.
        self._drafted(given, ctx).touches()
        paths = [self._target(given, file.path) for file in given.files]
        if ctx.uses_guardrail("overwrites"):
            for path, file in zip(paths, given.files, strict=True):
                self._refuse_careless_overwrite(path, file, ctx)
        for path in (path for path in paths if seen(ctx, path) is None):
            note_seen(ctx, path, self.version_of(path) or _ABSENT)  # what a person is asked about
        return list(map(self.project.changing, paths))

    def _refuse_careless_overwrite(self, path: str, file: NewFile, ctx: Context[Any]) -> None:
        """Refuse once to drop or repeat most of a file. Small models do that for one line."""
        if self.project.zone(path) == "secrets" or not (old := self._contents(path)):
            return
        if seen(ctx, path) is None and not file.append:
            raise ToolError(f"Nothing was changed: {path} exists. Read it first, with read_files.")
        lines = {line.strip() for line in old.splitlines()} - {b""}
        new = file.content.encode(errors="replace")
        if file.append:
            count = sum(line in new for line in lines)
            harm, cure = "repeat", "Append only the new lines."
        else:
            count = len(lines - {line.strip() for line in new.splitlines()})
            harm, cure = (
                "remove",
                "To add a line, set append to true. To change one, use apply_patch.",
            )
        refusal = f"{harm}:{path}"
        if 2 * count > len(lines) > 1 and ctx.state(refusal) != self.version_of(path):
            ctx.save_state(refusal, self.version_of(path))
            raise ToolError(
                f"Nothing was changed: that would {harm} {count} of the {len(lines)} lines of "
                f"{path}. {cure}"
            )

    def _contents(self, path: str) -> bytes | None:
        return self.workspace.journal.draft().read(path)


class ApplyPatchTool(_Editor):
    """Replaces pieces of one file's text."""

    name = "apply_patch"
    description = "Edit one file: each old text is replaced by its new text."
    input_schema = Patch
    plain_parameters = ("path", "edits")
    plain_description = "Change, correct or remove something in a file: old text becomes new text."

    def plan(self, plan: Plan, given: Patch, ctx: Context[Any]) -> None:
        if (data := plan.read(path := self._target(given, given.path))) is None:
            raise ToolError(f"{path} does not exist: create it with write_files.")
        try:
            new, notes = patched(data, [(edit.old, edit.new, edit.all) for edit in given.edits])
        except ToolError as error:
            if ctx.uses_guardrail("errors") and seen(ctx, path) is None:
                raise ToolError(f"{error} Read the file first, with read_files.") from None
            raise
        plan.notes.append(lambda: "\n".join(notes))
        self._write_text(plan, path, data, new)

    def find_touches(self, given: Patch, ctx: Context[Any]) -> Sequence[Touch]:
        path = self._target(given, given.path)
        if self.project.zone(path) == "secrets":  # whether an edit fits tells what it holds
            return [self.project.reading(path), self.project.changing(path)]
        return super().find_touches(given, ctx)

    def make_preview(self, given: Patch, ctx: Context[Any]) -> str:
        secret = self.project.zone(self._target(given, given.path)) == "secrets"
        return "" if secret else super().make_preview(given, ctx)


class CopyTool(_Editor):
    """Copies a file or folder."""

    name = "copy_path"
    description = "Copy a file or folder."
    input_schema = Transfer

    def plan(self, plan: Plan, given: Transfer, ctx: Context[Any]) -> None:
        plan.copy(self.locate(given, given.source), self._destination(given))


class MoveTool(_Editor):
    """Moves or renames a file or folder."""

    name = "move_path"
    description = "Move or rename a file or folder."
    input_schema = Transfer

    def plan(self, plan: Plan, given: Transfer, ctx: Context[Any]) -> None:
        source = self._target(given, given.source, follow=False)
        plan.copy(source, self._destination(given))
        plan.delete(source)


class DeleteTool(_Editor):
    """Deletes a file or folder."""

    name = "delete_path"
    description = "Delete a file, or a folder with all that it holds."
    input_schema = OnePath

    def plan(self, plan: Plan, given: OnePath, ctx: Context[Any]) -> None:
        plan.delete(self._target(given, given.path, follow=False))


class TempFileTool(_Editor):
    """Creates a scratch file in the playground."""

    name = "temp_file"
    description = "Create a scratch file in the playground, and give its path."
    input_schema = Scratch
    plain_parameters = ()

    def plan(self, plan: Plan, given: Scratch, ctx: Context[Any]) -> None:
        path = joined(self.project.playground, f"tmp{secrets.token_hex(4)}{given.suffix}")
        plan.write(path, rewritten(None, given.content))


class RevertTool(WorkspaceTool):
    """Undoes the changes of its own conversation."""

    name = "revert_changes"
    description = "Undo this conversation's changes. A file that the user has edited since stays."
    input_schema = Revert
    side_effect = SideEffect.MUTATING

    def find_touches(self, given: Revert, ctx: Context[Any]) -> Sequence[Touch]:
        return self.workspace.plan_undo(given.last, *author_of(ctx)).touches()

    def make_preview(self, given: Revert, ctx: Context[Any]) -> str:
        return self.workspace.plan_undo(given.last, *author_of(ctx)).diff()

    def work(self, given: Revert, ctx: Context[Any]) -> str:
        return str(self.workspace.undo(given.last, *author_of(ctx)))
