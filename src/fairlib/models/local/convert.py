"""Turns a folder of safetensors into one GGUF file, a few rows at a time and without torch."""

from __future__ import annotations

import functools
import json
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from fairlib.core.errors import ConfigurationError
from fairlib.models.local.header import damaged
from fairlib.models.local.machine import room_for, usable_cores
from fairlib.models.local.progress import Progress
from fairlib.models.local.quantize import quantized, stored_bytes, type_for


@dataclass(frozen=True)
class Family:
    """Models whose conversion has been compared with the original."""

    title: str
    architecture: str
    # llama.cpp's name for the way that text is split before it is looked up.
    splitter: str
    # What config.json must say.
    config: dict[str, Any]


_PLAIN = {"rope_scaling": None, "hidden_act": "silu"}
FAMILIES = [
    Family("SmolLM2", "llama", "smollm", {"model_type": "llama", "vocab_size": 49152, **_PLAIN}),
    Family(
        "SmolLM3",
        "smollm3",
        "llama-bpe",
        {"model_type": "smollm3", "vocab_size": 128256, "no_rope_layer_interval": 4, **_PLAIN},
    ),
]
_STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class _Tensor:
    file: Path
    start: int
    stored: str
    shape: tuple[int, ...]
    name: str
    kind: Any
    # For queries and keys, whose rows llama.cpp wants in another order within each head.
    head_rows: int


def family_of(folder: Path, name: str) -> Family:
    """Needs config.json alone, so a foreign model is refused before its weights are fetched."""
    config = _json(folder / "config.json")
    for family in FAMILIES:
        if all(config.get(key) == value for key, value in family.config.items()):
            return family
    raise ConfigurationError(
        f"{name} has no GGUF file, and only {' and '.join(f.title for f in FAMILIES)} models are "
        f"converted here (its type is {config.get('model_type')!r}). Name a GGUF repository of "
        f"it, or run it on transformers as hf:{name}."
    )


def convert(folder: Path, target: Path, mix: str, name: str) -> None:
    """`target` appears only once it is whole."""
    family, config = family_of(folder, name), _json(folder / "config.json")
    partial = target.with_name(f"{target.name}.part")
    writer = gguf.GGUFWriter(partial, family.architecture)
    try:
        tensors = list(_tensors(folder, config, family, mix))
        _describe_model(writer, config, name, mix)
        _describe_vocabulary(writer, folder, config, family)
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise damaged(folder, f"{type(error).__name__}: {error}") from None
    sizes = [stored_bytes(tensor.kind, math.prod(tensor.shape)) for tensor in tensors]
    for tensor, size in zip(tensors, sizes, strict=True):
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype("f4"), size, tensor.kind)
    progress = Progress(f"Converting {name} to {mix}", sum(sizes))
    try:
        with room_for(sum(sizes), target.parent, f"converting {name}"):
            try:
                writer.write_header_to_file()
                writer.write_kv_data_to_file()
                writer.write_ti_data_to_file()
            finally:
                writer.close()
            with partial.open("ab") as out, ThreadPoolExecutor(usable_cores()) as pool:
                for done, tensor in enumerate(tensors, 1):
                    out.write(bytes(-out.tell() % writer.data_alignment))
                    out.writelines(pool.map(functools.partial(_piece, tensor), _row_ranges(tensor)))
                    progress.show(sum(sizes[:done]))
                out.write(bytes(-out.tell() % writer.data_alignment))
                out.flush()
                os.fsync(out.fileno())
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _json(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())}
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError):
        raise damaged(path, "it is not a JSON object") from None


def _tensors(folder: Path, config: dict[str, Any], family: Family, mix: str) -> Iterator[_Tensor]:
    layers = config["num_hidden_layers"]
    architectures = {name: key for key, name in gguf.MODEL_ARCH_NAMES.items()}
    names = gguf.get_tensor_name_map(architectures[family.architecture], layers)
    output = "token_embd.weight" if config.get("tie_word_embeddings") else "output.weight"
    for path in sorted(folder.glob("model*.safetensors")):
        with path.open("rb") as file:
            start = 8 + int.from_bytes(file.read(8), "little")
            if start > min(path.stat().st_size, 2**27):
                raise damaged(path, "its header cannot be read")
            listed = json.loads(file.read(start - 8))
        listed.pop("__metadata__", None)
        for key, entry in listed.items():
            (first, last), shape = entry["data_offsets"], tuple(entry["shape"])
            if start + last > path.stat().st_size:
                raise damaged(path, f"it ends before {key}")
            name = names.get_name(key, try_suffixes=(".weight",))
            if name is None or entry["dtype"] not in _STORED:
                raise ConfigurationError(f"Cannot convert {key} ({entry['dtype']}) of {path}.")
            kind = type_for(mix, name, shape, layers, name == output)
            head_rows = _head_size(config) if name.split(".")[-2] in ("attn_q", "attn_k") else 0
            yield _Tensor(path, start + first, entry["dtype"], shape, name, kind, head_rows)


def _head_size(config: dict[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _row_ranges(tensor: _Tensor) -> list[range]:
    rows, unit = math.prod(tensor.shape[:-1]), tensor.head_rows or 1
    step = max(1, _VALUES_AT_ONCE // tensor.shape[-1] // unit) * unit
    return [range(first, min(first + step, rows)) for first in range(0, rows, step)]


def _piece(tensor: _Tensor, rows: range) -> bytes:
    stored, width = np.dtype(_STORED[tensor.stored]), tensor.shape[-1]
    offset = tensor.start + rows.start * width * stored.itemsize
    values = np.fromfile(tensor.file, stored, len(rows) * width, offset=offset)
    if tensor.stored == "BF16":  # the upper half of a float32
        values = (values.astype(np.uint32) << 16).view(np.float32)
    if tensor.head_rows:
        values = values.reshape(-1, 2, tensor.head_rows // 2, width).swapaxes(1, 2)
    return quantized(values.reshape(len(rows), width), tensor.kind)


def _describe_model(writer: Any, config: dict[str, Any], name: str, mix: str) -> None:
    writer.add_name(Path(name).name)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{mix}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base((config.get("rope_parameters") or config)["rope_theta"])
    writer.add_rope_dimension_count(_head_size(config))


def _describe_vocabulary(writer: Any, folder: Path, config: dict[str, Any], family: Family) -> None:
    tokenizer, settings = _json(folder / "tokenizer.json"), _json(folder / "tokenizer_config.json")
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        texts[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    tokens = [texts[number] for number in range(config["vocab_size"])]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.splitter)
    writer.add_token_list(tokens)
    writer.add_token_types([int(kinds[number]) for number in range(len(tokens))])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(False)
    writer.add_eos_token_id(tokens.index(settings["eos_token"]))
    if config.get("bos_token_id") is not None:
        writer.add_bos_token_id(config["bos_token_id"])
    apart = folder / "chat_template.jinja"
    if template := apart.read_text("utf-8") if apart.exists() else settings.get("chat_template"):
        writer.add_chat_template(template)
