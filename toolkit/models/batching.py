"""Batches of similar length, halved when memory runs out."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from toolkit.base.errors import ToolkitError
from toolkit.models.loading import free_memory

Item = TypeVar("Item")
Output = TypeVar("Output")


def map_batches(
    compute: Callable[[list[Item]], Sequence[Output]],
    items: Sequence[Item],
    lengths: Sequence[int],
    budget: int,
) -> list[Output]:
    """Apply `compute` to batches of at most `budget` padded tokens, and restore the items' order.

    The longest go first, so that a lack of memory shows at once.
    """
    order = sorted(range(len(items)), key=lambda index: -lengths[index])
    outputs: dict[int, Output] = {}
    while len(outputs) < len(order):
        start = len(outputs)
        longest = max(1, lengths[order[start]])
        batch = order[start : start + max(1, budget // longest)]
        try:
            outputs.update(zip(batch, compute([items[index] for index in batch]), strict=True))
            continue
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback keeps the failed batch's tensors alive.
        if len(batch) == 1:
            raise ToolkitError("One text alone exhausts the device's memory. Free some, or try --device cpu.")
        budget = len(batch) // 2 * longest
        free_memory()
    return [outputs[index] for index in range(len(items))]


def to_device(values: Any, device: torch.device) -> torch.Tensor:
    """Numbers from the host, without waiting for the work that a GPU has queued."""
    tensor = torch.from_numpy(np.asarray(values))
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type != "mps")


def spare_memory(device: torch.device) -> int:
    """The bytes of a CUDA device that neither our tensors nor other programs hold."""
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def _is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an exception of its own. MPS and the CPU allocator say it in words.
    wording = ("out of memory", "can't allocate memory")
    return isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in wording)
