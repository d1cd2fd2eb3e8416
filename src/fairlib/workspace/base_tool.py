"""What the tools that work on a project share."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, PrivateAttr

from fairlib.core.context import Context
from fairlib.core.interfaces.tools import AbstractTool, TextResult
from fairlib.core.sync import call_off_loop
from fairlib.core.types import SideEffect
from fairlib.workspace.paths import Project
from fairlib.workspace.workspace import Workspace

_LARGEST_HASHED = 20 * 2**20


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")
    _located: dict[tuple[str, bool], str] = PrivateAttr(default_factory=dict)


class WorkspaceTool(AbstractTool):
    side_effect = SideEffect.READ_ONLY

    def __init__(self, root: str | Path | Workspace) -> None:
        self.workspace = root if isinstance(root, Workspace) else Workspace(root)

    @property
    def project(self) -> Project:
        return self.workspace.project

    @abstractmethod
    def work(self, given: Any, ctx: Context[Any]) -> Any:
        """Do it, on a thread."""

    def bind(self, tool_input: Any, context: Context[Any]) -> Callable[[], Any]:
        return functools.partial(self._result, tool_input, context)

    async def acall(self, tool_input: Any) -> Any:
        return await call_off_loop(self.bind(tool_input, Context()))

    def _result(self, given: Any, ctx: Context[Any]) -> Any:
        value = self.work(given, ctx)
        return TextResult(result=value) if isinstance(value, str) else value

    def locate(self, given: Arguments, path: str, *, follow: bool = True) -> str:
        """Once for each call, so that a link that changes cannot redirect what was authorized."""
        if (path, follow) not in given._located:
            given._located[path, follow] = self.project.locate(path, follow=follow)
        return given._located[path, follow]

    def version_of(self, path: str) -> str | None:
        """What tells one state of a file from another."""
        status = self.project.status(path)
        if status and status.st_size > _LARGEST_HASHED:
            return f"{status.st_size} {status.st_mtime_ns}"
        node = self.workspace.journal.contents().at(path)
        return node.content if node else None


def seen(ctx: Context[Any], path: str) -> str | None:
    """The version of a file that this session's model last read or wrote."""
    return ctx.state(f"seen:{path}") if ctx.run_id else None


def note_seen(ctx: Context[Any], path: str, version: str | None) -> None:
    if ctx.run_id and seen(ctx, path) != version:
        ctx.save_state(f"seen:{path}", version)
