"""Fetches models from the Hugging Face hub. Import it before any library that runs one."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from fairlib.core.errors import ConfigurationError, describe

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
_ONNX = "onnx/model.onnx"


def model_folder(
    name: str, revision: str | None = None, token: str | None = None, *, onnx: bool = False
) -> str:
    """The model's files. A model that is already here makes no request."""
    if Path(name).expanduser().is_dir():
        return str(Path(name).expanduser())
    import huggingface_hub

    request: dict[str, Any] = {
        "revision": revision,
        "token": token,
        "allow_patterns": ["*.json", _ONNX] if onnx else _FILES,
        "ignore_patterns": [] if onnx else ["*/*"],
    }
    try:
        folder = huggingface_hub.snapshot_download(name, local_files_only=True, **request)
        if Path(folder, _ONNX).exists() if onnx else is_complete(Path(folder)):
            return str(folder)
    except (OSError, ValueError):
        pass
    try:
        return str(huggingface_hub.snapshot_download(name, **request))
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else describe(error).partition(":")[0]
        raise ConfigurationError(
            f"Cannot fetch the model {name!r} ({cause}). Check its name and the network, "
            "and set HF_TOKEN if it is gated."
        ) from None


def _client_home() -> Path:
    """That of the hub's own client, which `gguf:` does without: it is a tenth of the install."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")
    return Path(os.environ.get("HF_HOME") or usual).expanduser()


def saved_token() -> str | None:
    """What `hf auth login` has left."""
    try:
        return Path(os.environ.get("HF_TOKEN_PATH") or _client_home() / "token").read_text().strip()
    except OSError:
        return None


def cached_folder(name: str) -> Path | None:
    """Where the hub's own client has put files of that repository, if it has."""
    cache = Path(os.environ.get("HF_HUB_CACHE") or _client_home() / "hub").expanduser()
    root = cache / f"models--{name.replace('/', '--')}"
    try:
        return root / "snapshots" / (root / "refs" / "main").read_text().strip()
    except OSError:
        return None


def is_complete(folder: Path) -> bool:
    shards = sorted(path.stem for path in folder.glob("*.safetensors"))
    expected = int(shards[0].rpartition("-of-")[2]) if shards and "-of-" in shards[0] else 1
    described = all((folder / name).exists() for name in ("config.json", "tokenizer_config.json"))
    return described and len(shards) >= expected
