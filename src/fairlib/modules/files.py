"""Gives an agent a project's files."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from concurrent import futures
from pathlib import Path

from fairlib.core.access import Scope
from fairlib.core.config import Config
from fairlib.core.context import PLAN_MODE
from fairlib.core.errors import describe
from fairlib.core.hooks import (
    CallableLifecycleHooks,
    HookResult,
    LifecycleHooks,
    PreToolHookContext,
)
from fairlib.core.interfaces.module import Module, Services
from fairlib.core.interfaces.store import AbstractStore
from fairlib.core.interfaces.tools import AbstractTool
from fairlib.core.packs import ToolPack
from fairlib.core.sync import call_off_loop, start_thread
from fairlib.security.audit import AuditLog
from fairlib.security.policy import whole_project
from fairlib.workspace import edit_tools, read_tools
from fairlib.workspace.job_tools import Jobs
from fairlib.workspace.workspace import Workspace

_CORE = (
    read_tools.ReadFilesTool,
    read_tools.ListTreeTool,
    edit_tools.WriteFilesTool,
    edit_tools.ApplyPatchTool,
    edit_tools.RevertTool,
)
_PATH_PACK = (
    edit_tools.MoveTool,
    edit_tools.CopyTool,
    edit_tools.DeleteTool,
    read_tools.GlobTool,
    read_tools.GrepTool,
    read_tools.StatTool,
    edit_tools.TempFileTool,
)
_READERS = {kind.name for kind in (*_CORE, *_PATH_PACK) if kind.side_effect.is_read}
# How long start-up waits for the snapshot. That of a larger project goes on in the background.
_SNAPSHOT_WAIT_SECONDS = 0.25


class ToolsModule(Module):
    """The agent reads all of `root` and changes what is in `edit_root`. `playground` is scratch.

    With `auto_approve`, changes and commands in the project do not ask. `snapshot` keeps all
    files as they are at start-up, and is on under `auto_approve`. With `snapshot=False`, not even
    the files that a command changes are kept, so commands cannot be undone.

    In a large project the snapshot ends after start-up, and calls that could write wait for it.
    """

    def __init__(
        self,
        root: str | Path = ".",
        *,
        edit_root: str | Path | None = None,
        playground: str | Path | None = None,
        auto_approve: bool = False,
        snapshot: bool | None = None,
    ) -> None:
        self.workspace = Workspace(root, edit_root=edit_root, playground=playground)
        self._auto_approve = auto_approve
        self._snapshot = snapshot
        self._services: Services = {}
        self._taking: futures.Future[None] | None = None
        self._waits = CallableLifecycleHooks(pre_tool=self._wait_for_snapshot)

    def configure(self, config: Config, services: Services) -> None:
        unasked = self._auto_approve or config.authorization.auto_approve
        self._takes_snapshot = unasked if self._snapshot is None else self._snapshot
        self.workspace.follows_commands = self._snapshot is not False
        self._config = config
        self._services = services
        services[Workspace] = self.workspace
        journal = self.workspace.journal
        services[AuditLog] = AuditLog(journal.folder / "audit.jsonl", journal.make_folder)

    async def start(self) -> None:
        self.workspace.hide_own_files(self._config, self._services.get(AbstractStore))
        if self._takes_snapshot:
            taking = self._taking = start_thread(self.workspace.take_snapshot)
            hooks = self._config.hooks  # they run around reads too, and may write
            seconds = None if hooks.pre_tool_use or hooks.post_tool_use else _SNAPSHOT_WAIT_SECONDS
            await call_off_loop(futures.wait, [taking], seconds)
            if taking.done():
                taking.result()

    def hooks(self) -> LifecycleHooks | None:
        taking = self._taking
        return self._waits if taking and (not taking.done() or taking.exception()) else None

    def _wait_for_snapshot(self, call: PreToolHookContext) -> HookResult | None:
        """Any tool but this module's readers may change a file, so it runs after the snapshot."""
        if call.tool_name in _READERS or self._taking is None:
            return None
        if self._taking.done() and self._taking.exception():  # the cause may have been put right
            self._taking = start_thread(self.workspace.take_snapshot)
        error = self._taking.exception()
        return HookResult.veto(f"no snapshot could be taken. {describe(error)}") if error else None

    async def close(self) -> None:
        if self._taking and (error := await call_off_loop(self._taking.exception)):
            warnings.warn(f"No snapshot could be taken. {describe(error)}", stacklevel=2)

    def scopes(self) -> Sequence[Scope]:
        return [whole_project()] if self._auto_approve else []

    def tools(self) -> Sequence[AbstractTool | ToolPack]:
        project = self.workspace.project
        core: list[AbstractTool] = [kind(self.workspace) for kind in _CORE]
        core[
            _CORE.index(edit_tools.WriteFilesTool)
        ].description += f" {project.playground}/ is scratch."
        paths = ToolPack(
            "paths",
            "Rename, move, copy, delete, find and search files.",
            [kind(self.workspace) for kind in _PATH_PACK],
            opens_when=lambda ctx: Jobs not in self._services or bool(ctx.state(PLAN_MODE)),
        )
        return [*core, paths]
