"""The one way that checkpoints become models."""

import gc
import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from tokenizers.models import BPE, Unigram
from transformers import AutoTokenizer
from transformers.utils import logging

from toolkit.base.errors import ToolkitError
from toolkit.models.memory import MEMORY_CURE, is_out_of_memory
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import local_folder, read_config


@contextmanager
def loading(name: str | Path) -> Iterator[None]:
    """Keep the library's reports off the screen, and name the model if its files are unusable."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except pickle.UnpicklingError:
        raise ToolkitError(f"The weights of {name} are damaged, or hold code, which is never run.") from None
    except ToolkitError:
        raise
    except Exception as error:  # a damaged file makes the libraries raise anything at all
        if is_out_of_memory(error):
            raise ToolkitError(f"The model {name} does not fit the memory. {MEMORY_CURE}") from None
        cure = "Check that it is whole, and the right kind of model."
        if not local_folder(str(name)):
            cure += f" After `hf cache rm model/{str(name).partition('@')[0]}`, it is fetched again."
        raise ToolkitError(
            f"Cannot load the model {name}: {str(error) or type(error).__name__}\n{cure}"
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
    _require_readable(folder, "generation_config.json")  # transformers passes over a damaged one
    with loading(name):
        model, report = auto_class.from_pretrained(
            folder,
            dtype=dtype,
            # A tensor at a time, so that main memory need not hold the model. That is done in threads,
            # where a device without its index would be the first GPU.
            device_map=torch.empty(0, device=device).device,
            use_kernels=False,  # or transformers fetches code from the Hub to replace some layers
            trust_remote_code=False,
            output_loading_info=True,
            **config,
        )
        if report["missing_keys"] and not new_head:
            raise ValueError(f"it has no weights for {', '.join(sorted(report['missing_keys'])[:3])}")
        return model.eval()


def load_tokenizer(name: str | Path, runtime: Runtime, **options: Any) -> Any:
    return read_tokenizer(runtime.checkpoint(name, weights=False), name, **options)


def read_tokenizer(folder: Path, name: str | Path, **options: Any) -> Any:
    _require_readable(folder, "config.json", "tokenizer_config.json", "special_tokens_map.json")
    with loading(name):
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **options)
        # Without its files, transformers makes up a tokenizer that reads every word as unknown.
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 4:
            raise ValueError("it has no tokenizer files")
        is_t5 = type(tokenizer).__name__ == "T5Tokenizer"
        if (folder / "tokenizer.json").exists():
            if is_t5:
                _split_as_saved(tokenizer.backend_tokenizer, folder / "tokenizer.json")
            return tokenizer
        # Two things go wrong when transformers 5 builds a tokenizer from a SentencePiece model alone.
        if "Nllb" in type(tokenizer).__name__ and tokenizer.mask_token_id == tokenizer.vocab_size:
            from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

            # <mask> has taken the first language's id, which moves each language to its neighbour's.
            options |= {"mask_token": None, "extra_special_tokens": FAIRSEQ_LANGUAGE_CODES}
            return AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **options)
        if is_t5:
            _follow_sentencepiece(tokenizer.backend_tokenizer, folder / "spiece.model")
        return tokenizer


def _split_as_saved(backend: Any, file: Path) -> None:
    """Treat white space as `tokenizer.json` says, as transformers 4 did when mT0 was tuned and scored.

    transformers 5 puts steps of its own in their place, which drop the token of trailing white space.
    """
    saved = read_config(file)
    # Without the vocabulary, which would take a second to build again.
    steps = {step: saved.get(step) for step in ("normalizer", "pre_tokenizer")}
    pipeline = Tokenizer.from_str(json.dumps(json.loads(Tokenizer(BPE()).to_str()) | steps))
    backend.normalizer, backend.pre_tokenizer = pipeline.normalizer, pipeline.pre_tokenizer


def _follow_sentencepiece(backend: Any, file: Path) -> None:
    """T5's tokenizer takes every model for a unigram one, with `<unk>` in third place."""
    from transformers.convert_slow_tokenizer import SentencePieceExtractor

    extractor = SentencePieceExtractor(str(file))
    spec = extractor.proto.trainer_spec
    if spec.model_type == spec.BPE:
        vocabulary, merges = backend.get_vocab(with_added_tokens=False), extractor.extract(BPE)["merges"]
        backend.model = BPE(vocabulary, merges, unk_token=spec.unk_piece, fuse_unk=True)
    elif spec.unk_id != 2:
        backend.model = Unigram(list(map(tuple, json.loads(backend.to_str())["model"]["vocab"])), spec.unk_id)


def _require_readable(folder: Path, *files: str) -> None:
    for file in files:
        if (folder / file).exists():
            read_config(folder / file)


def free_memory() -> None:
    """Hand back the memory of models and batches that are no longer referenced."""
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
