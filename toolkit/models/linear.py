"""The fastest kernel that a CPU has for a model's linear layers."""

import os
import platform
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from toolkit.models.int8 import quantise
from toolkit.runtime import X86, Runtime


def speed_up(
    module: nn.Module,
    runtime: Runtime,
    exercise: Callable[[Sequence[str]], object],
    *,
    few_rows: bool = False,
) -> None:
    """Ready the layers of `module` for inference. `exercise` runs it on some texts, which int8 needs.

    With the `few_rows` of a decoding step, fp32 weights in oneDNN's layout are up to 3x as fast.
    That layout is a second copy, so large models go without it.
    """
    # oneDNN keeps a kernel for each of the last 1,024 shapes, about 1 GB, though batches seldom repeat one.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
    if runtime.precision == "int8":
        return quantise(module, exercise)
    on_x86 = runtime.torch_device.type == "cpu" and platform.machine() in X86
    if not (on_x86 and runtime.dtype() == torch.float32 and torch.backends.mkldnn.is_available()):
        return
    layers: list[Any] = [layer for layer in module.modules() if type(layer) is nn.Linear]
    pack = few_rows and sum(layer.weight.nbytes for layer in layers) < 3 * 2**30
    # MKL, PyTorch's default, leaves AVX-512 unused on AMD's CPUs. With AVX2 it is the faster on many rows.
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    for layer in layers:
        weight = layer.weight.detach()
        if pack:
            weight = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
        if wide or (pack and layer.out_features >= 16384):
            layer.forward = partial(_onednn, weight, layer.bias)
        elif pack:
            layer.forward = partial(_by_rows, layer.weight, weight, layer.bias)


def _onednn(weight: Tensor, bias: Tensor | None, states: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(states, weight, bias, "none", [], "")


def _by_rows(weight: Tensor, packed: Tensor, bias: Tensor | None, states: Tensor) -> Tensor:
    if states.numel() >= 128 * weight.shape[1]:
        return nn.functional.linear(states, weight, bias)
    return _onednn(packed, bias, states)
