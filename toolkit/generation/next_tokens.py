"""From a decoder's logits to next tokens. A step copies its results to the host once, at its end."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from toolkit.base.errors import ToolkitError
from toolkit.generation.settings import Decoding
from toolkit.models.batching import to_device

# The index of an input, then the tokens generated for it so far.
Prefix = tuple[int, ...]

BLOCK = 128  # the vocabulary is searched by blocks first, which is many times faster than all at once


class Decoder(Protocol):
    """A model at work on one batch of inputs."""

    device: torch.device
    contexts: Sequence[Sequence[int]]  # for each input, the decoder's tokens before the first generated one
    spare_rows: int  # the prefixes that a step takes at about the cost of one; 0 if it cannot take drafts

    def step(self, prefixes: Sequence[Prefix]) -> Tensor:
        """The states after distinct prefixes, each one token longer than one from the last step."""

    def logits(self, states: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class OutputRules:
    """What a checkpoint demands of its outputs."""

    ends: Collection[int]
    pad: int | None = None
    first: tuple[int, ...] = ()  # a forced first token
    banned: Sequence[int] = ()
    renormalise: bool = False


class TokenChooser:
    """Applies the penalties and the checkpoint's rules to a decoder's logits, and picks next tokens."""

    def __init__(self, decoder: Decoder, decoding: Decoding, rules: OutputRules) -> None:
        self.decoder, self.decoding, self.rules = decoder, decoding, rules
        self.device = decoder.device

    def history(self, prefix: Prefix) -> tuple[int, ...]:
        return (*self.decoder.contexts[prefix[0]], *prefix[1:])

    def best(self, prefixes: Sequence[Prefix]) -> list[int]:
        found = [top(self._penalise(logits, chunk), 1) for chunk, logits in self._logits(prefixes)]
        return [token for (token,) in _fetch(found)[1]]

    def likeliest(self, prefixes: Sequence[Prefix], count: int) -> tuple[list[list[float]], list[list[int]]]:
        """For each prefix, the log-probabilities of its best next tokens, and those tokens."""
        found = []
        for chunk, logits in self._logits(prefixes):
            # In beam search, transformers penalises log-probabilities. Elsewhere it penalises logits.
            scores = self._penalise(
                torch.log_softmax(logits, -1, out=logits if logits.is_cpu else None), chunk
            )
            found.append(top(scores.log_softmax(-1) if self.rules.renormalise else scores, count))
        return _fetch(found)

    def draw(
        self, prefixes: Sequence[Prefix], generators: Sequence[torch.Generator]
    ) -> list[tuple[float, int]]:
        """A next token for each of the sorted prefixes, and its log-probability. They may repeat.

        A block of the vocabulary is drawn, then a token in it, each as the winner of a race between
        exponential clocks. The rounding that differs from one batch to another almost never changes that
        winner, while it would often change a search of the cumulative sum.
        """
        found, done = [], 0
        for chunk, logits in self._logits(list(dict.fromkeys(prefixes))):
            scores = self._truncate(self._penalise(logits, chunk).div_(self.decoding.temperature))
            blocks = _blocks(scores.softmax(-1), 0.0)
            row_of = {prefix: row for row, prefix in enumerate(chunk)}
            rows = [row_of[prefix] for prefix in prefixes[done:] if prefix in row_of]
            size = blocks.shape[1] + BLOCK
            noise = [torch.rand(size, generator=source) for source in generators[done : done + len(rows)]]
            done += len(rows)
            clocks = -to_device(torch.stack(noise), self.device).clamp_(min=1e-30).log_()
            index = to_device(rows, self.device)
            block = (blocks.sum(-1)[index] / clocks[:, BLOCK:]).argmax(-1)
            offset = (blocks[index, block] / clocks[:, :BLOCK]).argmax(-1)
            found.append((blocks[index, block, offset].log(), block * BLOCK + offset))
        return list(zip(*_fetch(found), strict=True))

    def _logits(self, prefixes: Sequence[Prefix]) -> Iterator[tuple[Sequence[Prefix], Tensor]]:
        """In chunks, because all the logits of a large step would outweigh the rest of its memory."""
        states = self.decoder.step(prefixes)
        chunks = states.chunk(math.ceil(len(states) / (192 if states.is_cpu else 512)))
        for index, chunk in enumerate(chunks):
            start = index * len(chunks[0])
            yield prefixes[start : start + len(chunk)], self.decoder.logits(chunk).float()

    def _penalise(self, scores: Tensor, prefixes: Sequence[Prefix]) -> Tensor:
        penalty, size = self.decoding.repetition_penalty, self.decoding.no_repeat_ngram
        for token in self.rules.banned:
            scores[:, token] = -math.inf
        if penalty == 1 and not size:
            return scores
        histories = [self.history(prefix) for prefix in prefixes]
        if penalty != 1:
            longest = max(map(len, histories))
            used = to_device([seen + seen[:1] * (longest - len(seen)) for seen in histories], self.device)
            values = scores.gather(1, used)
            scores.scatter_(1, used, torch.where(values < 0, values * penalty, values / penalty))
        if size:
            repeats = [
                row * scores.shape[1] + seen[end]
                for row, seen in enumerate(histories)
                for end in range(size - 1, len(seen))
                if size == 1 or (seen[end - 1] == seen[-1] and seen[end - size + 1 : end] == seen[1 - size :])
            ]
            scores.view(-1).index_fill_(0, to_device(np.array(repeats, np.int64), self.device), -math.inf)
        return scores

    def _truncate(self, scores: Tensor) -> Tensor:
        """Rule out the tokens beyond `top_k`, then those beyond `top_p`."""
        top_k, top_p, vocabulary = self.decoding.top_k, self.decoding.top_p, scores.shape[1]
        if not top_k and top_p == 1:
            return scores
        values = top(scores, top_k or 32)[0]
        total = (values if top_k else scores).logsumexp(-1, keepdim=True)
        mass = (values - total).exp().cumsum(-1)
        # Sorting the whole vocabulary would cost more than the model does, and is seldom needed.
        while not top_k and values.shape[1] < vocabulary and mass[:, -1].min() < top_p:
            values = top(scores, 8 * values.shape[1])[0]
            mass = (values - total).exp().cumsum(-1)
        last = (mass[:, :-1] < top_p).sum(-1, keepdim=True)
        return scores.masked_fill_(scores < values.gather(1, last), -math.inf)


def top(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk`: the best `count` tokens lie within the `count` blocks that have the best maxima."""
    if count * BLOCK >= scores.shape[1]:
        return scores.topk(min(count, scores.shape[1]))
    blocks = _blocks(scores, -math.inf)
    chosen = blocks.amax(-1).topk(count).indices
    starts = torch.arange(len(blocks), device=blocks.device)[:, None] * blocks.shape[1]
    values, places = F.embedding(starts + chosen, blocks.flatten(0, 1)).flatten(1).topk(count)
    return values, chosen.gather(1, places // BLOCK) * BLOCK + places % BLOCK


def _blocks(scores: Tensor, filler: float) -> Tensor:
    if missing := -scores.shape[1] % BLOCK:
        scores = F.pad(scores, (0, missing), value=filler)
    return scores.unflatten(1, (-1, BLOCK))


def _fetch(found: Sequence[tuple[Tensor, Tensor]]) -> tuple[list, list]:
    # One copy for both: fp32 holds any token id exactly.
    values, tokens = torch.cat([torch.stack([values, ids.float()]) for values, ids in found], 1).cpu()
    if values.isnan().any():
        raise ToolkitError("The model computes NaN, so its weights are damaged. Fetch or train it again.")
    return values.tolist(), tokens.long().tolist()
