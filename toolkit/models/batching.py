"""Batches of similar length, halved when memory runs out."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from toolkit.errors import ToolkitError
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


def _is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA has an exception of its own. MPS and the CPU allocator say it in words.
    wording = ("out of memory", "can't allocate memory")
    return isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in wording)
