"""Reading a sentence: which words have to change, and the places to edit."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from toolkit.editing.mending import STOP
from toolkit.editing.rules import rules
from toolkit.editing.sentence import Edit, Sentence

from .networks import KEEP, OFFENDS, WORD_FEATURES, Tagger

CHANGE = 0.5  # a word that is this likely to be changed belongs to a site,
BETWEEN = 0.3  # or this likely between two such words
CULPRIT = 0.6  # a word that is this likely to offend must go
# A needless edit spoils a sentence more often than a doubtful word does, so a second site needs this suspicion.
FURTHER_SITE = 0.6
CERTAIN, NEVER = 0.98, 1e-6


@dataclass
class Reading:
    sentence: Sentence
    states: Tensor  # from the encoder, a row for each word
    spelling: np.ndarray  # the two log odds of each word's spelling
    ruled: list[Edit] = field(init=False)
    rude: list[int] = field(init=False)
    features: Tensor = field(init=False)
    # The tagger sets these.
    actions: np.ndarray = field(init=False)  # the log probabilities of keeping, dropping and replacing
    change: np.ndarray = field(init=False)
    offence: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.ruled = rules(self.sentence.lang).edits(self.sentence)
        self.rude = rules(self.sentence.lang).rude_words(self.sentence)
        rows = [self._features_of(at) for at in range(len(self.sentence))]
        self.features = torch.tensor(rows, dtype=torch.float32).reshape(-1, WORD_FEATURES)

    def sparing(self, harmless: set[int]) -> "Reading":
        """A copy in which these words are sure to stay."""
        spared = copy.copy(self)
        is_harmless = np.isin(np.arange(len(self.sentence)), list(harmless))
        spared.change = np.where(is_harmless, NEVER, self.change)
        spared.offence = np.where(is_harmless, NEVER, self.offence)
        return spared

    def harmless_senses(self) -> set[int]:
        insults = np.flatnonzero(self.offence >= CULPRIT).tolist()
        phrases = [range(edit.start, edit.end) for edit in self.ruled]
        return rules(self.sentence.lang).harmless_senses(self.sentence, insults, phrases)

    def _features_of(self, at: int) -> list[float]:
        sentence, written = self.sentence, rules(self.sentence.lang)
        key, (changed, toxic) = sentence.keys[at], self.spelling[at]
        covering = [edit for edit in self.ruled if edit.start <= at < edit.end]
        return [
            changed / 2,
            2 * expit(changed),
            (changed - self.spelling[:, 0].max()) / 3,
            toxic,
            at in self.rude,
            bool(written.literal.fullmatch(key)),
            bool(written.keep.fullmatch(key)),
            bool(written.bound.fullmatch(key)),
            any(edit.new for edit in covering),
            any(not edit.new for edit in covering),
            sentence.looks_like_name(at),
            sentence.protected[at],
            sentence.breaks[at],
            sentence.breaks[at + 1],
            "*" in key,
            1 / len(sentence) ** 0.5,
        ]


class Site(NamedTuple):
    """A run of words to change, and those among them that any edit must take."""

    start: int
    end: int
    culprits: list[int]
    peak: int
    room: range  # the words between the neighbouring sites


def tagger_inputs(readings: Sequence[Reading], languages: Sequence[int]) -> tuple[Tensor, ...]:
    states = pad_sequence([reading.states for reading in readings], batch_first=True)
    features = pad_sequence([reading.features for reading in readings], batch_first=True)
    lengths = torch.tensor([len(reading.sentence) for reading in readings])
    return states, features, torch.tensor(languages), torch.arange(states.shape[1]) < lengths[:, None]


@torch.no_grad()
def tag(reading: Reading, tagger: Tagger, language: int) -> None:
    """Set the reading's probabilities. A sentence is tagged alone, so that its batch cannot sway the result."""
    has_words = len(reading.sentence) > 0
    logits = tagger(*tagger_inputs([reading], [language]))[0] if has_words else torch.zeros(0, 4)
    reading.actions = logits[:, :OFFENDS].log_softmax(1).numpy()
    reading.change = (1 - np.exp(reading.actions[:, KEEP])).clip(1e-4, 1 - 1e-4)
    reading.offence = logits[:, OFFENDS].sigmoid().numpy()
    for scores in (reading.change, reading.offence):
        scores[reading.rude] = scores[reading.rude].clip(min=CERTAIN)
        scores[np.array(reading.sentence.protected, bool)] = NEVER


def find_sites(reading: Reading) -> list[Site]:
    """The places to edit in a toxic sentence, the worst first. Its most suspect word is always among them."""
    if all(reading.sentence.protected):
        return []
    suspicion = reading.change * np.sqrt(reading.offence)
    worst = int(suspicion.argmax())
    to_change = (reading.change >= CHANGE) | (reading.offence >= CULPRIT)
    to_change[worst] = True
    to_change[1:-1] |= to_change[:-2] & to_change[2:] & (reading.change[1:-1] >= BETWEEN)
    for rule in reading.ruled:
        # What a rule rewrites as one phrase is one site, also where the phrase is split.
        marked = rule.start + np.flatnonzero(to_change[rule.start : rule.end])
        if len(marked) and reading.sentence.can_edit(rule.start, rule.end):
            to_change[marked[0] : marked[-1]] = True
    runs = [
        (start, end)
        for start, end in _runs(reading.sentence, to_change)
        if start <= worst < end or suspicion[start:end].max() >= FURTHER_SITE
    ]
    lows, highs = [0, *(end for _, end in runs[:-1])], [*(start for start, _ in runs[1:]), len(to_change)]
    sites = []
    for (start, end), low, high in zip(runs, lows, highs, strict=True):
        peak = start + int(suspicion[start:end].argmax())
        culprits = [at for at in range(start, end) if at == peak or reading.offence[at] >= CULPRIT]
        sites.append(Site(start, end, culprits, peak, range(low, high)))
    return sorted(sites, key=lambda site: -suspicion[site.peak])


def _runs(sentence: Sentence, chosen: np.ndarray) -> Iterator[tuple[int, int]]:
    """Chosen words in a row, within one sentence and one pair of quotes."""
    start = 0
    for at in range(1, len(sentence) + 1):
        goes_on = at < len(sentence) and chosen[at] and chosen[start] and is_one_span(sentence, start, at + 1)
        if not goes_on:
            if chosen[start]:
                yield start, at
            start = at


def is_one_span(sentence: Sentence, start: int, end: int) -> bool:
    return sentence.can_edit(start, end) and not any(map(STOP.search, sentence.bare_gaps[start + 1 : end]))
