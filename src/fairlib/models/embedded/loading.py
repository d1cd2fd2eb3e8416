"""Fetches a model, and loads it on the best device in the fastest number type."""

from __future__ import annotations

import sys

import fairlib.models.hub  # noqa: F401 - turns telemetry off before the libraries load

# isort: split
import torch
import transformers

from fairlib.core.errors import ConfigurationError
from fairlib.models.embedded import precision
from fairlib.models.embedded.engine import Engine
from fairlib.models.embedded.weights import Weights
from fairlib.models.hub import model_folder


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
