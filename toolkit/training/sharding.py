"""Whether each GPU can hold a whole copy of a model in training."""

from typing import Any

import torch

from toolkit.base.console import note
from toolkit.training.settings import Training

# For each trained weight: itself, its gradient and AdamW's two moments in fp32, and autocast's copy in bf16.
_BYTES_TRAINED = 4 * 4 + 2
_BYTES_EXCHANGED = 4  # several workers keep a second copy of the gradients, to add them up
_USABLE = 0.85  # of a GPU's memory; the rest is for activations, CUDA itself and fragmentation


def copy_bytes(model: Any, workers: int) -> int:
    """The memory that one worker needs to train a whole copy of the model, apart from activations."""
    trained = _BYTES_TRAINED + (_BYTES_EXCHANGED if workers > 1 else 0)
    return sum(
        weight.numel() * (trained if weight.requires_grad else weight.element_size())
        for weight in model.parameters()
    )


def should_shard(model: Any, settings: Training, workers: int, device: torch.device) -> bool:
    if workers == 1 or settings.lora_rank:
        return False
    if settings.fsdp is not None or device.type != "cuda":
        return bool(settings.fsdp)
    # All workers must decide alike, so each goes by the smallest GPU.
    gpus = range(torch.cuda.device_count())
    memory = min(torch.cuda.get_device_properties(index).total_memory for index in gpus)
    needed = copy_bytes(model, workers)
    if needed <= _USABLE * memory:
        return False
    note(f"A copy on each GPU would take {needed / 1e9:.0f} GB, so the model is sharded over them.")
    return True
