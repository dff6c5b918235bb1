"""The one way that checkpoints become models."""

import gc
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoTokenizer
from transformers.utils import logging

from toolkit.errors import ToolkitError
from toolkit.runtime import Runtime


@contextmanager
def loading(name: str | Path) -> Iterator[None]:
    """Keep the library's reports off the screen, and name the model if its files are unusable."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except torch.OutOfMemoryError:
        raise ToolkitError(f"The model {name} does not fit the GPU's memory. Try --device cpu.") from None
    except pickle.UnpicklingError:
        raise ToolkitError(f"The weights of {name} are damaged, or hold code, which is never run.") from None
    except (OSError, ValueError, RuntimeError, EOFError, SafetensorError) as error:
        raise ToolkitError(
            f"Cannot load the model {name}: {error}\nCheck that it is whole, and the right kind of model."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_model(
    auto_class: Any,
    name: str | Path,
    runtime: Runtime,
    dtype: torch.dtype,
    *,
    new_head: bool = False,
    **config: Any,
) -> Any:
    """A model on the runtime's device, ready to infer. Missing weights are an error unless `new_head`."""
    folder, device = runtime.checkpoint(name), runtime.torch_device
    with loading(name):
        # Straight to the device, a tensor at a time, so that main memory need not hold the model.
        model, report = auto_class.from_pretrained(
            folder,
            dtype=dtype,
            device_map=device,
            output_loading_info=True,
            trust_remote_code=False,
            **config,
        )
        if report["missing_keys"] and not new_head:
            raise ValueError(f"it has no weights for {', '.join(sorted(report['missing_keys'])[:3])}")
        return model.eval()


def load_tokenizer(name: str | Path, runtime: Runtime, **options: Any) -> Any:
    return read_tokenizer(runtime.checkpoint(name, weights=False), name, **options)


def read_tokenizer(folder: Path, name: str | Path, **options: Any) -> Any:
    with loading(name):
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **options)
        # Without its files, transformers makes up a tokenizer that reads every word as unknown.
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 4:
            raise ValueError("it has no tokenizer files")
        return tokenizer


def free_memory() -> None:
    """Hand back the memory of models and batches that are no longer referenced."""
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
