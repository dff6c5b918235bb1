"""BERT-style encoder layers over a batch without its padding, on the weights of transformers' own modules.

Matrix products are nearly all of an encoder's time. Here they see only real tokens, and the last layer
works out the first token alone, which is all that a classifier or a sentence embedding reads.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from toolkit.models.batching import to_device
from toolkit.models.memory import spare_memory
from toolkit.runtime import Runtime


class PackedBatch:
    """Token ids, and the indices that move states between [tokens, width] and [texts, length, width]."""

    def __init__(self, sequences: Sequence[Sequence[int]], pad_id: int, runtime: Runtime) -> None:
        self.lengths = [len(sequence) for sequence in sequences]
        # Padding moves the last digits of attention, which rounding to int8 would magnify.
        self.attend_apart = runtime.precision == "int8"
        positions = np.arange(max(self.lengths))
        mask = positions < np.array(self.lengths)[:, None]
        ids = np.full(mask.shape, pad_id)
        ids[mask] = list(chain.from_iterable(sequences))
        first = np.cumsum(self.lengths) - self.lengths
        source = (first[:, None] + positions * mask).flatten()
        self.ids, self.mask, self.first, self._real, self._source = (
            to_device(part, runtime.torch_device) for part in (ids, mask, first, np.flatnonzero(mask), source)
        )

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
    batch: PackedBatch,
    *,
    first_only: bool,
    bias: Bias | None = None,
    scale: float | None = None,
) -> Tensor:
    """One layer. With `first_only` it returns a state for each text, else one for each token."""

    def attend(parts: Sequence[Tensor], mask: Tensor | None) -> Tensor:
        heads = layer.attention.self.num_attention_heads
        query, key, value = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in parts)
        if bias:
            mask = bias(query, key) if mask is None else bias(query, key).masked_fill_(~mask, -torch.inf)
        return scaled_dot_product_attention(query, key, value, mask, scale=scale).transpose(1, 2).flatten(2)

    to_query, to_key, to_value = projections
    query_states = states[batch.first] if first_only else states
    queries, keys, values = to_query(query_states), to_key(states), to_value(states)
    if batch.attend_apart:
        texts = zip(
            queries[None].split(1 if first_only else batch.lengths, 1),
            keys[None].split(batch.lengths, 1),
            values[None].split(batch.lengths, 1),
            strict=True,
        )
        context = torch.cat([attend(text, None)[0] for text in texts])
    else:
        queries = queries[:, None] if first_only else batch.pad(queries)
        context = attend((queries, batch.pad(keys), batch.pad(values)), batch.mask[:, None, None])
        context = context[:, 0] if first_only else batch.pack(context)
    attended = layer.attention.output(context, query_states)
    return layer.output(layer.intermediate(attended), attended)


def supports(model: Any) -> bool:
    return model.config.model_type in ("bert", "roberta", "xlm-roberta")


def first_token_states(encoder: Any, batch: PackedBatch) -> Tensor:
    """`encoder(ids).last_hidden_state[:, :1]` for a model that `supports` accepts."""
    states = batch.pack(encoder.embeddings(input_ids=batch.ids))
    for layer in encoder.encoder.layer:
        attention = layer.attention.self
        projections = (attention.query, attention.key, attention.value)
        states = run_layer(layer, projections, states, batch, first_only=layer is encoder.encoder.layer[-1])
    return states[:, None]


def token_budget(device: torch.device) -> int:
    """Tokens in a batch. On a CPU, larger batches only spill out of the cache."""
    if device.type == "cuda":
        # DeBERTa's attention over 512 tokens takes about 160 kB a token in fp32.
        return min(32768, spare_memory(device) // 2**18)
    return 1024 if device.type == "cpu" else 8192
