"""The encoder with its trained heads, ready to read texts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save

from evaluation.quick.heads.encoder import TokenEncoder
from evaluation.quick.heads.model import Heads, TokenHeads, ToneHead
from toolkit.base.files import write_atomic
from toolkit.models.batching import map_batches
from toolkit.models.packed import token_budget


class Network:
    def __init__(self, encoder: TokenEncoder, weights: Path) -> None:
        self.encoder = encoder
        self.heads = Heads(TokenHeads(), ToneHead())
        self.heads.load_state_dict(load_file(weights))
        self.heads.to(encoder.runtime.torch_device).eval()

    def read(self, texts: Sequence[str]) -> np.ndarray:
        """The three log odds of `Heads`, as [texts, 3]."""
        sequences = [tokens.ids for tokens in self.encoder.tokenize(texts)]
        lengths = [len(sequence) for sequence in sequences]
        budget = token_budget(self.encoder.runtime.torch_device)
        return np.reshape(map_batches(self._read_batch, sequences, lengths, budget), (len(texts), 3))

    @torch.inference_mode()
    def _read_batch(self, sequences: list[list[int]]) -> list[list[float]]:
        return self.heads(self.encoder.states(sequences), [len(sequence) for sequence in sequences]).tolist()


def write_heads(heads: Heads, path: Path) -> None:
    """The weights are stored in half precision, and run in fp32."""
    write_atomic(path, save({name: weight.half() for name, weight in heads.state_dict().items()}))
