"""Linear layers in 8-bit integers, on x86 CPUs. A token's result never depends on the other tokens.

A few channels of a transformer are many times larger than the rest, and would take all of the 8 bits.
So each channel is centred and scaled, and each block of channels is mixed by a Hadamard matrix. The
weights and the bias undo all three.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

# Each model reads these texts to find its channels' usual sizes. Changing them changes every int8 score.
_CALIBRATION = (
    "Nobody asked for your stupid opinion, so shut up!!",
    "the bus was 20 minutes late again :( see you at the station",
    "Das ist doch völliger Unsinn, was du da schreibst.",
    "Qué tontería, no pienso volver a ese restaurante.",
    "Merci, c'était une très bonne soirée 😊",
    "Ты опять ничего не понял, дурак, читай внимательно.",
    "Завтра буде дощ, візьми парасольку.",
    "لا أوافق على هذا الكلام أبدا",
    "אני לא מבין מה אתה רוצה ממני?",
    "यह फिल्म बिल्कुल बेकार थी।",
    "ዛሬ አየሩ በጣም ጥሩ ነው።",
    "你说的这些话一点道理都没有。",
    "うるさいな、もう帰ってくれ。",
)
# Activations have 7 bits. Without VNNI, x86 adds two products in 16 bits, and more would saturate.
_ZERO = 64


@torch.inference_mode()
def quantise(module: nn.Module, exercise: Callable[[Sequence[str]], object]) -> None:
    """Switch to int8 the linear layers of `module` that `exercise` uses when it is given texts."""
    moments: dict[Any, Tensor] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        rows = inputs[0].flatten(0, -2).double()
        # For each channel: the count of its values, their sum, and the sum of their squares.
        moments[layer] = moments.get(layer, 0) + torch.stack([(rows**power).sum(0) for power in range(3)])

    hooks = [
        layer.register_forward_pre_hook(record) for layer in module.modules() if type(layer) is nn.Linear
    ]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # or the last digits of these figures, and so every score, would depend on it
    try:
        exercise(_CALIBRATION)
        for layer, (count, total, squares) in moments.items():
            mean = total / count
            spread = (squares / count - mean**2).clamp(min=0).sqrt()
            layer.forward = Int8Linear(layer, mean.float(), spread.float())
    finally:
        torch.set_num_threads(threads)
        for hook in hooks:
            hook.remove()


class Int8Linear:
    def __init__(self, layer: nn.Linear, mean: Tensor, spread: Tensor) -> None:
        weight = layer.weight
        self.hadamard = torch.ones(1, 1)
        while len(self.hadamard) < math.gcd(layer.in_features, 64):
            self.hadamard = torch.kron(self.hadamard, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
        # A channel's excess size is shared evenly between its activations and its weights.
        spread, column = _floored(spread), _floored(weight.square().mean(0).sqrt())
        gain = (column / spread).sqrt()
        self.mean, self.gain = mean, gain * (256 / (gain * spread).mean())
        self.bias = weight @ mean + (0 if layer.bias is None else layer.bias)
        mixed = self._mix(weight / (self.gain * len(self.hadamard)))
        self.scales = _largest(mixed)[:, 0] / 127
        integers = mixed.div_(self.scales[:, None]).round_().to(torch.int8)
        self.weight = torch.ops.onednn.qlinear_prepack(integers, None)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, states: Tensor) -> Tensor:
        # Whole numbers add up exactly, in whatever order the batch's size makes the product add them.
        mixed = self._mix((states - self.mean).mul_(self.gain).round_())
        scale = _largest(mixed).div_(_ZERO - 1)
        # Converting to int8 is several times as fast as to uint8.
        integers = mixed.div_(scale).add_(_ZERO + 0.5).to(torch.int8).view(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise.default(
            integers, 1.0, _ZERO, self.weight, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )  # fmt: skip
        return products.mul_(scale).add_(self.bias)

    def _mix(self, rows: Tensor) -> Tensor:
        blocks = rows.reshape(-1, len(self.hadamard))
        mixed = torch.ops.mkldnn._linear_pointwise.default(blocks, self.hadamard, None, "none", [], "")
        return mixed.view(rows.shape)


def _floored(sizes: Tensor) -> Tensor:
    """Raise small sizes to the mean, since a channel that was small on a few texts may be larger on others."""
    return sizes.clamp(min=sizes.mean().clamp(min=1e-6))


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp_(min=1e-30)
