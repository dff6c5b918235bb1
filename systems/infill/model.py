"""The trained adapter, and editing one language's sentences with it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from scipy.special import logit

from toolkit.base.files import Stored
from toolkit.editing.gate import SentenceEditor
from toolkit.editing.sentence import Edit, Sentence

from . import spelling
from .encoder import Encoder
from .filling import Filler
from .memory import Entry, Memory
from .networks import Networks
from .proposals import Proposals, Proposer
from .tagging import CULPRIT, Reading, Site, find_sites, tag

WEIGHTS = "weights.safetensors"
FINALISTS = 5
LONGEST_LEAD = 2.2  # log odds. A proposal that is further behind the favourite is no finalist
# What is added to the ranker's log odds. The ranker learns to repeat the pairs' very edits, and these were set on
# a model-labelled reading of which finalists are acceptable.
FIT_WEIGHT, RULE_BONUS, FAR_FETCHED = 0.2, 0.7, 1.5
ALTERNATIVES = 2
STEM = 5  # the letters that a word shares with its inflections
LAST_RESORT = 0.03  # even a toxic text stays if none of its words is this likely to offend


class LanguageData(Stored):
    """What the adapter holds for one language, beside the weights that all share."""

    index: int  # its row in the tagger's table of languages
    entries: list[Entry]
    forms: list[str] = []  # other forms of the words in the replacements
    tokens: dict[int, int]  # how often its texts use each of the encoder's tokens
    gate: float = 0


class Adapter(NamedTuple):
    networks: Networks
    spelling_weights: np.ndarray

    @classmethod
    def read(cls, folder: Path, width: int) -> Self:
        tensors = safetensors.torch.load((folder / WEIGHTS).read_bytes())
        spelling_weights = tensors.pop("spelling").numpy()
        networks = Networks(width, len(tensors["tagger.language.weight"]))
        networks.load_state_dict(tensors)
        return cls(networks.eval(), spelling_weights)

    def to_bytes(self) -> bytes:
        tensors = {name: tensor.half() for name, tensor in self.networks.state_dict().items()}
        return safetensors.torch.save(tensors | {"spelling": torch.from_numpy(self.spelling_weights)})


class Infiller(SentenceEditor[Reading]):
    def __init__(self, lang: str, data: LanguageData, adapter: Adapter, encoder: Encoder) -> None:
        self.lang = lang
        self.gate = data.gate
        self.data = data
        self.networks, self.spelling_weights = adapter
        self.encoder = encoder
        self.filler = Filler(encoder, data.tokens)

    @cached_property
    def proposer(self) -> Proposer:
        memory = Memory(self.lang, self.data.entries, self.data.forms)
        return Proposer(self.lang, memory, self.encoder, self.networks.matcher, self.spelling_weights)

    def read(self, sentences: Sequence[Sentence]) -> list[Reading]:
        readings = read_words(sentences, self.encoder, self.spelling_weights)
        for reading in readings:
            tag(reading, self.networks.tagger, self.data.index)
        return readings

    def alarm(self, reading: Reading) -> float:
        return float(logit(self._without_doubtful(reading).offence.clip(1e-6, 1 - 1e-6).max(initial=1e-6)))

    def rewrite(self, readings: Sequence[Reading], all_toxic: bool) -> list[list[str]]:
        readings = list(map(_without_literal if all_toxic else self._without_doubtful, readings))
        sites = [find_sites(each) if each.offence.max(initial=0) > LAST_RESORT else [] for each in readings]
        places = [(reading, site) for reading, own in zip(readings, sites, strict=True) for site in own]
        ranked = iter(self.rank(places))
        return [
            _rewrites(reading.sentence, own, [next(ranked) for _ in own])
            for reading, own in zip(readings, sites, strict=True)
        ]

    def propose(self, places: Sequence[tuple[Reading, Site]]) -> list[Proposals]:
        gaps = self.filler.gaps([(reading.sentence, site.start, site.end) for reading, site in places])
        return [self.proposer.propose(*place, gap) for place, gap in zip(places, gaps, strict=True)]

    @torch.no_grad()
    def finalists(self, reading: Reading, proposals: Proposals) -> dict[Edit, float]:
        """The ranker's favourites that give distinct texts, each with its score."""
        ruled = {edit._replace(cost=0) for edit in reading.ruled}
        ranked = self.networks.ranker(proposals.features).tolist()
        scores = dict(zip(proposals.edits, ranked, strict=True))
        for edit in ruled.intersection(scores):
            scores[edit] += RULE_BONUS
        for edit in proposals.far_fetched:
            scores[edit] -= FAR_FETCHED
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:FINALISTS]
        by_text = {reading.sentence.apply([edit]): edit for edit in reversed(best)}
        return {
            edit: scores[edit] for edit in by_text.values() if scores[edit] >= scores[best[0]] - LONGEST_LEAD
        }

    def rank(self, places: Sequence[tuple[Reading, Site]]) -> list[list[Edit]]:
        """Each site's finalists, best first. Where there are several, their fit in the sentence counts too."""
        proposals = self.propose(places)
        finalists = [
            _split_idiom(reading, site) or self.finalists(reading, own)
            for (reading, site), own in zip(places, proposals, strict=True)
        ]
        contested = [(at, edit) for at, scores in enumerate(finalists) if len(scores) > 1 for edit in scores]
        fits = self.filler.fit([(places[at][0].sentence, edit) for at, edit in contested])
        for (at, edit), fit in zip(contested, fits, strict=True):
            finalists[at][edit] += FIT_WEIGHT * fit
        return [sorted(scores, key=scores.__getitem__, reverse=True) for scores in finalists]

    @cached_property
    def _edited_stems(self) -> set[str]:
        phrases = (entry.old for entry in self.data.entries)
        return {key[:STEM] for phrase in set(phrases) for key in Sentence(phrase, self.lang).keys}

    def _without_doubtful(self, reading: Reading) -> Reading:
        """For a text that may be harmless: spare names, harmless senses, and words that only resemble an insult."""
        sentence = reading.sentence
        known = {*reading.rude, *(at for edit in reading.ruled for at in range(edit.start, edit.end))}
        lookalikes = {
            at
            for at, key in enumerate(sentence.keys)
            if at not in known and (key[:STEM] not in self._edited_stems or sentence.looks_like_name(at))
        }
        attested = reading.sparing(lookalikes)
        return attested.sparing(attested.harmless_senses())


def _without_literal(reading: Reading) -> Reading:
    """For a toxic text: spare harmless senses, unless nothing else offends."""
    spared = reading.sparing(reading.harmless_senses())
    return spared if spared.offence.max(initial=0) >= CULPRIT else reading


def _split_idiom(reading: Reading, site: Site) -> dict[Edit, float]:
    """A rule that carries an idiom's object over, as in `pissed my boss off`, has no rival: no memory can do that."""
    for edit in reading.ruled:
        inner = set(reading.sentence.keys[edit.start + 1 : edit.end - 1])
        meets_site = any(edit.start <= at < edit.end for at in site.culprits)
        carries_over = bool(inner) and inner <= set(edit.new.split())
        if meets_site and carries_over and reading.sentence.can_edit(edit.start, edit.end):
            return {edit: 0}
    return {}


def read_words(
    sentences: Sequence[Sentence], encoder: Encoder, spelling_weights: np.ndarray
) -> list[Reading]:
    """The sentences with all that the tagger needs to know of their words."""
    words = [(sentence.lang, key) for sentence in sentences for key in sentence.keys]
    logits = spelling.logits(spelling_weights, words) if words else np.zeros((0, 2))
    by_sentence = np.split(logits, np.cumsum([len(sentence) for sentence in sentences]))
    return [
        Reading(*each) for each in zip(sentences, encoder.word_states(sentences), by_sentence, strict=False)
    ]


def _rewrites(sentence: Sentence, sites: list[Site], ranked: list[list[Edit]]) -> list[str]:
    """The sentence with each site's best edit, and then with the runners-up at its worst site."""
    if not sites:
        return [sentence.text]
    worst, *others = ranked
    plans = (_plan(sites, [[edit], *others]) for edit in worst[: 1 + ALTERNATIVES])
    return [sentence.apply(plan) for plan in plans]


def _plan(sites: list[Site], ranked: list[list[Edit]]) -> list[Edit]:
    """Disjoint edits. A culprit that none of them takes is dropped."""
    plan: list[Edit] = []
    taken: set[int] = set()
    for site, edits in zip(sites, ranked, strict=True):
        if best := next((edit for edit in edits if taken.isdisjoint(range(edit.start, edit.end))), None):
            plan.append(best)
            taken.update(range(best.start, best.end))
        plan += [Edit(at, at + 1, "") for at in site.culprits if at not in taken]
        taken.update(site.culprits)
    return plan
