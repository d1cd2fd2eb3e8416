"""llama.cpp's server in a child process, so that its crashes, log and signals stay there."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from fairlib.core.errors import ConfigurationError, FairlibError
from fairlib.models.local.header import Header, damaged, read_header
from fairlib.models.local.machine import exhausted, free_memory, size_text, usable_cores
from fairlib.models.local.saved_prompts import prompt_folder

DEFAULT_WINDOW = 8192
# Templates of ours, for an architecture whose own template is recognised by these words.
MENDED_TEMPLATES = [("smollm3", "xml_tools", "smollm3.jinja")]
_WORKING_BYTES = 250 * 10**6
# For the state of sessions that are waiting their turn.
_MOST_CACHE_BYTES = 768 * 2**20
# That holds the prompts of about so many requests.
_CACHED_REQUESTS = 8
# A cancel is noticed between batches, so they are small. At 16 tokens, reading is a tenth slower.
_BATCH_PER_TWO_THREADS = 64
_LONGEST_SOCKET_FOLDER = 70
HAS_UNIX_SOCKETS = os.name == "posix"


@dataclass(frozen=True)
class Wishes:
    """The engine's settings. None accepts the machine's default, or a running engine's value."""

    threads: int | None = None
    window: int | None = None
    gpu_layers: int | None = None
    template: str | None = None


class Engine:
    """Starting one blocks until the model is loaded."""

    def __init__(self, path: Path, wishes: Wishes) -> None:
        self.path, self.header = path, read_header(path)
        self.threads, self.gpu_layers = wishes.threads or usable_cores(), wishes.gpu_layers
        self.window, self.template = _window(self.header, wishes), wishes.template
        self.key = secrets.token_urlsafe(32)
        self.users: weakref.WeakSet[Any] = weakref.WeakSet()
        # For each prompt's opening, the number of the last request that had it.
        self._last_uses: dict[int, int] = {}
        self._requests = 0
        params = self._params()
        is_short = len(tempfile.gettempdir()) <= _LONGEST_SOCKET_FOLDER
        self._folder = tempfile.mkdtemp(prefix="fairlib-", dir=None if is_short else "/tmp")
        self.socket = f"{self._folder}/engine.sock" if HAS_UNIX_SOCKETS else None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the process
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("server.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C cancels a run, and leaves the model loaded
        )
        settings = {
            "path": str(path),
            "folder": self._folder,
            "threads": self.threads,
            "cpu_batch": min(512, _BATCH_PER_TWO_THREADS * max(1, self.threads // 2)),
            "params": {**params, "hostnames": [self.socket or "127.0.0.1"]},
        }
        assert self.process.stdin and self.process.stdout
        with self.process.stdout as answer, contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(settings).encode() + b"\n")
            self.process.stdin.flush()
            address = answer.readline().decode().strip()
            self.url = "http://localhost" if self.socket else address
            if address:
                return
        self.process.wait()
        failure = self._failure_to_load()
        self.stop()
        raise failure

    def _params(self) -> dict[str, Any]:
        needed = self.header.file_bytes + self.window * self.header.bytes_per_token + _WORKING_BYTES
        spare = free_memory() - needed
        if spare < 0 and not self.gpu_layers:
            raise exhausted(
                f"There is too little memory for {self.path.name}: it needs {size_text(needed)} "
                f"with a window of {self.window} tokens, and {size_text(needed + spare)} is free. "
                "Close other programs, lower context_window, or pick a smaller model "
                "(`fair models`). With a GPU, set gpu_layers."
            )
        return {
            "api_keys": [self.key],
            "model_alias": [self.path.stem],
            "ui": False,
            "cors_origins": "localhost",
            "verbosity": 1,
            "warmup": False,
            "n_ctx": self.window,
            "n_parallel": 1,
            "n_gpu_layers": -1 if self.gpu_layers is None else self.gpu_layers,
            "chat_template": self.template or mended_template(self.header),
            "default_template_kwargs": {"enable_thinking": "false"},
            # Else a last message of the assistant's is continued, not answered.
            "prefill_assistant": False,
            "cache_ram_mib": max(0, min(_MOST_CACHE_BYTES, spare // 2)) // 2**20,
            # Else a session takes over the state of one with the same tools, and drops the rest.
            "slot_prompt_similarity": 0.0,
            "slot_save_path": f"{folder}{os.sep}" if (folder := prompt_folder()) else "",
        }

    def grants(self, wishes: Wishes) -> bool:
        return (
            wishes.threads in (None, self.threads)
            and wishes.gpu_layers in (None, self.gpu_layers)
            and wishes.template == self.template
            and _window(self.header, wishes) <= self.window
        )

    def may_lack(self, opening: int, is_first_turn: bool) -> bool:
        """Notes a request, and tells whether its opening may be missing from the memory's cache.

        A later turn is left to that cache, which may hold the whole conversation.
        """
        self._requests += 1
        last, self._last_uses[opening] = self._last_uses.get(opening), self._requests
        return last is None or (is_first_turn and self._requests - last > _CACHED_REQUESTS)

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def why_it_stopped(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(0.2)  # its socket closes a moment before it has ended
        if self.is_running or self._log.closed:
            return "it closed the connection"
        if self.process.returncode == -getattr(signal, "SIGKILL", 9):
            return "it was killed, as happens when memory runs out"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 8000))
        lines = self._log.read().decode(errors="replace").replace(self.key, "***").splitlines()
        telling = [line for line in lines if re.search("error|failed|assert", line, re.I)]
        line = (telling or lines[-1:] or [f"exit status {self.process.returncode}"])[0]
        return re.sub(r"^[\d.]+ E ", "", line).strip()[:300]

    def _failure_to_load(self) -> FairlibError:
        why = self.why_it_stopped()
        if re.search("alloc|memory", why):
            return exhausted(
                f"There is too little memory for {self.path.name} ({why}). Lower context_window "
                "or gpu_layers, or pick a smaller model (`fair models`)."
            )
        if re.search("corrupted|failed to read|missing tensor", why):
            return damaged(self.path, why)
        return ConfigurationError(f"llama.cpp cannot run {self.path}: {why}")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self._log.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _window(header: Header, wishes: Wishes) -> int:
    wanted = wishes.window or DEFAULT_WINDOW
    return min(wanted, header.trained_window or wanted)


def mended_template(header: Header) -> str:
    """Empty where the model's own is used."""
    for architecture, words, name in MENDED_TEMPLATES:
        is_known = header.architecture == architecture and words in header.template
        if is_known and "tool_calls" not in header.template:
            return (files(__package__) / "templates" / name).read_text("utf-8")
    return ""


_engines: list[Engine] = []
_starting = threading.Lock()


def engine_for(path: Path, wishes: Wishes, user: object) -> Engine:
    """An engine outlives its users, with its cache, until another model needs the memory."""
    with _starting:
        usable = (e for e in _engines if e.is_running and e.path.exists() and e.grants(wishes))
        engine = next((e for e in usable if e.path.samefile(path)), None)
        if engine is None:
            for idle in [e for e in _engines if not (e.users and e.is_running)]:
                _engines.remove(idle)
                idle.stop()
            _engines.append(engine := Engine(path, wishes))
        engine.users.add(user)
        return engine


@atexit.register
def stop_engines() -> None:
    while _engines:
        _engines.pop().stop()


def _leave_to_parent() -> None:
    """A forked process starts engines of its own, and must not keep its parent's alive."""
    global _starting
    _starting = threading.Lock()
    while _engines:
        if pipe := _engines.pop().process.stdin:
            pipe.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
