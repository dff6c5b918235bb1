"""The lower half of LaBSE, frozen. Its token states are what the heads read."""

from collections.abc import Sequence

import torch
from tokenizers import Encoding
from torch import Tensor
from transformers import AutoModel

from evaluation.metrics.similarity import LABSE
from toolkit.models import packed
from toolkit.models.encoders import _tokenizer_as_saved
from toolkit.models.linear import speed_up
from toolkit.models.loading import load_model
from toolkit.models.truncation import readable_start
from toolkit.runtime import Runtime

# Grammar shows best in the middle layers. The upper ones pool meaning, and cost as much again.
LAYERS = (4, 6)
WIDTH = 768 * len(LAYERS)
LONGEST = 256  # tokens, as for LaBSE's sentence embeddings


class TokenEncoder:
    def __init__(self, runtime: Runtime, name: str = LABSE) -> None:
        self.runtime = runtime
        self.tokenizer = _tokenizer_as_saved(runtime.checkpoint(name), name, LONGEST)
        self.model = load_model(AutoModel, name, runtime, runtime.dtype(), num_hidden_layers=max(LAYERS))
        speed_up(self.model, runtime, lambda texts: self.states([each.ids for each in self.tokenize(texts)]))

    def tokenize(self, texts: Sequence[str]) -> list[Encoding]:
        starts = [readable_start(text, self._count_tokens, LONGEST) for text in texts]
        return self.tokenizer.encode_batch(starts)

    @torch.inference_mode()
    def states(self, sequences: Sequence[Sequence[int]]) -> Tensor:
        """The states of a batch, one sequence after another, as [tokens, WIDTH]."""
        batch = packed.PackedBatch(sequences, self.model.config.pad_token_id, self.runtime)
        states, kept = batch.pack(self.model.embeddings(input_ids=batch.ids)), []
        for number, layer in enumerate(self.model.encoder.layer, 1):
            attention = layer.attention.self
            projections = (attention.query, attention.key, attention.value)
            states = packed.run_layer(layer, projections, states, batch, first_only=False)
            if number in LAYERS:
                kept.append(states)
        return torch.cat(kept, dim=1).float()

    def _count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text))
