"""Decoders for any architecture, on transformers' own forward pass and cache."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from toolkit.generation.next_tokens import Prefix
from toolkit.models.batching import to_device


class _CachedDecoder:
    """The cache has one row for each prefix of the last step."""

    spare_rows = 0
    contexts: Sequence[Sequence[int]]

    def __init__(self, model: Any, inputs: Sequence[Sequence[int]], side: str) -> None:
        self.model, self.device = model, model.device
        rows = [torch.tensor(ids) for ids in inputs]
        # The padding is masked, so any id serves, and the model needs no pad token.
        self.ids = to_device(torch.nn.utils.rnn.pad_sequence(rows, True, -1, side), self.device)
        self.mask = (self.ids >= 0).long()
        self.ids.clamp_(min=0)
        self.cache: Any = None
        self.rows: dict[Prefix, int] = {}

    def logits(self, states: Tensor) -> Tensor:
        return states

    def _follow(self, prefixes: Sequence[Prefix]) -> tuple[Tensor, Tensor | None]:
        """The prefixes' last tokens, and their parents' rows unless those are in place already."""
        parents = [self.rows[prefix[:-1]] for prefix in prefixes]
        both = to_device([[prefix[-1] for prefix in prefixes], parents], self.device)
        return both[0, :, None], None if parents == list(range(len(self.rows))) else both[1]

    def _forward(self, prefixes: Sequence[Prefix], **arguments: Any) -> Tensor:
        output = self.model(attention_mask=self.mask, cache=self.cache, use_cache=True, **arguments)
        self.cache = output.cache
        self.rows = {prefix: row for row, prefix in enumerate(prefixes)}
        return output.logits[:, -1].contiguous()


class Seq2SeqDecoder(_CachedDecoder):
    def __init__(self, model: Any, inputs: Sequence[Sequence[int]], start: int) -> None:
        super().__init__(model, inputs, "right")
        self.contexts = [[start]] * len(inputs)
        self.memory = model.get_encoder()(input_ids=self.ids, attention_mask=self.mask)[0]

    def step(self, prefixes: Sequence[Prefix]) -> Tensor:
        if self.cache is None:
            tokens, parents = to_device(self.contexts, self.device), None
        else:
            tokens, parents = self._follow(prefixes)
        if parents is not None:
            self.cache.self_attention_cache.reorder_cache(parents)
            # An input's hypotheses read the same encoding, so swapping them moves nothing.
            if [prefix[0] for prefix in prefixes] != [prefix[0] for prefix in self.rows]:
                self.cache.cross_attention_cache.reorder_cache(parents)
                self.memory, self.mask = self.memory[parents], self.mask[parents]
        return self._forward(prefixes, decoder_input_ids=tokens, encoder_outputs=(self.memory,))


class CausalDecoder(_CachedDecoder):
    def __init__(self, model: Any, inputs: Sequence[Sequence[int]]) -> None:
        super().__init__(model, inputs, "left")
        self.contexts = inputs

    def step(self, prefixes: Sequence[Prefix]) -> Tensor:
        tokens = self.ids
        if self.cache is not None:
            tokens, parents = self._follow(prefixes)
            if parents is not None:
                self.cache.reorder_cache(parents)
                self.mask = self.mask[parents]
            self.mask = torch.cat([self.mask, torch.ones_like(tokens)], 1)
        positions = (self.mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        return self._forward(prefixes, input_ids=tokens, position_ids=positions, logits_to_keep=1)
