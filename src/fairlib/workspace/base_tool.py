"""What the tools that work on a project share."""

from __future__ import annotations

import copy
import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr

from fairlib.core.access import Touch
from fairlib.core.context import Context
from fairlib.core.ids import conversation_of
from fairlib.core.interfaces.tools import AbstractTool, TextResult
from fairlib.core.schema import for_grammar
from fairlib.core.sharing import project_sharing
from fairlib.core.sync import call_off_loop
from fairlib.core.types import SideEffect, ToolSpec
from fairlib.workspace.journal import Author
from fairlib.workspace.paths import Project
from fairlib.workspace.workspace import Workspace

_LARGEST_HASHED = 20 * 2**20


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")
    _located: dict[tuple[str, bool, bool], str] = PrivateAttr(default_factory=dict)


class WorkspaceTool(AbstractTool):
    """The base of the file tools. `root` is the project's folder, or a `Workspace`."""

    side_effect = SideEffect.READ_ONLY
    # The parameters that a small model is shown. With none, it is not shown the tool.
    plain_parameters: Sequence[str] | None = None
    # What it is told of the tool, if not the description.
    plain_description = ""

    def __init__(self, root: str | Path | Workspace) -> None:
        self.workspace = root if isinstance(root, Workspace) else Workspace(root)

    @property
    def project(self) -> Project:
        """The project that it works on."""
        return self.workspace.project

    @property
    def plain_spec(self) -> ToolSpec | None:
        names = self.plain_parameters
        if names is None:
            return self.tool_spec
        return _narrowed(self.tool_spec, tuple(names), self.plain_description) if names else None

    @abstractmethod
    def work(self, given: Any, ctx: Context[Any]) -> Any:
        """Carry out a call, and return its result. This runs on a thread."""

    def find_touches(self, given: Any, ctx: Context[Any]) -> Sequence[Touch]:
        """Return what a call would read or change, for the approval policy."""
        return ()

    def make_preview(self, given: Any, ctx: Context[Any]) -> str:
        """Return what a person is shown before approving a call, such as a diff."""
        return ""

    def _for_caller(self, ctx: Context[Any]) -> Self:
        """This tool, on the project as the calling user sees it."""
        theirs = copy.copy(self)
        theirs.workspace = self.workspace.for_user(ctx.user, project_sharing.get())
        return theirs

    def touches(self, tool_input: Any, ctx: Context[Any]) -> Sequence[Touch]:
        return self._for_caller(ctx).find_touches(tool_input, ctx)

    def preview(self, tool_input: Any, ctx: Context[Any]) -> str:
        return self._for_caller(ctx).make_preview(tool_input, ctx)

    def bind(self, tool_input: Any, context: Context[Any]) -> Callable[[], Any]:
        return functools.partial(self._for_caller(context)._result, tool_input, context)

    async def acall(self, tool_input: Any) -> Any:
        return await call_off_loop(self.bind(tool_input, Context()))

    def _result(self, given: Any, ctx: Context[Any]) -> Any:
        value = self.work(given, ctx)
        return TextResult(result=value) if isinstance(value, str) else value

    def locate(
        self, given: Arguments, path: str, *, follow: bool = True, exact: bool = False
    ) -> str:
        """Resolve a path once for each call, so that a changed link cannot redirect it later."""
        if (key := (path, follow, exact)) not in given._located:
            given._located[key] = self.project.locate(path, follow=follow, exact=exact)
        return given._located[key]

    def version_of(self, path: str) -> str | None:
        """Return a value that changes whenever the file does, or None if there is no file."""
        status = self.project.status(path)
        if status and status.st_size > _LARGEST_HASHED:
            return f"{status.st_size} {status.st_mtime_ns}"
        node = self.workspace.journal.contents().at(path)
        return node.content if node else None


@functools.lru_cache(maxsize=64)
def _narrowed(tool: ToolSpec, names: tuple[str, ...], description: str) -> ToolSpec:
    """Keep only these parameters, without descriptions. Local models read prompts slowly."""
    schema = for_grammar(tool.parameters)
    fields = {name: schema["properties"][name] for name in names}
    for name, field in fields.items():
        if field.get("items", {}).get("type") == "object":  # it would pad the list with guesses
            fields[name] = {**field, "maxItems": 1}
    return ToolSpec(tool.name, description or tool.description, {**schema, "properties": fields})


def author_of(ctx: Context[Any]) -> Author:
    """Return the user and the conversation. A child's or worker's is the one that started it."""
    return Author(ctx.user, ctx.session_id and conversation_of(ctx.session_id))


def seen(ctx: Context[Any], path: str) -> str | None:
    """The version of a file that this session's model last read or wrote."""
    return ctx.state(f"seen:{path}") if ctx.run_id else None


def note_seen(ctx: Context[Any], path: str, version: str | None) -> None:
    if ctx.run_id and seen(ctx, path) != version:
        ctx.save_state(f"seen:{path}", version)
