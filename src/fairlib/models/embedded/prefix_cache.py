"""Keeps the keys and values of recent prompts, so that a shared prefix is computed once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from transformers.cache_utils import Cache, DynamicLayer

_GROWTH = 128
# Losing a shorter tail than this costs less than copying the prefix to keep it.
_TAIL_WORTH_KEEPING = 48


class _Layer(DynamicLayer):  # type: ignore[misc]
    """Writes into spare room. The stock layer copies all that it holds for every token."""

    _buffers: Sequence[Any] = ()
    keys: Any
    values: Any

    def update(self, keys: Any, values: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        if not self._buffers or end > self._buffers[0].shape[-2]:
            size = end + _GROWTH
            self._buffers = [s.new_empty(*s.shape[:-2], size, s.shape[-1]) for s in (keys, values)]
            if start:
                for buffer, held in zip(self._buffers, (self.keys, self.values), strict=True):
                    buffer[..., :start, :] = held
        for buffer, states in zip(self._buffers, (keys, values), strict=True):
            buffer[..., start:end, :] = states
        self.keys, self.values = (buffer[..., :end, :] for buffer in self._buffers)
        return self.keys, self.values


class Prefix:
    """Some tokens, and the cache that they produced."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.cache = Cache(layer_class_to_replicate=_Layer)

    def shared_with(self, tokens: Sequence[int]) -> int:
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next((i for i, (a, b) in pairs if a != b), min(len(self.tokens), len(tokens)))

    def cut_to(self, length: int) -> None:
        if length < len(self.tokens):
            self.cache.crop(length - len(self.tokens))
            del self.tokens[length:]

    def copy_of(self, length: int) -> Prefix:
        copy = Prefix()
        copy.tokens = self.tokens[:length]
        for index, layer in enumerate(self.cache.layers if length else ()):
            copy.cache.update(layer.keys[..., :length, :], layer.values[..., :length, :], index)
        return copy

    @property
    def size_in_bytes(self) -> int:
        return sum(buffer.nbytes for layer in self.cache.layers for buffer in layer._buffers)


class PrefixCache:
    """The least recently used prefixes go first. The one in use does not count to the limit."""

    def __init__(self, limit_in_bytes: int) -> None:
        self._limit = limit_in_bytes
        self._prefixes: list[Prefix] = []

    def take(self, tokens: Sequence[int]) -> Prefix:
        """The longest known start of `tokens`, for the caller to extend and then `keep`."""
        best = max(reversed(self._prefixes), key=lambda p: p.shared_with(tokens), default=None)
        if best is None:
            return Prefix()
        shared = best.shared_with(tokens)
        if len(best.tokens) - shared >= _TAIL_WORTH_KEEPING or shared < len(best.tokens) / 2:
            return best.copy_of(shared)
        self._prefixes.remove(best)
        best.cut_to(shared)
        return best

    def keep(self, prefix: Prefix) -> None:
        self._prefixes.append(prefix)
        while self.size_in_bytes > self._limit:
            del self._prefixes[0]

    @property
    def size_in_bytes(self) -> int:
        return sum(prefix.size_in_bytes for prefix in self._prefixes)
