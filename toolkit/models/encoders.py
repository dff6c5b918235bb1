"""The toxicity classifier and the sentence embedder, for the scorer and for systems."""

import json
import math
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import linear, normalize
from transformers import AutoModel, AutoModelForSequenceClassification

from toolkit.base.errors import ToolkitError
from toolkit.models import packed
from toolkit.models.batching import map_batches
from toolkit.models.linear import speed_up
from toolkit.models.loading import load_model, loading, read_tokenizer
from toolkit.models.truncation import readable_start
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import read_config

Tokens = tuple[int, ...]


class ToxicityClassifier:
    """A sequence classifier whose label 0 is neutral, or whose single logit is toxicity."""

    def __init__(self, name: str | Path, runtime: Runtime, tokenizer: str | Path | None = None) -> None:
        tokenizer = tokenizer or name
        self.tokenizer = _tokenizer_as_saved(runtime.checkpoint(tokenizer, weights=False), tokenizer, 512)
        self.model = load_model(AutoModelForSequenceClassification, name, runtime, runtime.dtype())
        self.runtime = runtime
        # In bf16, the logits of different texts would often tie, and a tie wins STA. So the head is fp32.
        head = set(self.model.modules()) - {self.model, *self.model.base_model.modules()}
        for layer in head:
            layer.float()
            layer.register_forward_pre_hook(lambda _, inputs: tuple(map(_in_fp32, inputs)))
        speed_up(self.model.base_model, runtime, self.neutrality)

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        return _tokenize(self.tokenizer, texts)

    def neutrality(self, texts: Sequence[str]) -> np.ndarray:
        """The probability that each text is neutral."""
        if not texts:
            return np.empty(0, np.float32)
        return _encode(self._forward, self.tokenize(texts), self.model, self.runtime)

    def _forward(self, batch: packed.PackedBatch) -> Tensor:
        if packed.supports(self.model):
            encoder = self.model.base_model
            first = packed.first_token_states(encoder, batch)
            logits = self.model.classifier(encoder.pooler(first) if encoder.pooler else first)
        else:
            logits = self.model(input_ids=batch.ids, attention_mask=batch.mask.long()).logits.float()
        return (-logits[:, 0]).sigmoid() if logits.shape[1] == 1 else logits.softmax(-1)[:, 0]


class Embedder:
    """A sentence-transformers model. One built like LaBSE runs here, which loads and computes faster."""

    def __init__(self, name: str | Path, runtime: Runtime) -> None:
        self.runtime = runtime
        self.sentence_transformer: Any = None
        folder, device, dtype = runtime.checkpoint(name), runtime.torch_device, runtime.dtype()
        with loading(name):
            if not _is_like_labse(folder):
                from sentence_transformers import SentenceTransformer

                self.sentence_transformer = SentenceTransformer(
                    str(folder), device=str(device), model_kwargs={"dtype": dtype}
                )
                speed_up(self.sentence_transformer, runtime, self.embed)
                return
            length = read_config(folder / "sentence_bert_config.json")["max_seq_length"]
            dense = load_file(folder / "2_Dense" / "model.safetensors")
        self.dense = [dense[f"linear.{part}"].to(device, torch.float32) for part in ("weight", "bias")]
        self.tokenizer = _tokenizer_as_saved(folder, name, length)
        self.model = load_model(AutoModel, name, runtime, dtype)
        speed_up(self.model, runtime, self.embed)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each text."""
        if not texts:
            return np.empty((0, 0), np.float32)
        if self.sentence_transformer:
            # Characters stand in for tokens. They cannot tell which texts need no padding, as int8 wants.
            budget = 1 if self.runtime.precision == "int8" else packed.token_budget(self.runtime.torch_device)
            limit = self.sentence_transformer.max_seq_length or math.inf
            starts = [readable_start(text, self._count_stock_tokens, limit) for text in texts]
            return _run(self._forward_with_library, starts, budget)
        return _encode(self._forward, _tokenize(self.tokenizer, texts), self.model, self.runtime)

    def _forward(self, batch: packed.PackedBatch) -> Tensor:
        first = packed.first_token_states(self.model, batch)[:, 0]
        return normalize(linear(first.float(), *self.dense).tanh())

    def _count_stock_tokens(self, text: str) -> int:
        return self.sentence_transformer.preprocess([text])["input_ids"].numel()

    def _forward_with_library(self, texts: list[str]) -> Tensor:
        options = {"batch_size": len(texts), "convert_to_tensor": True, "show_progress_bar": False}
        return normalize(self.sentence_transformer.encode(texts, **options).float())


def _in_fp32(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.is_floating_point() else value


def _is_like_labse(folder: Path) -> bool:
    """BERT, its first token, a dense layer with tanh, and normalisation."""
    expected: dict[str, dict[str, object]] = {
        "config.json": {"model_type": "bert"},
        "sentence_bert_config.json": {"do_lower_case": False},
        "1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        "2_Dense/config.json": {"bias": True, "activation_function": "torch.nn.modules.activation.Tanh"},
    }
    files = [*expected, "modules.json", "tokenizer.json", "2_Dense/model.safetensors"]
    if not all((folder / file).exists() for file in files):
        return False
    if not all(fields.items() <= read_config(folder / file).items() for file, fields in expected.items()):
        return False
    modules = [module["path"] for module in json.loads((folder / "modules.json").read_bytes())]
    return modules[3:] in ([], ["3_Normalize"])


def _tokenizer_as_saved(folder: Path, name: str | Path, length: int) -> Tokenizer:
    """The pipeline in `tokenizer.json`, as the official scorer uses it.

    transformers 5 builds its own from the vocabulary, and XLM-R's then loses the token of a trailing space.
    """
    with loading(name):
        if (folder / "tokenizer.json").exists():
            tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        else:
            tokenizer = read_tokenizer(folder, name).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    return tokenizer


def _tokenize(tokenizer: Tokenizer, texts: Sequence[str]) -> list[Tokens]:
    assert tokenizer.truncation  # `_tokenizer_as_saved` has turned it on
    limit = tokenizer.truncation["max_length"]
    starts = [readable_start(text, lambda start: len(tokenizer.encode(start)), limit) for text in texts]
    return [tuple(encoding.ids) for encoding in tokenizer.encode_batch_fast(starts)]


def _encode(
    forward: Callable[[packed.PackedBatch], Tensor], sequences: Sequence[Tokens], model: Any, runtime: Runtime
) -> np.ndarray:
    pad = model.config.pad_token_id or 0
    return _run(
        lambda batch: forward(packed.PackedBatch(batch, pad, runtime)),
        sequences,
        packed.token_budget(runtime.torch_device),
        unpadded=runtime.precision == "int8" and not packed.supports(model),  # see `PackedBatch.attend_apart`
    )


@torch.inference_mode()
def _run(
    forward: Callable[[list], Tensor], sequences: Sequence[Any], budget: int, *, unpadded: bool = False
) -> np.ndarray:
    """Run each distinct sequence once, which also makes equal ones tie exactly."""
    distinct = sorted(dict.fromkeys(sequences), key=len)
    places = {sequence: place for place, sequence in enumerate(distinct)}
    groups = [list(same_length) for _, same_length in groupby(distinct, len)] if unpadded else [distinct]
    outputs: list[Tensor] = []
    for group in groups:
        outputs += map_batches(lambda batch: forward(batch).unbind(), group, list(map(len, group)), budget)
    values = torch.stack(outputs).cpu().numpy()
    if not np.isfinite(values).all():
        raise ToolkitError(
            "A model gave a value that is not a number. Check its weights, and use --precision fp32."
        )
    return values[[places[sequence] for sequence in sequences]]
