"""The heads: small layers that read the frozen encoder's token states."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch.nn.utils.rnn import pad_sequence

from evaluation.quick.heads.encoder import WIDTH

TOXICITY_WIDTH = 128
DAMAGE_WIDTH = 192
TONE_WIDTH = 128
DROPOUT = 0.15
TONE_DROPOUT = 0.3
_TOKEN_PRIOR = -3.0  # log odds. Few tokens are toxic or faulty, and a text's odds are the sum of its tokens'.


class Logits(NamedTuple):
    toxic: Tensor  # for each text
    damaged: Tensor  # for each text
    faulty: Tensor  # for each token


class Standardising(nn.Module):
    """A head that keeps the mean and the spread of each channel in its training data."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(WIDTH))
        self.register_buffer("spread", torch.ones(WIDTH))

    def standardise(self, states: Tensor) -> Tensor:
        return (states - self.mean).div_(self.spread)


class TokenHeads(Standardising):
    """Toxicity and damage for each token. A text's score is a soft maximum, which added words cannot dilute."""

    def __init__(self) -> None:
        super().__init__()
        self.dropout = nn.Dropout(DROPOUT)
        self.toxicity = nn.Sequential(
            nn.Linear(WIDTH, TOXICITY_WIDTH), nn.GELU(), self.dropout, nn.Linear(TOXICITY_WIDTH, 1)
        )
        self.damage_input = nn.Linear(WIDTH, DAMAGE_WIDTH)
        self.damage_context = nn.Linear(3 * DAMAGE_WIDTH, DAMAGE_WIDTH)
        self.damage_output = nn.Linear(DAMAGE_WIDTH, 1)
        self.damage_pooled = nn.Linear(1, 1)
        nn.init.ones_(self.damage_pooled.weight)

    def forward(self, states: Tensor, lengths: Sequence[int]) -> Logits:
        """`states` holds the tokens of one text after another, as [tokens, WIDTH]."""
        states = self.standardise(states)
        toxic = self.toxicity(states)[:, 0] + _TOKEN_PRIOR
        hidden = self.dropout(gelu(self.damage_input(states)))
        hidden = hidden + gelu(self.damage_context(_with_neighbours(hidden, lengths)))
        faulty = self.damage_output(self.dropout(hidden))[:, 0] + _TOKEN_PRIOR
        damaged = self.damage_pooled(_soft_maximum(faulty, lengths)[:, None])[:, 0]
        return Logits(_soft_maximum(toxic, lengths), damaged, faulty)


class ToneHead(Standardising):
    """Toxicity from a text's mean state. Like the official classifier, it also minds the topic and the mood."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(WIDTH, TONE_WIDTH), nn.GELU(), nn.Dropout(TONE_DROPOUT), nn.Linear(TONE_WIDTH, 1)
        )

    def forward(self, mean_states: Tensor) -> Tensor:
        return self.layers(self.standardise(mean_states))[:, 0]


class Heads(nn.Module):
    def __init__(self, tokens: TokenHeads, tone: ToneHead) -> None:
        super().__init__()
        self.tokens = tokens
        self.tone = tone

    def forward(self, states: Tensor, lengths: list[int]) -> Tensor:
        """For each text, three log odds: that its wording is toxic, that its tone is, and that it is damaged."""
        logits = self.tokens(states, lengths)
        means = torch.stack([own.mean(dim=0) for own in states.split(lengths)])
        return torch.stack([logits.toxic, self.tone(means), logits.damaged], dim=1)


def _with_neighbours(hidden: Tensor, lengths: Sequence[int]) -> Tensor:
    """Each token's state beside those of the tokens before and after it in the same text."""
    lasts = torch.tensor(lengths, device=hidden.device).cumsum(0) - 1
    before = hidden.index_fill(0, lasts, 0).roll(1, 0)
    after = hidden.roll(-1, 0).index_fill(0, lasts, 0)
    return torch.cat([before, hidden, after], dim=1)


def _soft_maximum(scores: Tensor, lengths: Sequence[int]) -> Tensor:
    by_text = pad_sequence(list(scores.split(list(lengths))), batch_first=True, padding_value=-torch.inf)
    return by_text.logsumexp(dim=1)
