"""Where a path lies, and so what may be done to it. The model chooses no zone."""

from __future__ import annotations

import contextlib
import copy
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from fairlib.core.access import Touch, Zone
from fairlib.core.errors import ConfigurationError, ToolError
from fairlib.core.files import folder_name
from fairlib.core.secret_files import SETTINGS, STATE, is_private_folder, is_secret
from fairlib.core.sharing import Sharing
from fairlib.core.trust import trust_folder
from fairlib.workspace.names import appearance

MAX_DEPTH = 100
Kind = Literal["file", "folder", "other"]

_GUARDED_NAMES = frozenset({".git", STATE, SETTINGS, "mcp.json", ".mcp.json"})
_PLAYGROUND_MARK = "# Scratch files of an agent.\n*\n"
_SMALL_FILE = 2**16
_BY_DESCRIPTOR = os.open in os.supports_dir_fd
_NO_LINKS = getattr(os, "O_NOFOLLOW", 0)
_READ = os.O_RDONLY | _NO_LINKS | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


def is_guarded_name(name: str) -> bool:
    """Whether a file or folder of this name may never be changed."""
    return name.casefold().rstrip(". ") in _GUARDED_NAMES


def within(path: str, folder: str) -> bool:
    """Whether a path is this folder, or lies inside it."""
    return folder in (".", path) or path.startswith(f"{folder}/")


def parent_of(path: str) -> str:
    """Return the folder that holds a path."""
    return path.rpartition("/")[0] or "."


def joined(folder: str, name: str) -> str:
    """Return the path of a name in a folder."""
    return name if folder == "." else f"{folder}/{name}"


def refusal(message: str) -> ToolError:
    """Return the error for something that is not allowed."""
    return ToolError(message, code="denied")


class Project:
    """A project's folder, and the rules for what may be read and changed in it.

    Its methods take and return paths from the root, with `/`. The root itself is `.`.
    """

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
        # Where the playground's files are: each user's own lie in `.fair`, unseen by the others.
        self.playground_home = self.playground
        self.sharing: Sharing = "private"
        self.guarded: list[str] = []
        # Secrets beside those that are one by their name.
        self.secret_paths: set[str] = set()
        # What `walk` last found in each folder. All users' copies of the project share it.
        self.listings: dict[str, Any] = {}
        for path in self.root.iterdir():
            if is_secret([path.name]) and path.is_symlink():
                self.hide_target_of(path.name)
        # What this process runs or obeys must not be rewritten by its agent.
        # The same goes for what the settings' name leads to, if it is a link.
        self.guard([sys.prefix, trust_folder(), self.root / SETTINGS])

    def for_user(self, user: str | None, sharing: Sharing = "private") -> Project:
        """The same project, with that user's playground and rights."""
        theirs = copy.copy(self)
        own = f"{STATE}/playgrounds/{folder_name(user)}"
        theirs.playground_home = self.playground if user is None else own
        theirs.sharing = sharing
        return theirs

    def _on_disk(self, path: str) -> str:
        if within(path, self.playground):
            return self.playground_home + path.removeprefix(self.playground)
        return path

    def _own_folder(self, what: str, given: str | Path) -> str:
        path = (self.root / Path(given).expanduser()).resolve()
        if not path.is_relative_to(self.root):
            raise ConfigurationError(f"{what} must be a folder inside {self.root}.")
        return path.relative_to(self.root).as_posix()

    def _default_playground(self) -> str:
        """Choose its name. A `playground` folder that we did not make belongs to the user."""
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
        """Create the playground, if it is not there yet."""
        parts = self.playground_home.split("/")
        for depth in range(1, len(parts)):
            with contextlib.suppress(FileExistsError), self.at("/".join(parts[:depth])) as place:
                os.mkdir(place[1], dir_fd=place[0])
        with contextlib.suppress(FileExistsError), self.at(self.playground) as (folder, name):
            os.mkdir(name, dir_fd=folder)
            with self.at(f"{self.playground}/.gitignore") as (inside, mark):
                made = os.open(mark, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=inside)
            with os.fdopen(made, "wb") as file:
                file.write(_PLAYGROUND_MARK.encode())

    def _inside(self, paths: Iterable[str | Path | None]) -> list[str]:
        real = (Path(os.path.realpath(Path(path).expanduser())) for path in paths if path)
        inside = (path for path in real if path.is_relative_to(self.root) and path != self.root)
        return [path.relative_to(self.root).as_posix() for path in inside]

    def guard(self, paths: Iterable[str | Path | None]) -> None:
        """Refuse writes to these paths, if they lie in the project."""
        self.guarded += self._inside(paths)

    def hide(self, paths: Iterable[str | Path | None]) -> None:
        """Refuse writes to these paths, and treat them as secrets."""
        self.guarded += (inside := self._inside(paths))
        self.secret_paths.update(inside)

    def hide_target_of(self, link: str) -> None:
        """Treat the file that a link leads to as a secret."""
        self.secret_paths.update(self._inside([self.root / link]))

    def locate(self, given: str, *, follow: bool = True, exact: bool = False) -> str:
        """Turn a path that a model gave into a real one. Raises `ToolError` if it is outside.

        Links are resolved, but without `follow` not the last name. A name that does not exist is
        replaced by the one that looks the same. With `exact`, the last name is not.
        """
        if "\0" in given or given.count("/") > MAX_DEPTH:
            raise ToolError(f"A path must have no NUL character, and at most {MAX_DEPTH} folders.")
        path = self._placed(given)
        if not os.path.lexists(path):  # a listed name is always meant as it stands
            path = self._placed(given.strip().replace("\\", "/"))
            path = self._look_alike(path.parent) / path.name if exact else self._look_alike(path)
        follow = follow or path.name == ".."
        real = (
            Path(os.path.realpath(path))
            if follow
            else Path(os.path.realpath(path.parent), path.name)
        )
        if not real.is_relative_to(self.root):
            raise refusal(f"{given} is outside the project. Give a path from its root.")
        located = real.relative_to(self.root).as_posix()
        if within(located, self.playground_home):
            located = self.playground + located.removeprefix(self.playground_home)
        if STATE in located.casefold().split("/"):
            raise refusal(f"{given} is fairlib's own state.")
        if path.name and is_secret([path.name]) and os.path.islink(path):  # noqa: PTH114
            self.hide_target_of(str(path))
        return located

    def _placed(self, given: str) -> Path:
        path = self.root / given
        if ".." in path.parts or not path.is_relative_to(self.root):
            return path
        return self.root / self._on_disk(path.relative_to(self.root).as_posix())

    def _look_alike(self, path: Path) -> Path:
        if os.path.lexists(path) or not path.is_relative_to(self.root):
            return path
        folder, wanted = self._look_alike(path.parent), appearance(path.name)
        alike = []
        if Path(os.path.realpath(folder)).is_relative_to(self.root):
            with contextlib.suppress(OSError):
                alike = [one.name for one in folder.iterdir() if appearance(one.name) == wanted]
        if len(alike) > 1 and path.name not in alike:
            raise ToolError(
                f"Several names look like {path.name!a}: give one of {sorted(alike)!a}."
            )
        return folder / (alike[0] if len(alike) == 1 else path.name)

    def is_secret_entry(self, path: str, *, is_folder: bool) -> bool:
        """Whether this entry itself is a secret. The folders above it are not checked."""
        if path in self.secret_paths or is_secret(path.split("/")):
            return True
        return is_folder and is_private_folder(f"{self.root}/{self._on_disk(path)}")

    def zone(self, path: str) -> Zone:
        """Return whether a path is a secret, in the playground, or an ordinary one."""
        parts = path.split("/") if path != "." else []
        steps = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        if any(self.is_secret_entry(step, is_folder=True) for step in steps):
            return "secrets"
        return "playground" if within(path, self.playground) else "project"

    def _touch(self, action: Literal["read", "write", "delete"], path: str) -> Touch:
        # On a server each user approves their own calls, so asking would protect nothing.
        if (zone := self.zone(path)) == "secrets" and self.sharing != "private":
            raise refusal(f"{path} is a secret, and this project is shared.")
        return Touch(action, path, zone)

    def reading(self, path: str) -> Touch:
        """Return the touch for reading a path."""
        return self._touch("read", path)

    def is_guarded(self, path: str) -> bool:
        """Whether a path may never be changed."""
        guarded = (other.casefold() for other in (*self.guarded, f"{self.playground}/.gitignore"))
        by_name = any(map(is_guarded_name, path.split("/")))
        return by_name or any(within(path.casefold(), other) for other in guarded)

    def guarded_in(self, folder: str) -> Callable[[str], bool]:
        """Return a quick `is_guarded` for the names in a folder that is not guarded itself."""
        paths = (path.casefold() for path in (*self.guarded, f"{self.playground}/.gitignore"))
        names = {path.rpartition("/")[2] for path in paths if parent_of(path) == folder.casefold()}
        return lambda name: is_guarded_name(name) or name.casefold() in names

    def changing(self, path: str, action: Literal["write", "delete"] = "write") -> Touch:
        """Return the touch for changing a path. Raises `ToolError` if it may not be changed."""
        if self.is_guarded(path):
            raise refusal(
                f"{path} is protected: Git's files, fairlib's own, settings and hooks are."
            )
        if path in (".", self.edit_root, self.playground):
            raise refusal(f"{path} itself cannot be changed: name something inside it.")
        if self.sharing == "read_only" and not within(path, self.playground):
            raise refusal(
                f"{path} is read-only, since all users share it: write in {self.playground}/. "
                "The operator can set server.writable_project."
            )
        if not (within(path, self.edit_root) or within(path, self.playground)):
            raise refusal(f"{path} is read-only: write in {self.edit_root}/ or {self.playground}/.")
        return self._touch(action, path)

    @contextlib.contextmanager
    def at(self, path: str) -> Iterator[tuple[int | None, str]]:
        """A `dir_fd` and a name for a located path, reached without following any link.

        A command in the sandbox may swap a folder for a link between our check and our use.
        """
        path = self._on_disk(path)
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
        """Return a path's `stat` without following a link, or None if it does not exist."""
        try:
            with self.at(path) as (folder, name):
                return os.stat(name, dir_fd=folder, follow_symlinks=False)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, path: str) -> io.BufferedReader:
        """Open a regular file for reading."""
        with self.at(path) as (folder, name):
            descriptor = os.open(name, _READ, dir_fd=folder)
        if not stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise ToolError(
                f"{path} is {'a folder' if stat.S_ISDIR(mode) else 'not a plain file'}."
            )
        return os.fdopen(descriptor, "rb")

    def set_folder_mode(self, path: str, mode: int) -> None:
        """Set a folder's permissions, where the system has them."""
        with self.inside(path) as (folder, _):
            if folder is not None:
                os.fchmod(folder, mode)

    @contextlib.contextmanager
    def inside(self, path: str) -> Iterator[tuple[int | None, str]]:
        """Open a folder without following links. Gives a `dir_fd`, and a prefix for its names."""
        with self.at(path) as (folder, name):
            if folder is None:
                yield None, f"{name}/"
                return
            descriptor = os.open(name, _READ | os.O_DIRECTORY, dir_fd=folder)
        try:
            yield descriptor, ""
        finally:
            os.close(descriptor)

    def entries(self, path: str) -> list[tuple[str, Kind]]:
        """List the names in a folder, in order, each with its kind."""
        with self.inside(path) as (folder, prefix), os.scandir(prefix or folder) as listed:
            found = [(entry.name, _kind_of(entry)) for entry in listed]
        if self.playground_home != self.playground and path == parent_of(self.playground):
            name = self.playground.rpartition("/")[2]
            found = [entry for entry in found if entry[0] != name]
            if (own := self.status(self.playground)) and stat.S_ISDIR(own.st_mode):
                found.append((name, "folder"))
        return sorted(found)

    def read_all(
        self, paths: Iterable[str], most: int, too_large: Callable[[], None]
    ) -> Iterator[tuple[str, bytes]]:
        """Read many files quickly. Those that cannot be read are left out.

        For a file of more than `most` bytes, `too_large` is called instead.
        """
        with contextlib.ExitStack() as opened:
            current, folder, prefix = None, None, ""
            for path in paths:
                parent, _, name = path.rpartition("/")
                try:
                    if parent != current:
                        current = None
                        opened.close()
                        folder, prefix = opened.enter_context(self.inside(parent or "."))
                        current = parent
                    data = _read_file(prefix + name, folder, most)
                except OSError:
                    continue
                if data is None:
                    too_large()
                else:
                    yield path, data


def _kind_of(entry: os.DirEntry[str]) -> Kind:
    if entry.is_file(follow_symlinks=False):
        return "file"
    return "folder" if entry.is_dir(follow_symlinks=False) else "other"


def _read_file(name: str, folder: int | None, most: int) -> bytes | None:
    # Python's file objects would make a search of many small files twice as slow.
    descriptor = os.open(name, _READ, dir_fd=folder)
    try:
        if len(data := os.read(descriptor, _SMALL_FILE)) < _SMALL_FILE:
            return data
        if os.fstat(descriptor).st_size > most:
            return None
        with os.fdopen(descriptor, "rb", closefd=False) as rest:
            return data + rest.read(most)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def explained(path: str) -> Iterator[None]:
    """Turns the system's errors into ones that a model can act on, without the host's paths."""
    try:
        yield
    except FileNotFoundError:
        raise ToolError(f"{path} does not exist.") from None
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}.") from None
