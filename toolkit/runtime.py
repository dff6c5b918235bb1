"""Where models run, in what precision, and which ones were used."""

import platform
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.base.errors import ToolkitError, unknown
from toolkit.sources.checkpoints import resolve

if TYPE_CHECKING:
    import torch

PRECISIONS = ("auto", "fp32", "bf16", "int8")
X86 = ("x86_64", "AMD64")


@dataclass
class Runtime:
    device: str = "auto"
    precision: str = "auto"
    seed: int = 0
    # Name to revision, for the manifest and for deciding whether a run may resume.
    models: dict[str, str] = field(default_factory=dict)
    tokenizers: dict[str, str] = field(default_factory=dict)
    # Whoever loads a generator sets these, for the manifest.
    has_generator: bool = field(default=False, init=False)
    emulates_bf16: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise unknown("precision", self.precision, PRECISIONS)

    def checkpoint(self, name: str | Path, *, weights: bool = True) -> Path:
        """The folder of a model, which is recorded as used. Load every model through this."""
        found = resolve(name, weights=weights)
        (self.models if weights else self.tokenizers)[found.name] = found.revision
        return found.path

    @cached_property
    def torch_device(self) -> "torch.device":
        import torch

        device = self._find_device()
        if device.type == "cuda":
            # From the H100 on, PyTorch prefers cuDNN's attention, which builds a plan for each new shape.
            # Nearly every batch and decoding step here has a new one.
            torch.backends.cuda.enable_cudnn_sdp(False)
        if self.precision == "int8" and platform.machine() not in X86:
            raise ToolkitError(f"int8 needs an x86 CPU, and this is {platform.machine()}. Use fp32 or bf16.")
        if self.precision == "int8" and device.type != "cpu":
            raise ToolkitError(
                f"int8 runs on the CPU, not on {device}. Use --precision bf16, or --device cpu."
            )
        return device

    def _find_device(self) -> "torch.device":
        import torch

        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        if self.device == "auto":
            return torch.device(next(kind for kind, present in available.items() if present))
        kind, _, index = self.device.partition(":")
        if kind not in available or (index and not index.isdecimal()):
            raise unknown("device", self.device, ["auto", *available])
        if not available[kind] or (kind == "cuda" and int(index or 0) >= torch.cuda.device_count()):
            raise ToolkitError(f"PyTorch finds no device {self.device} here. Use --device auto or cpu.")
        return torch.device(self.device)

    def dtype(self, *, generating: bool = False) -> "torch.dtype":
        """`auto` is fp32, except for generators on a GPU that has bf16. Never fp16: T5 overflows in it.

        int8 is fp32 outside the linear layers.
        """
        import torch

        precision = self.precision_chosen() if generating else self.precision
        return torch.bfloat16 if precision == "bf16" else torch.float32

    def _has_fast_bf16(self) -> bool:
        import torch

        return self.torch_device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def precision_chosen(self) -> str:
        """What `precision` means for a generator on the device in use."""
        if self.precision != "auto":
            return self.precision
        return "bf16" if self.device != "cpu" and self._has_fast_bf16() else "fp32"

    def precision_used(self) -> str | None:
        """None while no model has depended on it, as an encoder does not under `auto`."""
        if self.has_generator or (self.models and self.precision != "auto"):
            return self.precision_chosen()
        return None

    def device_used(self) -> str:
        """The device that models ran on, without importing torch for a system that has none."""
        device = str(vars(self).get("torch_device", "cpu"))
        return f"{device} (emulated bf16)" if self.emulates_bf16 else device
