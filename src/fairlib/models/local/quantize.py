"""Which number type each tensor gets, and llama.cpp's own routines that produce it."""

from __future__ import annotations

import ctypes
import functools
import re
from typing import Any

import gguf
import numpy as np

_Type = gguf.GGMLQuantizationType
# The type of most tensors, and that of the ones whose errors matter most.
MIXES = {
    "Q4_K_M": (_Type.Q4_K, _Type.Q6_K),
    "Q5_K_M": (_Type.Q5_K, _Type.Q6_K),
    "Q6_K": (_Type.Q6_K, _Type.Q6_K),
    "Q4_0": (_Type.Q4_0, _Type.Q8_0),
    "Q8_0": (_Type.Q8_0, _Type.Q8_0),
    "F16": (_Type.F16, _Type.F16),
}
# For rows that are no multiple of 256 long, and builds that hide their routines.
_SMALL_BLOCKS = {_Type.Q4_K: _Type.Q5_0, _Type.Q5_K: _Type.Q5_1, _Type.Q6_K: _Type.Q8_0}


def type_for(mix: str, name: str, shape: tuple[int, ...], layers: int, is_output: bool) -> Any:
    if len(shape) == 1:
        return _Type.F32
    is_sensitive = is_output
    if found := re.match(r"blk\.(\d+)\.(attn_v|ffn_down)\.", name):
        # As llama.cpp's medium mixes: the outer eighths of the layers, and every third between.
        layer, edge = int(found[1]), layers // 8
        is_sensitive = layer < edge or layer >= 7 * layers // 8 or (layer - edge) % 3 == 2
    kind = MIXES[mix][is_sensitive]
    if shape[-1] % 256 or _routine() is None:
        kind = _SMALL_BLOCKS.get(kind, kind)
    return _Type.F16 if shape[-1] % 32 else kind


def stored_bytes(kind: Any, count: int) -> int:
    block, size = gguf.GGML_QUANT_SIZES[kind]
    return int(count // block * size)


def quantized(rows: Any, kind: Any) -> bytes:
    rows = np.ascontiguousarray(rows, np.float32)
    if (routine := _routine()) is None:
        return bytes(gguf.quants.quantize(rows, kind).tobytes())
    out = ctypes.create_string_buffer(stored_bytes(kind, rows.size))
    routine(kind, rows.ctypes.data, out, 0, *rows.shape, None)
    return out.raw


@functools.cache
def _routine() -> Any:
    from xllamacpp import xllamacpp as library

    routine = getattr(ctypes.CDLL(library.__file__), "ggml_quantize_chunk", None)
    if routine is not None:
        address, count = ctypes.c_void_p, ctypes.c_int64
        routine.argtypes = [ctypes.c_int, address, address, count, count, count, address]
        routine.restype = ctypes.c_size_t
    return routine
