"""Chooses the next token from its logits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch


class Sampler:
    """Greedy, unless the options give a temperature above 0."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._temperature = options.get("temperature", 0) if options.get("do_sample", True) else 0
        self._random = torch.Generator()
        if "seed" in options:
            self._random.manual_seed(options["seed"])
        else:
            self._random.seed()

    def choose(self, logits: Any, written: Sequence[int], allowed: Any = None) -> int:
        logits = self._penalized(logits, written)
        if allowed is not None:
            logits = logits.masked_fill(~allowed, -torch.inf)
        if self._temperature <= 0:
            return int(logits.argmax())
        ranked, tokens = logits.topk(min(self._options.get("top_k") or len(logits), len(logits)))
        chances = (ranked / self._temperature).softmax(-1)
        beyond_top_p = chances.cumsum(-1) - chances > self._options.get("top_p", 1)
        pick = torch.multinomial(chances.masked_fill(beyond_top_p, 0), 1, generator=self._random)
        return int(tokens[pick])

    def _penalized(self, logits: Any, written: Sequence[int]) -> Any:
        presence = self._options.get("presence_penalty", 0)
        frequency = self._options.get("frequency_penalty", 0)
        repetition = self._options.get("repetition_penalty", 1)
        if not written or (presence, frequency, repetition) == (0, 0, 1):
            return logits
        counts = torch.bincount(torch.tensor(written), minlength=len(logits))
        scaled = torch.where(logits > 0, logits / repetition, logits * repetition)
        return torch.where(counts > 0, scaled - presence - frequency * counts, logits)
