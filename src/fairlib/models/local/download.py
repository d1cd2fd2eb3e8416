"""Downloads from the Hugging Face hub. Its own client starts a broken download over."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx2

from fairlib.core.errors import ConfigurationError
from fairlib.models.adapters.http import is_loopback
from fairlib.models.hub import saved_token
from fairlib.models.local.machine import room_for
from fairlib.models.local.progress import Progress

# Connections in a row that may break without bringing a byte.
_TRIES = 3
_CURES = {
    401: "Check its name, and set HF_TOKEN if it is gated.",
    403: "Set HF_TOKEN if it is gated.",
    404: "Check its name.",
}


@dataclass(frozen=True)
class HubFile:
    name: str
    size: int
    # The hub gives it for large files.
    sha256: str | None


class Repository:
    def __init__(self, name: str, token: str | None) -> None:
        self.name = name
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
            raise self._failure("HF_HUB_OFFLINE is set", "Unset it, or name a file.")
        self._hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        token = (token or saved_token() or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise self._failure("HF_TOKEN holds odd characters", "Copy it again.")
        self._client = httpx2.Client(
            headers={"authorization": f"Bearer {token}"} if token else {},
            timeout=httpx2.Timeout(60, connect=10),
            follow_redirects=True,
            trust_env=not is_loopback(httpx2.URL(self._hub).host),
        )

    def close(self) -> None:
        self._client.close()

    def files(self) -> dict[str, HubFile]:
        found = {}
        url: str | None = f"{self._hub}/api/models/{self.name}/tree/main?recursive=true"
        try:
            while url and url.startswith(f"{self._hub}/"):
                response = self._checked(self._client.get(url))
                for entry in (entry for entry in response.json() if entry["type"] == "file"):
                    sha256 = (entry.get("lfs") or {}).get("oid")
                    found[entry["path"]] = HubFile(entry["path"], int(entry["size"]), sha256)
                url = response.links.get("next", {}).get("url")
        except httpx2.HTTPError as error:
            raise self._failure(type(error).__name__, "Check the network.") from None
        except (ValueError, KeyError, TypeError):
            raise self._failure("the hub's list of files cannot be read", "") from None
        return found

    def download(self, files: list[HubFile], folder: Path, later_bytes: int = 0) -> None:
        """Each file appears only once it is whole. `later_bytes` must fit beside them."""
        total = sum(file.size for file in files)
        targets = {file: folder / Path(file.name.replace("\\", "/")).name for file in files}
        missing = {file: path for file, path in targets.items() if _size(path) != file.size}
        done = total - sum(file.size for file in missing)
        begun = sum(_size(_partial(file, path)) for file, path in missing.items())
        progress = Progress(f"Downloading {self.name}", total)
        with room_for(total - done - begun + later_bytes, folder, f"fetching {self.name}"):
            for file, target in missing.items():
                self._download(file, target, progress, done)
                done += file.size

    def _download(self, file: HubFile, target: Path, progress: Progress, before: int) -> None:
        partial, failures = _partial(file, target), 0
        partial.touch()
        while (had := _size(partial)) < file.size:
            cause = "it ended early"
            try:
                self._append(file, partial, progress, before)
            except httpx2.HTTPError as error:
                cause = type(error).__name__
            failures = 0 if _size(partial) > had else failures + 1
            if failures == _TRIES:
                raise self._failure(f"the download broke off: {cause}", "Run again to resume it.")
        with partial.open("r+b") as whole:
            os.fsync(whole.fileno())
            digest = hashlib.file_digest(whole, "sha256").hexdigest()
        if _size(partial) != file.size or digest != (file.sha256 or digest):
            partial.unlink()
            raise self._failure(f"{file.name} arrived damaged", "Run again to fetch it anew.")
        partial.replace(target)

    def _append(self, file: HubFile, partial: Path, progress: Progress, before: int) -> None:
        url = f"{self._hub}/{self.name}/resolve/main/{quote(file.name)}"
        had = _size(partial)
        headers = {"accept-encoding": "identity", **({"range": f"bytes={had}-"} if had else {})}
        with self._client.stream("GET", url, headers=headers) as response:
            self._checked(response)
            with partial.open("ab" if response.status_code == 206 else "wb") as out:
                for chunk in response.iter_bytes():
                    out.write(chunk)
                    if out.tell() > file.size:
                        return
                    progress.show(before + out.tell())

    def _checked(self, response: httpx2.Response) -> httpx2.Response:
        if not response.is_success:
            status = response.status_code
            raise self._failure(
                f"the hub answered {status}", _CURES.get(status, "Try again later.")
            )
        return response

    def _failure(self, cause: str, cure: str) -> ConfigurationError:
        return ConfigurationError(f"Cannot fetch {self.name} ({cause}). {cure}".strip())


def _partial(file: HubFile, target: Path) -> Path:
    """Named by its content, so that a file that has changed on the hub is not resumed."""
    version = hashlib.sha256(f"{file.sha256} {file.size}".encode()).hexdigest()[:12]
    return target.with_name(f"{target.name}.{version}.part")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
