"""How much memory a device has to spare, and telling when it has run out."""

import torch

MEMORY_CURE = (
    "Close other programs, halve the model's size with --precision bf16, or choose a smaller model. "
    "On a GPU, --device cpu uses the main memory instead."
)

# Only CUDA has an exception of its own. Everywhere else, the message is all there is to go by.
_OUT_OF_MEMORY = (
    "out of memory",  # MPS, and CUDA outside PyTorch's allocator
    "invalid buffer size",  # MPS, for a single tensor that is too large
    "can't allocate memory",  # the CPU on Linux and macOS
    "cannot allocate memory",  # mapping a file into memory there
    "not enough memory",  # the CPU on Windows
    "os error 1455",  # mapping a file on Windows, whose own words depend on its language
    "winerror 1455",
    "bad_alloc",
    "bad allocation",
    "cublas_status_alloc_failed",
)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the error, or one that caused it, comes from exhausted memory on any device."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    message = str(error).lower()
    if any(words in message for words in _OUT_OF_MEMORY):
        return True
    return error.__cause__ is not None and is_out_of_memory(error.__cause__)


def spare_memory(device: torch.device) -> int:
    """The bytes of a CUDA device that neither our tensors nor other programs hold."""
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached
