"""The training loops of the three networks."""

import random
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence

from .examples import IGNORED, Example
from .networks import OFFENDS, Matcher, Ranker, Tagger
from .tagging import tagger_inputs

FEWEST_STEPS = 150  # so that a few pairs are learnt too

Batch = TypeVar("Batch")


class Matches(NamedTuple):
    """One language's spans and replacements as the matcher reads them, and each span's replacement."""

    spans: Tensor
    phrases: Tensor
    targets: Tensor


def fit_tagger(
    tagger: Tagger, examples: Sequence[Example], languages: Mapping[str, int], epochs: int, rate: float
) -> None:
    def loss(batch: Sequence[Example]) -> Tensor:
        readings = [example.reading for example in batch]
        logits = tagger(*tagger_inputs(readings, [languages[each.sentence.lang] for each in readings]))
        actions = pad_sequence([example.actions for example in batch], True, IGNORED)
        offends = pad_sequence([example.offends for example in batch], True, IGNORED)
        known = offends != IGNORED
        total = cross_entropy(logits[..., :OFFENDS].mT, actions, reduction="sum")
        total += binary_cross_entropy_with_logits(
            logits[..., OFFENDS][known], offends[known], reduction="sum"
        )
        return total / len(batch)

    by_length = sorted(examples, key=lambda example: len(example.actions) + 3 * random.random())
    batches = [by_length[at : at + 32] for at in range(0, len(by_length), 32)]
    _optimise(tagger, loss, batches, epochs, rate)


def fit_matcher(matcher: Matcher, languages: Sequence[Matches], epochs: int, rate: float) -> None:
    """Each span has to pick its replacement from all of its language's."""

    def loss(batch: tuple[Matches, Tensor]) -> Tensor:
        (spans, phrases, targets), rows = batch
        return cross_entropy(matcher.spans(spans[rows]) @ matcher.phrases(phrases).T, targets[rows])

    batches = [(own, rows) for own in languages for rows in torch.randperm(len(own.targets)).split(128)]
    _optimise(matcher, loss, batches, epochs, rate)


def fit_ranker(ranker: Ranker, features: Sequence[Tensor], gains: Sequence[Tensor]) -> None:
    ranker.standardise.fit(torch.cat(list(features)))
    batches = [
        (pad_sequence(list(features[at : at + 32]), True), pad_sequence(list(gains[at : at + 32]), True, -1))
        for at in range(0, len(features), 32)
    ]
    _optimise(ranker, lambda batch: _missed_gain(ranker(batch[0]), batch[1]), batches, 10, 4e-3)


def _missed_gain(scores: Tensor, gains: Tensor) -> Tensor:
    """The negative log of the gain that the scores expect. A gain below 0 marks padding."""
    shares = scores.masked_fill(gains < 0, -torch.inf).softmax(1)
    return -((shares * gains).sum(1) + 1e-8).log().mean()


def _optimise(
    network: nn.Module,
    loss: Callable[[Batch], Tensor],
    batches: Sequence[Batch],
    epochs: int,
    rate: float,
) -> None:
    """AdamW, with a rate that rises for a tenth of the steps and then falls to 0."""
    epochs = max(epochs, FEWEST_STEPS // len(batches))
    order = [batch for _ in range(epochs) for batch in random.sample(batches, len(batches))]
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.1, fused=True)
    network.train()
    for step, batch in enumerate(order, 1):
        optimiser.param_groups[0]["lr"] = rate * min(10 * step / len(order), 1 - (step - 1) / len(order))
        optimiser.zero_grad()
        loss(batch).backward()
        optimiser.step()
    network.eval()
