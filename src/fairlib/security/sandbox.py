"""Where a model's code runs: the interface of a back end."""

from __future__ import annotations

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairlib.core.guard_settings import SandboxSettings
from fairlib.security.process import CommandResult, RunningCommand
from fairlib.security.write_tracing import WriteObserver


@dataclass(frozen=True)
class SandboxView:
    """What a command sees of a project. `folder` is readable, and is where it starts.

    `stand_ins` gives, for some hidden paths, what may be shown there instead: a file to read, or a
    folder to write in. The folders around `hidden` and `read_only` paths cannot be renamed, but
    for those that are `unpinned`. `observer` is set only for a back end that `traces_writes`.
    """

    folder: Path
    writable: Sequence[Path] = ()
    read_only: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    stand_ins: Mapping[Path, Path] = field(default_factory=dict)
    unpinned: Sequence[Path] = ()
    observer: WriteObserver | None = None


class Sandbox(ABC):
    """A back end. It can run Python, and if it is a `ShellSandbox`, any program."""

    # Whether `SandboxView.observer` hears of every write, which is how undo knows whose it was.
    traces_writes = False

    def __init__(self, settings: SandboxSettings | None = None) -> None:
        self.settings = settings or SandboxSettings()

    @abstractmethod
    async def problem(self) -> str | None:
        """Why it cannot be used here and how to mend that, found by trying it. None if it works."""

    @abstractmethod
    async def run_python(
        self, code: str, view: SandboxView, timeout: float | None = None
    ) -> CommandResult:
        """Run a script, to its end."""

    def seconds(self, asked: float | None) -> float:
        return min(asked or self.settings.timeout, self.settings.timeout)


class ShellSandbox(Sandbox):
    @abstractmethod
    def start(
        self,
        argv: Sequence[str],
        view: SandboxView,
        timeout: float | None = None,
        stdin: bytes = b"",
    ) -> RunningCommand:
        """Start a program, for no longer than the settings allow."""

    async def run_python(
        self, code: str, view: SandboxView, timeout: float | None = None
    ) -> CommandResult:
        script = code.encode(errors="replace")
        return await self.start(["python3", "-u", "-"], view, timeout, script).wait()

    def environment(self, view: SandboxView) -> dict[str, str]:
        """Nothing is inherited but what the settings name."""
        programs = [
            *(str(venv / "bin") for venv in virtual_environments(view.folder)),
            str(Path(sys.executable).parent),
            *(str(Path(path).expanduser().absolute() / "bin") for path in self.settings.read_only),
            "/usr/local/bin:/usr/bin:/bin",
        ]
        inherited = {
            name: os.environ[name] for name in self.settings.pass_env if name in os.environ
        }
        return {
            "PATH": ":".join(programs),
            "HOME": "/tmp",
            "USER": "sandbox",
            "LANG": "C.UTF-8",
            # Caches would litter the project, and hide an edit made within the same second.
            "PYTHONDONTWRITEBYTECODE": "1",
            **inherited,
            **self.settings.env,
        }


class UnconfinedSandbox(ShellSandbox):
    """No sandbox: commands have all the user's rights, under the limits on time and output."""

    async def problem(self) -> str | None:
        return None if os.name == "posix" else "Commands need a POSIX system, such as WSL."

    def start(
        self,
        argv: Sequence[str],
        view: SandboxView,
        timeout: float | None = None,
        stdin: bytes = b"",
    ) -> RunningCommand:
        return RunningCommand(
            argv,
            timeout=self.seconds(timeout),
            max_output=self.settings.max_output_chars,
            env={**self.environment(view), "HOME": str(Path.home()), **self.settings.env},
            cwd=view.folder,
            stdin=stdin,
        )


def virtual_environments(folder: Path) -> list[Path]:
    found = (folder / name for name in (".venv", "venv", "env"))
    return [venv for venv in found if not venv.is_symlink() and (venv / "pyvenv.cfg").is_file()]
