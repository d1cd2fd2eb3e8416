"""Reading and writing users' text files. Errors name the file, never its content."""

from __future__ import annotations

import base64
import codecs
import contextlib
import hashlib
import os
import re
import secrets
import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fairlib.core.errors import ConfigurationError, InputError

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


@dataclass(frozen=True)
class Encoding:
    """UTF-8, unless a byte order mark says otherwise. Any other bytes are kept as they are."""

    mark: bytes = b""

    @classmethod
    def of(cls, head: bytes) -> Encoding | None:
        """None for a binary file."""
        mark = next((mark for mark in _MARKS if head.startswith(mark)), b"")
        return None if b"\0" in head[:8192] and len(mark) != 2 else cls(mark)

    @property
    def codec(self) -> str:
        return _MARKS.get(self.mark, "utf-8")

    @property
    def _errors(self) -> str:
        return "surrogateescape" if self.codec == "utf-8" else "surrogatepass"

    def decode(self, data: bytes) -> str:
        return data[len(self.mark) :].decode(self.codec, self._errors)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec, self._errors)


def text_of(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte order mark, with plain line ends."""
    encoding = Encoding.of(data) or Encoding()
    try:
        text = data[len(encoding.mark) :].decode(encoding.codec)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            "it is not UTF-8 text, or UTF-16 with a byte order mark: save it as UTF-8."
        )
    return re.sub(r"\r\n?", "\n", text)


def text_in_any_encoding(data: bytes, declared: str | None = None) -> str:
    """`text_of`, but also for a Windows or Asian code page: the declared one, or the likeliest."""
    if b"\0" in data:
        with contextlib.suppress(InputError):
            return text_of(data)
        raise InputError("it holds NUL bytes, as a binary file does: save it as UTF-8 text.")
    if not (declared or "").lower().startswith("iso-2022"):  # which would pass for ASCII
        with contextlib.suppress(InputError):
            return text_of(data)
    with contextlib.suppress(LookupError, UnicodeError):
        if declared and codecs.lookup(declared).name not in ("iso8859-1", "utf-16"):
            return text_of(data.decode(declared).encode())
    import chardet

    found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    return text_of(
        data.decode(found["encoding"], "replace").encode() if found["encoding"] else data
    )


def write_whole(path: Path, content: str | bytes) -> None:
    """Write atomically: after a crash the file is the old one or the new one, never a part.

    A file that exists keeps its owner and permissions.
    A symbolic link is replaced, not followed.
    """
    data = content.encode(errors="replace") if isinstance(content, str) else content
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    exists = path.is_file()
    first_mode = 0o600 if exists else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as file:
            if exists:
                _copy_permissions(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(source: Path, target: Path) -> None:
    old = source.stat()
    if hasattr(os, "chown"):
        for owner in (-1, old.st_uid):  # a user may be allowed to set the group alone
            with contextlib.suppress(OSError):
                os.chown(target, owner, old.st_gid)
    with contextlib.suppress(OSError):  # some file systems have no modes; it then stays private
        shutil.copystat(source, target)  # access control lists too
        os.utime(target)
        if target.stat().st_gid != old.st_gid:  # another group must not gain the old one's rights
            target.chmod(stat.S_IMODE(old.st_mode) & ~stat.S_IRWXG)


def save_text(path: str | Path, text: str) -> Path:
    """Write a file that the user named, with its folders. A link to a file is followed."""
    try:
        (path := Path(path).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(text.encode(errors="replace"))
        else:
            write_whole(path.resolve() if path.exists() else path, text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def read_text(path: Path) -> str:
    try:
        return text_of(path.read_bytes())
    except InputError:
        raise ConfigurationError(f"{path} is not UTF-8 text: save it as UTF-8.") from None
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def folder_name(user: str | None) -> str:
    """Distinct for distinct users, also where the file system ignores case."""
    if user is None:
        return "default"
    if re.fullmatch(r"[a-z0-9_-]{1,64}", user):
        return f"user-{user}"
    digest = hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:20]
    return f"user-{re.sub(r'[^A-Za-z0-9]', '_', user)[:40]}+{digest}"


def as_base64(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(data).decode() for name, data in files.items()}


def cache_folder(kind: str) -> Path:
    """Return the folder for one kind of file that can be fetched or built again."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fairlib")
    return Path(os.environ.get("FAIR_CACHE_DIR") or usual, kind).expanduser().absolute()
