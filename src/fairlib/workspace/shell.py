"""Runs a model's commands and code in a project, inside the sandbox."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import secrets
import stat
import threading
import warnings
from collections.abc import AsyncIterator
from pathlib import Path

from fairlib.core.errors import ToolError
from fairlib.core.sync import call_off_loop
from fairlib.security.backends import SandboxChoice
from fairlib.security.masking import Masker
from fairlib.security.process import CommandResult, RunningCommand
from fairlib.security.sandbox import SandboxView, ShellSandbox
from fairlib.workspace.paths import MAX_DEPTH, SETTINGS, STATE, is_guarded_name, parent_of
from fairlib.workspace.walking import walk
from fairlib.workspace.workspace import Workspace

MAX_RUNNING = 16
# The search of the whole project is repeated before a command only if it is this small.
_SEARCHED_EACH_TIME = 500
_STEERING = re.compile(rb"FAIR_|MODEL_NAME|OLLAMA_HOST|SEARXNG_URL|_BASE_URL|_API_BASE|AI_ENDPOINT")
_SHELL = "bash" if Path("/bin/bash").exists() else "sh"


class Shell:
    def __init__(self, workspace: Workspace, choice: SandboxChoice) -> None:
        self.workspace = workspace
        self.choice = choice
        self._guarded: set[str] = set()
        self._small = True
        self._absent_settings: list[Path] = []
        self._in_use = 0
        self._counting = threading.Lock()
        self._processes: set[RunningCommand] = set()

    @property
    def runs_commands(self) -> bool:
        return isinstance(self.choice.sandbox, ShellSandbox)

    def _search(self) -> None:
        project = self.workspace.project
        found = [item.path for item in walk(project, ".", MAX_DEPTH if self._small else 1)]
        self._small = self._small and len(found) <= _SEARCHED_EACH_TIME
        special = (
            p
            for p in found
            if is_guarded_name(p.rpartition("/")[2]) or project.zone(p) == "secrets"
        )
        self._guarded = set(filter(self._is_real, {*self._guarded, *project.guarded, *special}))
        settings = (project.root / SETTINGS, project.root / ".env")
        self._absent_settings = [path for path in settings if not os.path.lexists(path)]
        if project.edit_root != ".":
            project.make_playground()
            (project.root / project.edit_root).mkdir(parents=True, exist_ok=True)

    def _is_real(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            status = self.workspace.project.status(path)
            return status is not None and not stat.S_ISLNK(status.st_mode)
        return False

    def _open_view(self) -> SandboxView:
        project = self.workspace.project
        with self._counting:
            if self._in_use >= MAX_RUNNING:
                raise ToolError(f"{MAX_RUNNING} commands are running: wait for one, or cancel it.")
            # Only while none runs, since one that does could swap a name that we find for a link.
            if not self._in_use:
                self.workspace.journal.make_folder()
                self._search()
            else:  # hiding a name is safe at any time
                names = (name for name, _ in project.entries("."))
                self._guarded |= {name for name in names if project.zone(name) == "secrets"}
            self._in_use += 1
            guarded = sorted(filter(self._is_real, self._guarded))
        writable = [project.edit_root, *([project.playground] if project.edit_root != "." else [])]
        hidden = [
            p for p in guarded if project.zone(p) == "secrets" or p.rpartition("/")[2] == STATE
        ]
        return SandboxView(
            project.root,
            [project.root / path for path in writable if self._is_real(path)],
            [project.root / path for path in guarded if path not in hidden],
            [project.root / path for path in hidden if project.zone(parent_of(path)) != "secrets"],
        )

    def _steers_fairlib(self, name: str) -> bool:
        if name == SETTINGS or not self._is_real(name):
            return True
        with contextlib.suppress(ToolError), self.workspace.project.open(name) as file:
            return bool(_STEERING.search(file.read(2**20)) or file.read(1))
        return False

    def _close_view(self) -> None:
        """Settings that a command created would rule the next agent, so they are set aside."""
        for made in self._absent_settings:
            with contextlib.suppress(OSError):
                if self._steers_fairlib(made.name):
                    aside = made.rename(f"{made}.refused-{secrets.token_hex(2)}")
                    warnings.warn(
                        f"{made} appeared during a command. It is now {aside.name}.", stacklevel=1
                    )
        with self._counting:
            self._in_use -= 1

    async def start(self, command: str, timeout: float | None) -> RunningCommand:
        sandbox = await self.choice.for_commands()
        view: SandboxView = await call_off_loop(self._open_view)
        try:
            process = sandbox.start([_SHELL, "-c", command], view, timeout)
        except BaseException:
            self._close_view()
            raise
        self._processes.add(process)
        process.ended.add_done_callback(lambda _: self._processes.discard(process))
        process.ended.add_done_callback(lambda _: self._close_view())
        return process

    async def run_python(self, code: str, timeout: float | None = None) -> CommandResult:
        sandbox = await self.choice.for_python()
        view: SandboxView = await call_off_loop(self._open_view)
        try:
            return await sandbox.run_python(code, view, timeout)
        finally:
            self._close_view()

    @contextlib.asynccontextmanager
    async def following(self, label: str, user: str | None) -> AsyncIterator[None]:
        before = (
            await call_off_loop(self.workspace.scan) if self.workspace.follows_commands else None
        )
        try:
            yield
        finally:
            if before:
                label = Masker().in_text(label)[:200]
                await call_off_loop(self.workspace.record_since, before, label, user)

    async def close(self) -> None:
        for process in (running := list(self._processes)):
            process.stop("its agent was closed")
        await asyncio.gather(*(process.wait() for process in running), return_exceptions=True)
