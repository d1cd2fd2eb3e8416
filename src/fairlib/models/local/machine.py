"""The cores, memory and disk that this process can really use."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from fairlib.core.errors import DegradedResponse

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUP = Path("/proc/self/cgroup")


def size_text(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def exhausted(message: str) -> DegradedResponse:
    return DegradedResponse(message, kind=DegradedResponse.Kind.RESOURCE_EXHAUSTED, provider="gguf")


def usable_cores() -> int:
    """llama.cpp's threads wait for each other, so one too many slows all of them."""
    import psutil  # slow to import, and only local models need it

    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        allowed = len(os.sched_getaffinity(0))
        # A small virtual machine's CPUs are listed as halves of cores, and still work faster.
        counts = [allowed, max(counts[0], 4)]
    for group in _groups("cpu"):
        quota = _numbers(group / "cpu.max") or [
            *_numbers(group / "cpu.cfs_quota_us"),
            *_numbers(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2 and quota[0] > 0:
            counts.append(quota[0] // quota[1])
    return max(1, min(counts))


def free_memory() -> int:
    """Bytes that can be taken without swapping, or passing a container's limit."""
    import psutil

    amounts = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        for limit in _numbers(group / "memory.max") or _numbers(group / "memory.limit_in_bytes"):
            # The group's total counts cached files too, which give way.
            stats = dict(line.split() for line in _text(group / "memory.stat").splitlines())
            amounts.append(limit - int(stats.get("anon") or stats.get("total_rss") or 0))
    return int(max(0, min(amounts)))


@contextlib.contextmanager
def room_for(size: int, folder: Path, what: str) -> Iterator[None]:
    """Refuses before a write that cannot fit, and explains one that fills the disk."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(folder).free < size:
            raise OSError(errno.ENOSPC, "")
        yield
    except OSError as error:
        cause = f"Cannot write {what} to {folder}: {error.strerror}"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = f"The disk is full: {what} needs {size_text(size)} in {folder}"
        raise exhausted(f"{cause}. Make room, or set FAIR_CACHE_DIR to another folder.") from None


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and those above it, in either version."""
    for line in _text(_OWN_CGROUP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (_CGROUPS / controllers / part for part in (own, *own.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    try:
        return [int(word) for word in _text(path).split()]
    except ValueError:  # "max"
        return []
