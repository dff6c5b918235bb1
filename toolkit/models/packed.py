"""BERT-style encoder layers over a batch without its padding, on the weights of transformers' own modules.

Matrix products are nearly all of an encoder's time. Here they see only real tokens, and the last layer
works out the first token alone, which is all that a classifier or a sentence embedding reads.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence


class Batch:
    """Token ids, and the indices that move states between [tokens, width] and [texts, length, width]."""

    def __init__(self, sequences: Sequence[Sequence[int]], pad_id: int, device: torch.device) -> None:
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        ids = pad_sequence([torch.tensor(s) for s in sequences], batch_first=True, padding_value=pad_id)
        positions = torch.arange(ids.shape[1])
        mask = positions < lengths[:, None]
        first = lengths.cumsum(0) - lengths
        self.ids, self.mask, self.first = ids.to(device), mask.to(device), first.to(device)
        self._real = mask.flatten().nonzero()[:, 0].to(device)
        self._source = (first[:, None] + positions * mask).flatten().to(device)

    def pack(self, states: Tensor) -> Tensor:
        return states.flatten(0, 1).index_select(0, self._real)

    def pad(self, states: Tensor) -> Tensor:
        return states.index_select(0, self._source).unflatten(0, self.ids.shape)


# From queries and keys, each [texts, heads, length, head width], to a term that is added to their scores.
Bias = Callable[[Tensor, Tensor], Tensor]


def run_layer(
    layer: Any,
    projections: Sequence[Callable[[Tensor], Tensor]],
    states: Tensor,
    batch: Batch,
    *,
    first_only: bool,
    bias: Bias | None = None,
    scale: float | None = None,
) -> Tensor:
    """One layer. With `first_only` it returns a state for each text, else one for each token."""
    to_query, to_key, to_value = projections
    asking = states[batch.first] if first_only else states
    queries = to_query(asking)[:, None] if first_only else batch.pad(to_query(asking))
    query, key, value = (
        part.unflatten(2, (layer.attention.self.num_attention_heads, -1)).transpose(1, 2)
        for part in (queries, batch.pad(to_key(states)), batch.pad(to_value(states)))
    )
    mask = batch.mask[:, None, None]
    if bias:
        mask = bias(query, key).masked_fill_(~mask, -torch.inf)
    context = scaled_dot_product_attention(query, key, value, mask, scale=scale).transpose(1, 2).flatten(2)
    attended = layer.attention.output(context[:, 0] if first_only else batch.pack(context), asking)
    return layer.output(layer.intermediate(attended), attended)


def supports(model: Any) -> bool:
    return model.config.model_type in ("bert", "roberta", "xlm-roberta")


def first_token_states(encoder: Any, batch: Batch) -> Tensor:
    """`encoder(ids).last_hidden_state[:, :1]` for a model that `supports` accepts."""
    states = batch.pack(encoder.embeddings(input_ids=batch.ids))
    for layer in encoder.encoder.layer:
        attention = layer.attention.self
        projections = (attention.query, attention.key, attention.value)
        states = run_layer(layer, projections, states, batch, first_only=layer is encoder.encoder.layer[-1])
    return states[:, None]


def token_budget(device: torch.device) -> int:
    """Tokens in a batch. On a CPU, larger batches only spill out of the cache."""
    return {"cpu": 1024, "cuda": 32768}.get(device.type, 8192)
