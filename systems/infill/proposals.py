"""Proposing edits for a site, each with the features by which it is ranked."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn.functional import normalize

from toolkit.editing.rules import FITTED_COST, rules
from toolkit.editing.sentence import Edit, Sentence

from . import spelling
from .encoder import Encoder
from .memory import Memory, Recall
from .networks import DROP, REPLACE, Matcher
from .phrases import Phrase, describe_phrases, describe_span, phrase_ids
from .tagging import Reading, Site, is_one_span

REACH = 3  # the words that a span may take on either side of its site
LIKELY_SPANS = 4
UNLIKELY = (
    3.5  # log odds below the best span, from which only a span that the memory or a rule knows is tried
)
MATCHES = 8  # the matcher's favourites that are proposed for a span
RUDE_REPLACEMENT = 0.0  # log odds. A replacement with a word above this is never proposed

Span = tuple[int, int]


class Gap(NamedTuple):
    """What the masked language model expects in place of a site."""

    log_probabilities: dict[int, float]  # by token
    fills: list[str]  # its favourite words


class Proposals(NamedTuple):
    edits: list[Edit]
    features: Tensor
    far_fetched: set[Edit]  # replacements that neither a rule nor a precedent backs


class Proposer:
    """Proposals come from the memory, the matcher, the written rules and the masked language model."""

    def __init__(
        self, lang: str, memory: Memory, encoder: Encoder, matcher: Matcher, weights: np.ndarray
    ) -> None:
        self.lang = lang
        self.memory = memory
        self.encoder = encoder
        self.matcher = matcher
        self.spelling_weights = weights
        self._remembered = self._describe(memory.replacements)
        self._vectors = torch.stack([phrase.vector for phrase in self._remembered.values()])

    def spans(self, reading: Reading, site: Site) -> list[Span]:
        """Those that the tagger favours, and those that the memory or a rule knows. All hold the culprits."""
        sentence, first, last = reading.sentence, site.culprits[0], site.culprits[-1] + 1
        starts = range(max(site.start - REACH, site.room.start), first + 1)
        ends = range(last, min(site.end + REACH, site.room.stop) + 1)
        possible = [span for span in product(starts, ends) if is_one_span(sentence, *span)]
        possible.sort(key=lambda span: -_tag_score(reading, span))
        known = [span for span in possible if self.memory.knows(sentence.phrase(*span))]
        ruled = [
            (min(edit.start, first), max(edit.end, last))
            for edit in reading.ruled
            if edit.start <= site.peak < edit.end
        ]
        ruled = [span for span in ruled if sentence.can_edit(*span)]
        lowest = _tag_score(reading, possible[0]) - UNLIKELY
        likely = [span for span in possible[:LIKELY_SPANS] if _tag_score(reading, span) >= lowest]
        return list(dict.fromkeys([*likely, *known[:LIKELY_SPANS], *ruled]))

    @torch.no_grad()
    def propose(self, reading: Reading, site: Site, gap: Gap) -> Proposals:
        sentence, spans = reading.sentence, self.spans(reading, site)
        described = torch.stack([describe_span(sentence, reading.states, *span) for span in spans])
        vectors = self.matcher.spans(described)
        matches = vectors @ self._vectors.T
        meanings = self._direction(described[:, self.encoder.width : 2 * self.encoder.width])
        guesses = rules(self.lang).guesses(sentence)
        culprits = {sentence.keys[at] for at in site.culprits}

        edits, features, far_fetched = [], [], set()
        for at, recall in enumerate(self.memory.recall(sentence, spans, site.peak)):
            span = spans[at]
            sources = _Sources(span, reading.ruled, guesses, site, recall, gap)
            favourites = matches[at].topk(min(MATCHES, matches.shape[1])).indices.tolist()
            remembered = [self.memory.replacements[index] for index in (*recall.likely, *favourites)]
            phrases = self.phrases(["", *remembered, *sources.texts()])
            of_span = _span_features(reading, span, _tag_score(reading, spans[0]))
            total = float(matches[at].logsumexp(0))
            for new, phrase in phrases.items():
                if phrase.offence > RUDE_REPLACEMENT or culprits.intersection(phrase.keys):
                    continue
                edits.append(Edit(*span, new))
                if new and not sources.backs(new, self.memory):
                    far_fetched.add(edits[-1])
                match = max(float(vectors[at] @ phrase.vector) - total, -15)
                likeness = float(meanings[at] @ phrase.meaning) if new else 0
                of_phrase = _phrase_features(sentence, span, phrase, gap)
                features.append([*of_span, *sources.features(new, self.memory), match, likeness, *of_phrase])
        return Proposals(edits, torch.from_numpy(np.array(features, np.float32)), far_fetched)

    def phrases(self, texts: Sequence[str]) -> dict[str, Phrase]:
        others = self._describe([text for text in dict.fromkeys(texts) if text not in self._remembered])
        return {text: others.get(text) or self._remembered[text] for text in texts}

    @torch.no_grad()
    def _describe(self, texts: Sequence[str]) -> dict[str, Phrase]:
        if not texts:
            return {}
        ids = phrase_ids(self.encoder, texts, self.lang)
        described = describe_phrases(self.encoder, ids)
        vectors, meanings = (
            self.matcher.phrases(described),
            self._direction(described[:, : self.encoder.width]),
        )
        keys = [Sentence(text, self.lang).keys for text in texts]
        words = sorted({"", *(key for own in keys for key in own)})
        logits = spelling.logits(self.spelling_weights, [(self.lang, key) for key in words])[:, 0]
        offence = {
            key: np.inf if rules(self.lang).is_rude(key) else odds
            for key, odds in zip(words, logits, strict=True)
        }
        return {
            text: Phrase(own, tokens, vector, meaning, max((offence[key] for key in own), default=-5))
            for text, own, tokens, vector, meaning in zip(texts, keys, ids, vectors, meanings, strict=True)
        }

    def _direction(self, embeddings: Tensor) -> Tensor:
        return normalize(embeddings - self.matcher.standardise_phrase.mean[: self.encoder.width], dim=1)


class _Sources:
    """Who proposes each replacement of one span."""

    def __init__(
        self, span: Span, ruled: list[Edit], guesses: list[Edit], site: Site, recall: Recall, gap: Gap
    ) -> None:
        inside = [edit for edit in ruled if span[0] <= edit.start and edit.end <= span[1]]
        self.exact = {edit.new: edit for edit in inside if edit[:2] == span}
        self.inside = [edit.new for edit in inside]
        self.guessed = [edit.new for edit in guesses if edit.start == site.peak]
        self.recall = recall
        self.fills = gap.fills

    def texts(self) -> list[str]:
        return [*self.inside, *self.guessed, *self.recall.inflected, *self.fills]

    def backs(self, new: str, memory: Memory) -> bool:
        origins = [
            index for index in (memory.index.get(new), self.recall.inflected.get(new)) if index is not None
        ]
        return new in self.inside or new in self.guessed or bool(self.recall.has_precedent[origins].any())

    def features(self, new: str, memory: Memory) -> list[float]:
        index = self.recall.inflected.get(new, memory.index.get(new))
        if new in memory.index and self.recall.evidence[memory.index[new], 0]:
            index = memory.index[new]  # it has replaced this very phrase
        evidence = (
            self.recall.evidence[index] if index is not None else np.zeros(self.recall.evidence.shape[1])
        )
        return [
            *evidence,
            new in memory.index,
            new in self.recall.inflected,
            new in self.exact,
            new in self.exact and self.exact[new].cost <= FITTED_COST,
            new in self.inside,
            new in self.guessed,
            new in self.fills,
        ]


def _tag_score(reading: Reading, span: Span) -> float:
    """The log odds that just these words change, up to a constant."""
    return float(logit(reading.change[slice(*span)]).sum())


def _span_features(reading: Reading, span: Span, best_score: float) -> list[float]:
    sentence, (start, end) = reading.sentence, span
    actions = reading.actions[start:end]
    return [
        max(_tag_score(reading, span) - best_score, -10),
        np.log(end - start),
        float(np.clip(actions[:, DROP] - actions[:, REPLACE], -6, 6).mean()),
        float((1 - reading.change[start:end]).sum()),
        sentence.breaks[start],
        sentence.breaks[end],
        end - start == len(sentence),
        rules(sentence.lang).strands(*sentence.around(start, end)),
        any(edit.start < end and start < edit.end and edit[:2] != span for edit in reading.ruled),
    ]


def _phrase_features(sentence: Sentence, span: Span, phrase: Phrase, gap: Gap) -> list[float]:
    old, new = sentence.keys[slice(*span)], phrase.keys or [""]
    left, right = sentence.around(*span)
    expected = max(gap.log_probabilities.get(phrase.ids[0], -15), -15) if phrase.ids else 0
    return [
        not phrase.keys,
        np.log1p(len(phrase.ids)),
        np.log1p(len(phrase.ids) - len(phrase.keys)) if len(phrase.ids) > len(phrase.keys) else 0,
        np.log((len(phrase.keys) + 1) / (len(old) + 1)),
        max(phrase.offence, -5),
        expected,
        expected * (len(phrase.ids) == 1),
        sum(key in old for key in new),
        old[-1][-1:] == new[-1][-1:],
        old[-1][-2:] == new[-1][-2:],
        old[0][:2] == new[0][:2],
        left in new or right in new,
    ]
