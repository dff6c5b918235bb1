"""Training the adapter. The encoder reads each text once, and the small networks learn from what it read.

The ranker has to learn how far the tagger, the matcher and the memory can be trusted on a new text. So those
three first learn without one fold of the pairs, the ranker learns on that fold, and then they learn from all.
"""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import regex
import torch

from toolkit import ToolkitError
from toolkit.base.console import note, progress
from toolkit.editing.corpus import Aligned, Corpus
from toolkit.editing.gate import LONGEST_PIECE, is_profane
from toolkit.editing.sentence import Sentence

from . import examples, fitting, spelling
from .encoder import Encoder
from .examples import Example
from .memory import Entry, merged, related_forms
from .model import Adapter, Infiller, LanguageData, read_words
from .networks import Networks
from .phrases import describe_phrases, describe_span, phrase_ids
from .settings import InfillSettings
from .tagging import find_sites, tag

RANKER_FOLD = 0
# In log odds. Above the second, a text holds an insult even where a data set calls it neutral.
LOWEST_GATE, HIGHEST_GATE = 1.0, 2.5

_WORD = regex.compile(r"\w{3,20}")


class Trained(NamedTuple):
    adapter: Adapter
    languages: dict[str, LanguageData]
    results: dict[str, Any]


class _Contest(NamedTuple):
    """The proposals for one site: their features, and what each is worth."""

    features: torch.Tensor
    gains: torch.Tensor


def train(corpora: Mapping[str, Corpus], encoder: Encoder, settings: InfillSettings, seed: int) -> Trained:
    trainer = Trainer(corpora, encoder, settings, seed)
    trainer.learn_spelling()
    trainer.read_texts()
    others = set(range(spelling.FOLDS)) - {RANKER_FOLD}
    trainer.learn_edits(others, settings.epochs, rate=2e-3)
    results = trainer.learn_ranking()
    trainer.learn_edits(range(spelling.FOLDS), max(settings.epochs // 2, 1), rate=5e-4)
    trainer.set_gates()
    return Trained(trainer.adapter, trainer.languages, results)


class Trainer:
    def __init__(
        self, corpora: Mapping[str, Corpus], encoder: Encoder, settings: InfillSettings, seed: int
    ) -> None:
        random.seed(seed)
        torch.manual_seed(seed)
        self.encoder = encoder
        self.settings = settings
        self.networks = Networks(encoder.width, len(corpora)).eval()
        self.corpora: dict[str, Corpus] = {}
        self.for_gate: dict[str, list[str]] = {}
        self.languages: dict[str, LanguageData] = {}
        self.words: dict[str, set[str]] = {}
        for index, (lang, corpus) in enumerate(corpora.items()):
            self.for_gate[lang] = corpus.hold_back_neutral(seed, most=settings.read_neutral)
            pairs = [pair for pair in corpus.pairs if pair.hunks and not pair.is_paraphrase()]
            self.corpora[lang] = replace(corpus, pairs=pairs)
            texts = [*corpus.neutral, *corpus.toxic, *(pair.target.text for pair in corpus.pairs[:3000])]
            self.words[lang] = set(_WORD.findall(" ".join(texts).lower()))
            tokens = Counter(chain.from_iterable(encoder.tokenise(texts)))
            self.languages[lang] = LanguageData(
                index=index, entries=[], tokens=dict(tokens.most_common(8000))
            )
        self.examples: list[Example] = []

    @property
    def adapter(self) -> Adapter:
        return Adapter(self.networks, self.spelling_weights)

    def learn_spelling(self) -> None:
        note("Learning from the spelling of words.")
        self.spelling_weights, self.fold_weights = spelling.fit(self.corpora)
        self.pairs: dict[str, list[tuple[Aligned, np.ndarray]]] = {}
        for lang, corpus in self.corpora.items():
            words = sorted({"", *(key for pair in corpus.pairs for key in pair.source.keys)})
            logits = spelling.logits(self.spelling_weights, [(lang, key) for key in words])[:, 0]
            by_key = dict(zip(words, logits, strict=True))
            odds = [np.array([by_key[key] for key in pair.source.keys]) for pair in corpus.pairs]
            self.pairs[lang] = [
                (examples.with_whole_idioms(pair, own), own)
                for pair, own in zip(corpus.pairs, odds, strict=True)
            ]

    def read_texts(self) -> None:
        """Run the encoder on the pairs and harmless texts that the networks learn from."""
        texts = [text for lang in self.corpora for text in self._texts_to_read(lang)]
        with progress("Reading the texts", len(texts)) as advance:
            for fold, weights in enumerate(self.fold_weights):
                own = [(sentence, pair) for sentence, pair, text in texts if spelling.fold_of(text) == fold]
                for at in range(0, len(own), 256):
                    sentences, pairs = zip(*own[at : at + 256], strict=True)
                    for reading, pair in zip(
                        read_words(sentences, self.encoder, weights), pairs, strict=True
                    ):
                        self.examples.append(
                            examples.toxic_example(reading, pair)
                            if pair
                            else examples.harmless_example(reading)
                        )
                    advance(len(sentences))
        sample = random.sample(self.examples, min(len(self.examples), 2000))
        if sample:
            self.networks.tagger.standardise.fit(torch.cat([example.reading.states for example in sample]))

    def learn_edits(self, folds: Collection[int], epochs: int, rate: float) -> None:
        """Train the tagger and the matcher, and fill the memory, from the pairs of these folds."""
        note("Learning which words to change, and what to put in their place.")
        chosen = [each for each in self.examples if not each.pair or _fold(each.pair) in folds]
        matches = [found for lang in self.corpora if (found := self._matches(lang, chosen))]
        if not matches:
            raise _too_few_pairs()
        indices = {lang: data.index for lang, data in self.languages.items()}
        fitting.fit_tagger(self.networks.tagger, chosen, indices, epochs, rate)
        matcher = self.networks.matcher
        if RANKER_FOLD not in folds:
            matcher.standardise_span.fit(torch.cat([own.spans for own in matches]))
            matcher.standardise_phrase.fit(torch.cat([own.phrases for own in matches]))
        fitting.fit_matcher(matcher, matches, epochs, rate / 3)
        for lang, data in self.languages.items():
            data.entries = self._entries(lang, folds)
            data.forms = related_forms(data.entries, self.words[lang])

    def learn_ranking(self) -> dict[str, Any]:
        """Train the ranker on the fold that the other parts have not seen, and say how well they do there."""
        unseen = [each for each in self.examples if each.pair and _fold(each.pair) == RANKER_FOLD]
        contests: list[_Contest] = []
        with progress("Proposing edits", len(unseen)) as advance:
            for lang in self.corpora:
                own = [each for each in unseen if each.reading.sentence.lang == lang]
                contests += self._contests(self.infiller(lang), own)
                advance(len(own))
        if not contests:
            raise _too_few_pairs()
        random.shuffle(contests)
        note("Learning to rank the edits.")
        features, gains = [each.features for each in contests], [each.gains for each in contests]
        fitting.fit_ranker(self.networks.ranker, features, gains)
        return {"validation_pairs": len(unseen), "changed_words_f1": round(_word_f1(unseen), 3)}

    def set_gates(self) -> None:
        note("Setting the gates.")
        for lang, data in self.languages.items():
            gate = self.infiller(lang).lowest_gate(self.for_gate[lang], self.settings.untouched)
            data.gate = round(min(max(gate, LOWEST_GATE), HIGHEST_GATE), 2)

    def infiller(self, lang: str) -> Infiller:
        return Infiller(lang, self.languages[lang], self.adapter, self.encoder)

    def _texts_to_read(self, lang: str) -> list[tuple[Sentence, Aligned | None, str]]:
        """Each sentence with its pair, if it is toxic, and with the text that decides its fold."""
        settings = self.settings
        pairs = [pair for pair, _ in self.pairs[lang]]
        pairs.sort(key=lambda pair: (not pair.is_own, not pair.is_minimal))
        texts: list[tuple[Sentence, Aligned | None, str]] = [
            (pair.source, pair, pair.source.text) for pair in pairs[: settings.read_pairs]
        ]
        # A rewrite is a harmless text on the same topic as its input, so it shows just what offends.
        texts += [(pair.target, None, pair.source.text) for pair in pairs[: settings.read_neutral // 3]]
        neutral = (Sentence(text, lang) for text in self.corpora[lang].neutral[: settings.read_neutral])
        texts += [(sentence, None, sentence.text) for sentence in neutral if not is_profane(sentence)]
        return [text for text in texts if len(text[0]) and len(text[0].text) <= LONGEST_PIECE]

    def _entries(self, lang: str, folds: Collection[int]) -> list[Entry]:
        own = [(pair, odds) for pair, odds in self.pairs[lang] if _fold(pair) in folds]
        found = [entry for pair, odds in own for entry in examples.entries(pair, odds)]
        # Among many crowd-written edits, a replacement that occurs once is mostly a slip or a paraphrase.
        uses = Counter(entry.new for entry in found)
        is_plentiful = len(own) > 5000
        return merged(
            entry
            for entry in found
            if not is_plentiful or entry.weight > examples.CROWD_WEIGHT or uses[entry.new] > 1
        )

    def _matches(self, lang: str, chosen: Sequence[Example]) -> fitting.Matches | None:
        spans, targets = [], []
        phrases = {"": 0}
        for reading, pair, _, _ in chosen:
            if pair and reading.sentence.lang == lang:
                for hunk in examples.offensive_hunks(pair, reading.spelling[:, 0]):
                    if examples.is_memorable(pair, hunk):
                        spans.append(describe_span(reading.sentence, reading.states, hunk.start, hunk.end))
                        targets.append(phrases.setdefault(pair.replacement(hunk), len(phrases)))
        if not spans:
            return None
        described = describe_phrases(self.encoder, phrase_ids(self.encoder, list(phrases), lang))
        return fitting.Matches(torch.stack(spans), described, torch.tensor(targets))

    def _contests(self, infiller: Infiller, unseen: Sequence[Example]) -> list[_Contest]:
        places, pairs = [], []
        for reading, pair, _, _ in unseen:
            tag(reading, self.networks.tagger, infiller.data.index)
            for site in find_sites(reading):
                if pair and site.peak in pair.changed():
                    places.append((reading, site))
                    pairs.append(pair)
        contests = [
            _Contest(proposals.features, examples.gains(pair, site, proposals, infiller.proposer))
            for (_, site), pair, proposals in zip(places, pairs, infiller.propose(places), strict=True)
        ]
        return [contest for contest in contests if contest.gains.any()]


def _fold(pair: Aligned) -> int:
    return spelling.fold_of(pair.source.text)


def _word_f1(tagged: Sequence[Example]) -> float:
    """How well the sites agree with the words that the pairs changed."""
    both = total = 0
    for reading, pair, _, _ in tagged:
        found = {at for site in find_sites(reading) for at in range(site.start, site.end)}
        changed = pair.changed() if pair else set()
        both += len(found & changed)
        total += len(found) + len(changed)
    return 2 * both / max(total, 1)


def _too_few_pairs() -> ToolkitError:
    return ToolkitError(
        "There are too few pairs with small edits to train infill. Give at least 50 in which a few words change."
    )
