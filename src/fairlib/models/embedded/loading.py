"""Fetches a model, and loads it on the best device in the fastest number type."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import huggingface_hub
import torch
import transformers

from fairlib.core.errors import ConfigurationError, describe
from fairlib.models.embedded import precision
from fairlib.models.embedded.engine import Engine
from fairlib.models.embedded.worker import Weights

_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]


def load_engine(weights: Weights) -> Engine:
    folder = model_folder(weights.name, weights.revision, weights.token)
    device = weights.device or _best_device()
    number_type = _number_type(device, weights.quantized)
    if weights.verbose or sys.stderr.isatty():
        print(f"Loading {weights.name} on {device} as {number_type}.", file=sys.stderr)
    else:
        transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if not tokenizer.chat_template:
        raise ConfigurationError(f"{weights.name} has no chat template: choose an instruct model.")
    stored_as = "auto" if number_type == "int8" else getattr(torch, number_type)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=stored_as).eval()
    if number_type == "int8":
        precision.quantize(model)
    return Engine(weights.name, model.to(device), tokenizer, weights.cache_bytes)


def model_folder(name: str, revision: str | None = None, token: str | None = None) -> str:
    """The model's files. A model that is already here makes no request."""
    if Path(name).expanduser().is_dir():
        return str(Path(name).expanduser())
    request: dict[str, Any] = {
        "revision": revision,
        "token": token,
        "allow_patterns": _FILES,
        "ignore_patterns": ["*/*"],
    }
    try:
        folder = huggingface_hub.snapshot_download(name, local_files_only=True, **request)
        if _is_complete(Path(folder)):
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


def _is_complete(folder: Path) -> bool:
    shards = sorted(path.stem for path in folder.glob("*.safetensors"))
    expected = int(shards[0].rpartition("-of-")[2]) if shards and "-of-" in shards[0] else 1
    described = all((folder / name).exists() for name in ("config.json", "tokenizer_config.json"))
    return described and len(shards) >= expected


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _number_type(device: str, quantized: bool | None) -> str:
    if device == "cpu":
        return precision.fastest_on_cpu(quantized)
    if quantized:
        raise ConfigurationError("int8 runs on the CPU only: pass device='cpu', or drop quantized.")
    return "bfloat16" if device.startswith("cuda") and torch.cuda.is_bf16_supported() else "float16"
