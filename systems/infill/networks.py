"""The small trained networks on top of the frozen encoder."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

KEEP, DROP, REPLACE, OFFENDS = range(4)  # the tagger's outputs for a word
WIDTH = 192
# The number of features that describe a word, and a proposal.
WORD_FEATURES, PROPOSAL_FEATURES = 16, 41


class Standardise(nn.Module):
    """A few of an encoder's channels are many times as large as the rest."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, rows: Tensor) -> None:
        self.mean = rows.float().mean(0)
        self.spread = rows.float().std(0, correction=0).clamp(min=0.02)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows.float() - self.mean) / self.spread


class Tagger(nn.Module):
    """For each word: whether to keep, drop or replace it if its text is toxic, and whether it offends at all."""

    def __init__(self, width: int, languages: int) -> None:
        super().__init__()
        self.standardise = Standardise(2 * width)
        self.states = nn.Linear(2 * width, WIDTH)
        self.features = nn.Linear(WORD_FEATURES, WIDTH)
        self.language = nn.Embedding(languages, WIDTH)
        nn.init.zeros_(self.language.weight)
        self.neighbours = nn.ModuleList(nn.Conv1d(WIDTH, WIDTH, 3, padding=1) for _ in range(2))
        self.whole = nn.Linear(WIDTH, WIDTH)
        self.output = nn.Linear(WIDTH + WORD_FEATURES, 4)
        self.dropout = nn.Dropout(0.25)

    def forward(self, states: Tensor, features: Tensor, language: Tensor, is_word: Tensor) -> Tensor:
        real = is_word[..., None]
        hidden = self.dropout(0.3 * self.states(self.standardise(states)))
        hidden = gelu(hidden + self.features(features) + self.language(language)[:, None]) * real
        whole = self.whole(hidden.masked_fill(~real, -1).amax(1, keepdim=True))
        for layer in self.neighbours:
            hidden = hidden + gelu(layer(self.dropout(hidden).mT).mT + whole) * real
        return self.output(torch.cat([self.dropout(hidden), features], -1))


class Matcher(nn.Module):
    """Maps a span in its context and a replacement to vectors whose product says how well they match."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise_span = Standardise(5 * width)
        self.standardise_phrase = Standardise(3 * width)
        self.span_layers = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(5 * width, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.phrase_layer = nn.Linear(3 * width, WIDTH)

    def spans(self, described: Tensor) -> Tensor:
        return self.span_layers(self.standardise_span(described))

    def phrases(self, described: Tensor) -> Tensor:
        return self.phrase_layer(self.standardise_phrase(described)) / WIDTH**0.5


class Ranker(nn.Module):
    """Scores a proposal from its features."""

    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise(PROPOSAL_FEATURES)
        self.linear = nn.Linear(PROPOSAL_FEATURES, 1, bias=False)
        self.layers = nn.Sequential(nn.Linear(PROPOSAL_FEATURES, 32), nn.GELU(), nn.Linear(32, 1))

    def forward(self, features: Tensor) -> Tensor:
        features = self.standardise(features)
        return (self.linear(features) + self.layers(features))[..., 0]


class Networks(nn.Module):
    def __init__(self, width: int, languages: int) -> None:
        super().__init__()
        self.tagger = Tagger(width, languages)
        self.matcher = Matcher(width)
        self.ranker = Ranker()
