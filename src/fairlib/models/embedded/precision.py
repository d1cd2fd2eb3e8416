"""Number types on the CPU: an int8 linear layer, and a measurement of which type is fastest."""

from __future__ import annotations

import contextlib
import functools
import math
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from fairlib.core.errors import ConfigurationError

_LARGEST_BLOCK = 128


@functools.cache
def _hadamard(size: int) -> Any:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / math.sqrt(size)


class Int8Linear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer on int8 weights and inputs.

    Language models have a few huge activations, which would leave the rest no bits. So inputs and
    weights are both rotated, which keeps their product and spreads the outliers, and each token
    gets a scale of its own.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__()
        weight = layer.weight.detach().to(torch.float32, copy=True)
        self._rotation = _hadamard(math.gcd(weight.shape[1], _LARGEST_BLOCK))
        self._balance = weight.square().sum(0).sqrt_().clamp_min_(1e-8)
        weight = self._rotated(weight.div_(self._balance))
        scales = weight.abs().amax(1).clamp_min_(1e-12) / 127
        whole = weight.div_(scales[:, None]).round_().to(torch.int8)
        zeros = torch.zeros(len(scales), dtype=torch.long)
        self._packed = torch.ops.quantized.linear_prepack(
            torch._make_per_channel_quantized_tensor(whole, scales.double(), zeros, 0), None
        )
        self._bias = None if layer.bias is None else layer.bias.detach().float()

    def _rotated(self, values: Any) -> Any:
        return (values.reshape(-1, len(self._rotation)) @ self._rotation).view(values.shape)

    def forward(self, inputs: Any) -> Any:
        inputs = self._rotated(inputs * self._balance)
        scale = inputs.abs().amax(-1, keepdim=True).clamp_min_(1e-12)
        # Seven bits for inputs: with eight, sums overflow on processors without VNNI.
        outputs = torch.ops.quantized.linear_dynamic(inputs.div_(scale), self._packed, True)
        return outputs.mul_(scale) if self._bias is None else outputs.mul_(scale).add_(self._bias)


def quantize(model: Any) -> None:
    """Swap each linear layer for its int8 form. The rest computes in float32."""
    places = [
        (parent, name)
        for parent in model.modules()
        for name, child in parent.named_children()
        if type(child) is torch.nn.Linear
    ]

    def swap(place: tuple[Any, str]) -> None:
        torch.set_num_threads(1)  # packing is serial, so layers are packed side by side instead
        setattr(*place, Int8Linear(getattr(*place)))

    with _threads_restored() as threads, ThreadPoolExecutor(min(threads, 8)) as pool:
        list(pool.map(swap, places))
    model.float()


@contextlib.contextmanager
def _threads_restored() -> Iterator[int]:
    threads = torch.get_num_threads()
    try:
        with warnings.catch_warnings(action="ignore"):  # of the int8 kernels' deprecation
            yield threads
    finally:
        torch.set_num_threads(threads)


def fastest_on_cpu(quantized: bool | None) -> str:
    """The type that runs a short prompt and a few tokens soonest. Processors differ tenfold."""
    names = {None: ("int8", "bfloat16", "float32"), True: ("int8",), False: ("bfloat16", "float32")}
    seconds = {}
    for name in names[quantized]:
        with contextlib.suppress(RuntimeError, AttributeError), _threads_restored():
            seconds[name] = _time(name)
    if not seconds:
        raise ConfigurationError(
            "This torch has no int8 kernels for this processor: drop quantized."
        )
    return min(seconds, key=seconds.__getitem__)


def _time(number_type: str) -> float:
    """One thread's own time: by the clock, other work on the machine would decide the choice."""
    torch.set_num_threads(1)
    generator = torch.Generator().manual_seed(0)
    layer = torch.nn.utils.skip_init(torch.nn.Linear, 2048, 2048, bias=False).requires_grad_(False)
    layer.weight.normal_(generator=generator)
    inputs = torch.randn(1, 32, 2048, generator=generator)
    expected = layer(inputs)
    if number_type == "int8":
        layer = Int8Linear(layer)
    else:
        layer, inputs = (part.to(getattr(torch, number_type)) for part in (layer, inputs))
    if (layer(inputs).float() - expected).norm() > 0.1 * expected.norm():
        raise RuntimeError("the kernel computes wrongly")
    timings = []
    for _ in range(3):
        began = time.thread_time()
        for tokens in (32, 1, 1, 1, 1, 1, 1, 1, 1):
            layer(inputs[:, :tokens])
        timings.append(time.thread_time() - began)
    return min(timings)
