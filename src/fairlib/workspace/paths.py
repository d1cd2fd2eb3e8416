"""Where a path lies, and so what may be done to it. The model chooses no zone."""

from __future__ import annotations

import contextlib
import fnmatch
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from fairlib.core.access import Touch, Zone
from fairlib.core.errors import ConfigurationError, ToolError
from fairlib.core.trust import trust_folder

STATE = ".fair"
SETTINGS = "fair.yaml"
MAX_DEPTH = 100

_GUARDED_NAMES = frozenset({".git", STATE, SETTINGS, "mcp.json", ".mcp.json"})
_SECRET_NAMES = (
    ".env .env[._-]* *.env .envrc *.pem *.key *.p12 *.pfx id_rsa id_dsa id_ecdsa id_ed25519 .netrc "
    ".npmrc .pypirc .pgpass .git-credentials credentials credentials.json secrets.json "
    "secrets.y*ml secrets.toml secrets.ini secrets.txt .ssh .aws .gnupg"
)
_SECRET = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES.split())), re.I)
_NO_SECRET = re.compile(r"\.(example|sample|template|dist)$|^cacert\.pem$", re.I)
_PLAYGROUND_MARK = "# Scratch files of an agent.\n*\n"
_BY_DESCRIPTOR = os.open in os.supports_dir_fd
_NO_LINKS = getattr(os, "O_NOFOLLOW", 0)
_READ = os.O_RDONLY | _NO_LINKS | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET.match(name)) and not _NO_SECRET.search(name)


def is_guarded_name(name: str) -> bool:
    return name.casefold().rstrip(". ") in _GUARDED_NAMES


def within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def joined(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"


def refusal(message: str) -> ToolError:
    return ToolError(message, code="denied")


class Project:
    """Its methods take and give paths from the root, with `/`, and `.` for the root itself."""

    def __init__(
        self,
        root: str | Path,
        edit_root: str | Path | None = None,
        playground: str | Path | None = None,
    ) -> None:
        self.root = Path(root).expanduser().resolve()
        if not self.root.is_dir():
            raise ConfigurationError(f"{root} is not a folder: give the project's root.")
        self.edit_root = self._own_folder("edit_root", edit_root or ".")
        self.playground = self._own_folder("playground", playground or self._default_playground())
        if within(self.edit_root, self.playground):
            raise ConfigurationError("The playground is scratch, so it must not hold edit_root.")
        self.guarded: list[str] = []
        linked = (p for p in self.root.iterdir() if is_secret_name(p.name) and p.is_symlink())
        self._linked_secrets = [os.path.relpath(os.path.realpath(p), self.root) for p in linked]
        # What this process runs or obeys must not be rewritten by its agent.
        # The same goes for what the settings' name leads to, if it is a link.
        self.guard([sys.prefix, trust_folder(), self.root / SETTINGS])

    def _own_folder(self, what: str, given: str | Path) -> str:
        path = (self.root / Path(given).expanduser()).resolve()
        if not path.is_relative_to(self.root):
            raise ConfigurationError(f"{what} must be a folder inside {self.root}.")
        return path.relative_to(self.root).as_posix()

    def _default_playground(self) -> str:
        """A folder named `playground` that we did not make holds the user's own work."""
        usual = self.root / "playground"
        with contextlib.suppress(OSError):
            if not os.path.lexists(usual):
                return "playground"
            if (
                not usual.is_symlink()
                and (usual / ".gitignore").read_bytes() == _PLAYGROUND_MARK.encode()
            ):
                return "playground"
        return ".playground"

    def make_playground(self) -> None:
        with contextlib.suppress(FileExistsError), self.at(self.playground) as (folder, name):
            os.mkdir(name, dir_fd=folder)
            with self.at(f"{self.playground}/.gitignore") as (inside, mark):
                made = os.open(mark, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=inside)
            with os.fdopen(made, "wb") as file:
                file.write(_PLAYGROUND_MARK.encode())

    def guard(self, paths: Iterable[str | Path | None]) -> None:
        """Refuse writes to these too, if they lie in the project."""
        for path in (Path(path).expanduser().resolve() for path in paths if path):
            if path.is_relative_to(self.root) and path != self.root:
                self.guarded.append(path.relative_to(self.root).as_posix())

    def locate(self, given: str, *, follow: bool = True) -> str:
        """With links resolved. Without `follow`, a link at the end stands for itself."""
        if "\0" in given or given.count("/") > MAX_DEPTH:
            raise ToolError(f"A path must have no NUL character, and at most {MAX_DEPTH} folders.")
        path = self.root / given
        if not os.path.lexists(path):  # a listed name is always meant as it stands
            path = self.root / given.strip().replace("\\", "/")
        follow = follow or path.name == ".."
        real = (
            Path(os.path.realpath(path))
            if follow
            else Path(os.path.realpath(path.parent), path.name)
        )
        if not real.is_relative_to(self.root):
            raise refusal(
                f"{given} is outside the project. Give a path from its root, such as a/b.txt."
            )
        located = real.relative_to(self.root).as_posix()
        if STATE in located.casefold().split("/"):
            raise refusal(f"{given} is fairlib's own state.")
        return located

    def zone(self, path: str) -> Zone:
        parts = path.casefold().split("/")
        if any(map(is_secret_name, parts)) or parts[-2:] == [".git", "config"] or SETTINGS in parts:
            return "secrets"
        if any(within(path, target) for target in self._linked_secrets):
            return "secrets"
        return "playground" if within(path, self.playground) else "project"

    def reading(self, path: str) -> Touch:
        return Touch("read", path, self.zone(path))

    def refuse_if_guarded(self, path: str) -> None:
        guarded = (other.casefold() for other in (*self.guarded, f"{self.playground}/.gitignore"))
        by_name = any(map(is_guarded_name, path.split("/")))
        if by_name or any(within(path.casefold(), other) for other in guarded):
            raise refusal(f"{path} is protected: Git's files, fairlib's own and its settings are.")

    def changing(self, path: str, action: Literal["write", "delete"] = "write") -> Touch:
        """Raises `ToolError` for a path that may never be changed."""
        self.refuse_if_guarded(path)
        if path in (".", self.edit_root, self.playground):
            raise refusal(f"{path} itself cannot be changed: name something inside it.")
        if not (within(path, self.edit_root) or within(path, self.playground)):
            raise refusal(f"{path} is read-only: write in {self.edit_root}/ or {self.playground}/.")
        return Touch(action, path, self.zone(path))

    @contextlib.contextmanager
    def at(self, path: str) -> Iterator[tuple[int | None, str]]:
        """A `dir_fd` and a name for a located path, reached without following any link.

        A command in the sandbox may swap a folder for a link between our check and our use.
        """
        if not _BY_DESCRIPTOR:
            yield None, str(self.root / path)
            return
        *folders, name = path.split("/")
        descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for folder in folders:
                outer = descriptor
                descriptor = os.open(folder, _READ | os.O_DIRECTORY, dir_fd=outer)
                os.close(outer)
            yield descriptor, name
        finally:
            os.close(descriptor)

    def status(self, path: str) -> os.stat_result | None:
        try:
            with self.at(path) as (folder, name):
                return os.stat(name, dir_fd=folder, follow_symlinks=False)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, path: str) -> io.BufferedReader:
        """A regular file, to read."""
        with self.at(path) as (folder, name):
            descriptor = os.open(name, _READ, dir_fd=folder)
        if not stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise ToolError(
                f"{path} is {'a folder' if stat.S_ISDIR(mode) else 'not a plain file'}."
            )
        return os.fdopen(descriptor, "rb")

    def set_folder_mode(self, path: str, mode: int) -> None:
        with self.at(path) as (folder, name):
            if folder is not None:
                descriptor = os.open(name, _READ | os.O_DIRECTORY, dir_fd=folder)
                try:
                    os.fchmod(descriptor, mode)
                finally:
                    os.close(descriptor)

    def entries(self, path: str) -> list[tuple[str, os.stat_result]]:
        """What a folder holds, by name."""
        found = []
        with contextlib.ExitStack() as stack:
            folder, name = stack.enter_context(self.at(path))
            where: int | str = name
            if folder is not None:
                where = os.open(name, _READ | os.O_DIRECTORY, dir_fd=folder)
                stack.callback(os.close, where)
            for entry in stack.enter_context(os.scandir(where)):
                with contextlib.suppress(FileNotFoundError):
                    found.append((entry.name, entry.stat(follow_symlinks=False)))
        return sorted(found, key=lambda entry: entry[0])


@contextlib.contextmanager
def explained(path: str) -> Iterator[None]:
    """Turns the system's errors into ones that a model can act on, without the host's paths."""
    try:
        yield
    except FileNotFoundError:
        raise ToolError(f"{path} does not exist.") from None
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}.") from None
