"""The sandbox on Linux: namespaces by bubblewrap, and limits by prlimit and a watcher."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from fairlib.core.errors import SandboxError
from fairlib.security.process import RunningCommand
from fairlib.security.sandbox import SandboxView, ShellSandbox, virtual_environments
from fairlib.security.write_tracing import Write

_ISOLATION = (
    "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session"
)
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_SYSTEM_SETTINGS = ("alternatives", "ld.so.cache", "localtime", "ssl/certs", "fonts")
_NETWORK_SETTINGS = ("resolv.conf", "hosts", "nsswitch.conf", "pki/tls/certs", "pki/ca-trust")
_MEGABYTE = 2**20
_TMP_MEGABYTES = 512
_USAGE = re.compile(rb"^(RssAnon|RssShmem|Threads):\s+(\d+)", re.M)


class BubblewrapSandbox(ShellSandbox):
    async def problem(self) -> str | None:
        if sys.platform != "linux" or not shutil.which("bwrap"):
            return "Commands need bubblewrap 0.8 or newer, on Linux: `apt install bubblewrap`."
        with tempfile.TemporaryDirectory() as name:
            folder, seen = Path(name).resolve(), _SeenWrites()
            view = SandboxView(folder, [folder], observer=seen)
            with contextlib.suppress(SandboxError):
                ending = await self.start(["mkdir", "probe"], view, timeout=30).wait()
                self.traces_writes = ending.succeeded and str(folder / "probe") in seen.paths
            if not self.traces_writes:
                ending = await self.start(["true"], SandboxView(folder), timeout=30).wait()
        if ending.succeeded:
            return None
        return (
            f"bubblewrap cannot start here ({' '.join(str(ending).split())[:300]}). It needs user "
            "namespaces: on Ubuntu allow them by an AppArmor profile, and in a container by its "
            "security options."
        )

    def start(
        self,
        argv: Sequence[str],
        view: SandboxView,
        timeout: float | None = None,
        stdin: bytes = b"",
    ) -> RunningCommand:
        limits = self.settings
        watcher = _Watcher(limits.max_processes, limits.memory_mb)
        flags = [*_ISOLATION.split(), *(["--share-net"] if limits.network else []), "--clearenv"]
        for name, value in self.environment(view).items():
            flags += ["--setenv", name, value]
        flags += [*self._mounts(view), "--chdir", str(view.folder)]
        # In a file, since anyone on the machine can read a command line, and `env` may hold keys.
        arguments, report = _file_of(flags), watcher.report_descriptor()
        rules = [
            f"--data={limits.memory_mb * _MEGABYTE}",
            f"--nproc={limits.max_processes}",
            f"--fsize={limits.max_file_mb * _MEGABYTE}",
            "--core=0",
        ]
        confined = [shutil.which("bwrap") or "bwrap", "--args", str(arguments)]
        process = RunningCommand(
            [*confined, "--info-fd", str(report), "--", "/usr/bin/prlimit", *rules, "--", *argv],
            timeout=self.seconds(timeout),
            max_output=limits.max_output_chars,
            env={},  # the sandbox can read the environment of its first process
            stdin=stdin,
            pass_fds=(arguments, report),
            watch=watcher.excess,
            observer=view.observer,
        )
        process.ended.add_done_callback(lambda _: watcher.close())
        return process

    def _mounts(self, view: SandboxView) -> Iterator[str]:
        size = str(min(self.settings.memory_mb, _TMP_MEGABYTES) * _MEGABYTE)
        yield from _system()
        for name in (*_SYSTEM_SETTINGS, *(_NETWORK_SETTINGS if self.settings.network else ())):
            yield from ("--ro-bind-try", f"/etc/{name}", f"/etc/{name}")
        yield from ("--proc", "/proc", "--dev", "/dev")
        for scratch in ("/tmp", "/dev/shm"):
            yield from ("--size", size, "--tmpfs", scratch)
        opened = [Path(path).expanduser().absolute() for path in self.settings.read_only]
        for path in dict.fromkeys([*_pythons(view.folder), *opened, view.folder]):
            if path == view.folder or not path.is_relative_to(view.folder):
                yield from ("--ro-bind", str(path), str(path))
        # A folder that is a mount cannot be renamed, and so carry a guarded file away.
        guarded = {*view.read_only, *view.hidden}.difference(view.unpinned)
        around = {p for path in guarded for p in path.parents if _inside(p, view.writable)}
        for path in sorted({*view.writable, *around}):
            yield from ("--bind", str(path), str(path))
        for path in view.read_only:
            yield from ("--ro-bind", str(path), str(path))
        for path in view.hidden:
            if stand_in := view.stand_ins.get(path):
                yield from ("--bind" if stand_in.is_dir() else "--ro-bind", str(stand_in))
            elif path.is_dir():
                yield from ("--tmpfs", str(path), "--remount-ro")
            else:
                yield from ("--ro-bind", _empty().name)
            yield str(path)
        for mount in ("/proc", "/dev", "/"):
            yield from ("--remount-ro", mount)


class _SeenWrites:
    def __init__(self) -> None:
        self.paths: set[str] = set()

    def before_write(self, write: Write) -> None:
        self.paths.add(write.path)

    def poll(self) -> None:
        pass


def _inside(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _file_of(flags: Sequence[str]) -> int:
    if any("\0" in flag for flag in flags):
        raise SandboxError("A path or a variable for the sandbox holds a NUL character.")
    with tempfile.TemporaryFile() as file:
        file.write(b"".join(os.fsencode(flag) + b"\0" for flag in flags))
        file.seek(0)
        return os.dup(file.fileno())


@functools.cache
def _empty() -> IO[bytes]:
    return tempfile.NamedTemporaryFile(prefix="fairlib-empty-")


@functools.cache
def _system() -> tuple[str, ...]:
    flags: list[str] = []
    for path in filter(Path.exists, map(Path, _SYSTEM)):
        source = (
            ("--symlink", str(path.readlink())) if path.is_symlink() else ("--ro-bind", str(path))
        )
        flags += [*source, str(path)]
    return tuple(flags)


def _pythons(project: Path) -> Iterator[Path]:
    """The folders of our own Python, and of those that the project's environments are made from."""
    prefixes = [
        Path(sys.prefix),
        Path(sys.base_prefix),
        Path(sys.executable).resolve().parent.parent,
    ]
    for venv in virtual_environments(project):
        with contextlib.suppress(OSError), (venv / "pyvenv.cfg").open("rb") as file:
            home = re.search(rb"^home\s*=\s*(/.*?)\s*$", file.read(10_000), re.M)
            stated = Path(os.path.normpath(os.fsdecode(home[1]))).parent if home else project
            # The agent can write that file, so it opens nothing but a real Python installation.
            real = stated.resolve()
            theirs = any(path.is_relative_to(project) for path in (stated, real))
            if not theirs and any(real.glob("lib/python3*/os.py")):
                prefixes += [stated, real]
    for prefix in prefixes:
        if not _inside(prefix, [Path("/usr")]) and prefix != Path("/"):
            parts = (prefix / name for name in ("bin", "lib", "lib64", "include", "pyvenv.cfg"))
            yield from filter(Path.exists, parts)


class _Watcher:
    """Adds up the sandbox's processes. Limits by prlimit hold for each alone, and not for root."""

    def __init__(self, max_processes: int, memory_mb: int) -> None:
        self._max_processes = max_processes
        self._memory_mb = memory_mb
        self._report = tempfile.TemporaryFile()  # noqa: SIM115

    def report_descriptor(self) -> int:
        return os.dup(self._report.fileno())

    def close(self) -> None:
        self._report.close()

    def excess(self) -> str | None:
        first = re.search(rb'"child-pid": (\d+)\D', os.pread(self._report.fileno(), 4096, 0))
        threads = kilobytes = 0
        with contextlib.suppress(OSError):
            inside = Path(f"/proc/{first[1].decode() if first else 0}/root/proc")
            if inside.stat().st_dev == Path("/proc").stat().st_dev:
                return None  # it is still being set up
            listed = [entry for entry in inside.iterdir() if entry.name.isdigit()]
            for entry in listed if len(listed) <= self._max_processes else ():
                with contextlib.suppress(OSError):
                    usage = dict(_USAGE.findall((entry / "status").read_bytes()))
                    threads += int(usage.pop(b"Threads", 1))
                    kilobytes += sum(map(int, usage.values()))
            threads = max(threads, len(listed))
        if threads > self._max_processes:
            return f"it had more than {self._max_processes} processes and threads"
        return (
            f"it used more than {self._memory_mb} MB"
            if kilobytes > self._memory_mb * 1024
            else None
        )
