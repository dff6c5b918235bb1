"""The toxicity classifier and the sentence embedder, for the scorer and for systems."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from toolkit.errors import ToolkitError
from toolkit.models import packed
from toolkit.models.batching import map_batches
from toolkit.models.loading import load_model, load_tokenizer, loading
from toolkit.runtime import Runtime

Tokens = tuple[int, ...]


class Classifier:
    """A sequence classifier whose label 0 is neutral, or whose single logit is toxicity."""

    def __init__(self, name: str | Path, runtime: Runtime, tokenizer: str | Path | None = None) -> None:
        self.tokenizer = _tokenizer_as_saved(tokenizer or name, runtime)
        self.model = load_model(AutoModelForSequenceClassification, name, runtime, runtime.dtype())
        self.device = runtime.torch_device

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        return [tuple(encoding.ids) for encoding in self.tokenizer.encode_batch_fast(list(texts))]

    def neutrality(self, texts: Sequence[str]) -> np.ndarray:
        """The probability that each text is neutral."""
        if not texts:
            return np.empty(0, np.float32)
        return _encode(self._forward, self.tokenize(texts), self.model.config.pad_token_id or 0, self.device)

    def _forward(self, batch: packed.Batch) -> Tensor:
        if packed.supports(self.model):
            encoder = self.model.base_model
            first = packed.first_token_states(encoder, batch)
            logits = self.model.classifier(encoder.pooler(first) if encoder.pooler else first).float()
        else:
            logits = self.model(input_ids=batch.ids, attention_mask=batch.mask.long()).logits.float()
        return (-logits[:, 0]).sigmoid() if logits.shape[1] == 1 else logits.softmax(-1)[:, 0]


class Embedder:
    """A sentence-transformers model, such as LaBSE."""

    def __init__(self, name: str | Path, runtime: Runtime) -> None:
        from sentence_transformers import SentenceTransformer

        folder, self.device = runtime.checkpoint(name), runtime.torch_device
        with loading(name):
            self.model = SentenceTransformer(
                str(folder), device=str(self.device), model_kwargs={"dtype": runtime.dtype()}
            ).eval()
        self.encoder, *self.heads = self.model
        pooling = getattr(self.heads[0], "pooling_mode", None) if self.heads else None
        self.reads_first_token = pooling == "cls" and packed.supports(self.encoder.auto_model)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each text."""
        if not texts:
            return np.empty((0, self.model.get_embedding_dimension()), np.float32)
        tokenizer = self.model.tokenizer
        ids = tokenizer(
            [text.strip() for text in texts], truncation=True, max_length=self.model.max_seq_length
        )
        return _encode(self._forward, list(map(tuple, ids["input_ids"])), tokenizer.pad_token_id, self.device)

    def _forward(self, batch: packed.Batch) -> Tensor:
        encoder, mask = self.encoder.auto_model, batch.mask.long()
        if self.reads_first_token:
            states, mask = packed.first_token_states(encoder, batch), mask[:, :1]
        else:
            states = encoder(input_ids=batch.ids, attention_mask=mask).last_hidden_state
        features = {"token_embeddings": states, "attention_mask": mask}
        for head in self.heads:
            features = head(features)
        return torch.nn.functional.normalize(features["sentence_embedding"].float())


def _tokenizer_as_saved(name: str | Path, runtime: Runtime) -> Tokenizer:
    """The pipeline in `tokenizer.json`, as the official scorer uses it.

    transformers 5 builds its own from the vocabulary, and XLM-R's then loses the token of a trailing space.
    """
    saved = runtime.checkpoint(name, weights=False) / "tokenizer.json"
    with loading(name):
        tokenizer = (
            Tokenizer.from_buffer(saved.read_bytes())
            if saved.exists()
            else load_tokenizer(name, runtime).backend_tokenizer
        )
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)
    return tokenizer


@torch.inference_mode()
def _encode(
    forward: Callable[[packed.Batch], Tensor], sequences: Sequence[Tokens], pad_id: int, device: torch.device
) -> np.ndarray:
    """Run each distinct sequence once, which also makes equal ones tie exactly."""
    places = {sequence: place for place, sequence in enumerate(dict.fromkeys(sequences))}
    distinct = list(places)
    outputs = map_batches(
        lambda batch: forward(packed.Batch(batch, pad_id, device)).unbind(),
        distinct,
        [len(sequence) for sequence in distinct],
        packed.token_budget(device),
    )
    values = torch.stack(outputs).cpu().numpy()
    if not np.isfinite(values).all():
        raise ToolkitError(
            "A model gave a value that is not a number. Check its weights, and use --precision fp32."
        )
    return values[[places[sequence] for sequence in sequences]]
