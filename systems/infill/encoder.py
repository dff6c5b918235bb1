"""The pretrained masked language model. It stays frozen: it describes words, and says what fits a gap."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForMaskedLM

from toolkit import Runtime, ToolkitError
from toolkit.editing.sentence import Sentence
from toolkit.editing.words import INVISIBLE
from toolkit.models.batching import map_batches
from toolkit.models.linear import speed_up
from toolkit.models.loading import load_model, load_tokenizer
from toolkit.models.packed import PackedBatch, run_layer, token_budget
from toolkit.runtime import X86

DEPTH = 2 / 3  # the share of the layers that describe words. The upper ones specialise in guessing tokens
MOST_TOKENS = 400


class Masked(NamedTuple):
    """Token ids, and the places among them that the model has to guess."""

    ids: tuple[int, ...]
    hidden: tuple[int, ...]


class Encoder:
    def __init__(self, name: str, runtime: Runtime) -> None:
        on_x86 = runtime.torch_device.type == "cpu" and platform.machine() in X86
        self.runtime = (
            replace(runtime, precision="int8") if on_x86 and runtime.precision == "auto" else runtime
        )
        self.tokenizer = load_tokenizer(name, runtime, split_special_tokens=True)
        self.model = load_model(AutoModelForMaskedLM, name, runtime, runtime.dtype()).requires_grad_(False)
        if self.model.config.model_type not in ("xlm-roberta", "roberta"):
            raise ToolkitError(f"infill needs a model of the XLM-R or RoBERTa kind, and {name} is none.")
        self.layers = self.model.base_model.encoder.layer
        self.width: int = self.model.config.hidden_size
        self.embeddings = self.model.get_input_embeddings().weight
        speed_up(self.layers, self.runtime, lambda texts: self._run(self.tokenise(texts), len(self.layers)))

    def tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=False, verbose=False).input_ids if texts else []

    def word_states(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        """For each word, the mean of its tokens' states in context, beside the mean of their embeddings."""
        if not sentences:
            return []
        texts, spans = zip(*map(_as_read, sentences), strict=True)
        # The tokenizer's own truncation would change its state, which threads share.
        tokens = self.tokenizer(
            list(texts), add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        sequences = [ids[:MOST_TOKENS] for ids in tokens.input_ids]
        states = self.token_states(sequences)
        found = []
        for ids, offsets, words, own in zip(sequences, tokens.offset_mapping, spans, states, strict=True):
            starts, ends = np.array(offsets[: len(ids)]).reshape(-1, 2).T
            edges = np.array(words).reshape(-1, 2)
            overlaps = torch.from_numpy((starts < edges[:, 1:]) & (ends > edges[:, :1])).float()
            shares = overlaps / overlaps.sum(1, keepdim=True).clamp(min=1)
            found.append((shares @ torch.cat([own.float(), self.embed(ids)], 1)).half())
        return found

    def token_states(self, sequences: Sequence[Sequence[int]]) -> list[Tensor]:
        run = partial(self._run, depth=round(DEPTH * len(self.layers)))
        return self._in_batches(lambda batch: [states.half().cpu() for states in run(batch)], sequences)

    def embed(self, ids: Sequence[int]) -> Tensor:
        return self.embeddings[list(ids)].float().cpu()

    def guess(self, gaps: Sequence[Masked], vocabulary: Sequence[int]) -> list[tuple[Tensor, Tensor]]:
        """For each hidden place, the log probabilities of the `vocabulary`, and that of the token which was there.

        The softmax runs over one language's tokens alone, which is 30 times as fast as over all.
        """
        head = self.model.lm_head
        weight, bias = head.decoder.weight[list(vocabulary)], head.decoder.bias[list(vocabulary)]
        found = []
        for gap, states in zip(gaps, self.masked_states(gaps), strict=True):
            states = states.to(weight)
            logits = torch.addmm(bias, states, weight.T).float()
            true = [gap.ids[at] for at in gap.hidden]
            own = ((states * head.decoder.weight[true]).sum(1) + head.decoder.bias[true]).float()
            total = logits.logsumexp(1)
            found.append(((logits - total[:, None]).cpu(), (own - total).clamp(max=0).cpu()))
        return found

    def masked_states(self, gaps: Sequence[Masked]) -> list[Tensor]:
        head, mask = self.model.lm_head, self.tokenizer.mask_token_id
        masked = [[mask if at in gap.hidden else token for at, token in enumerate(gap.ids)] for gap in gaps]
        states = self._in_batches(partial(self._run, depth=len(self.layers)), masked)
        return [
            head.layer_norm(torch.nn.functional.gelu(head.dense(own[list(gap.hidden)])))
            for gap, own in zip(gaps, states, strict=True)
        ]

    def _in_batches(
        self, run: Callable[[list[Sequence[int]]], list[Tensor]], sequences: Sequence[Sequence[int]]
    ) -> list[Tensor]:
        lengths = [len(ids) + 2 for ids in sequences]
        return map_batches(run, sequences, lengths, token_budget(self.runtime.torch_device))

    @torch.no_grad()
    def _run(self, sequences: Sequence[Sequence[int]], depth: int) -> list[Tensor]:
        """Each sequence's states after `depth` layers, without those of its start and end tokens."""
        tokenizer = self.tokenizer
        framed = [[tokenizer.cls_token_id, *ids, tokenizer.sep_token_id] for ids in sequences]
        batch = PackedBatch(framed, tokenizer.pad_token_id, self.runtime)
        states = batch.pack(self.model.base_model.embeddings(input_ids=batch.ids))
        for layer in self.layers[:depth]:
            attention = layer.attention.self
            projections = (attention.query, attention.key, attention.value)
            states = run_layer(layer, projections, states, batch, first_only=False)
        return [own[1:-1] for own in states.split(batch.lengths)]


def _as_read(sentence: Sentence) -> tuple[str, list[tuple[int, int]]]:
    """The text that the model reads, and where its words stand. Capitals and addresses would cost many tokens."""
    pieces = []
    for gap, word, is_protected in zip(sentence.bare_gaps, sentence.words, sentence.protected, strict=False):
        plain = INVISIBLE.sub("", word.lower() if word.isupper() and len(word) > 1 else word)
        pieces += [gap, "@" if is_protected else plain]
    ends = list(accumulate(map(len, pieces)))
    return "".join(pieces) + sentence.bare_gaps[-1], list(zip(ends[::2], ends[1::2], strict=True))
