"""Batches of similar length, halved when memory runs out."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from toolkit.base.errors import ToolkitError
from toolkit.models.loading import free_memory
from toolkit.models.memory import MEMORY_CURE, is_out_of_memory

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
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback keeps the failed batch's tensors alive.
        if len(batch) == 1:
            raise ToolkitError(f"One text alone exhausts the memory. {MEMORY_CURE}")
        budget = len(batch) // 2 * longest
        free_memory()
    return [outputs[index] for index in range(len(items))]


def to_device(values: Any, device: torch.device) -> torch.Tensor:
    """Numbers from the host, without waiting for the work that a GPU has queued."""
    tensor = torch.from_numpy(np.asarray(values))
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type != "mps")
