"""Editing one language's sentences: the alarm, and the choice among a few rewrites by expected J."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from evaluation.metrics import formulas
from evaluation.quick.classifier import Classifier, p_neutral
from toolkit.editing.gate import SentenceEditor
from toolkit.editing.rules import rules
from toolkit.editing.sentence import Edit, Sentence
from toolkit.task.rows import Row

from .model import CERTAIN, SUSPECT, TOXIC, Model
from .proposals import Proposer
from .search import edited_words, harm, other_plans, plans

NEAR = 20  # words on either side, so that a long polite text does not drown an insult
VERDICT = 0.5  # the classifier's weight in an alarm
NO_SUSPECT = 50  # taken off the alarm of a sentence without a suspect word, so that it passes any gate
ATTESTED = 0.3  # the bonus from which the training data count as having met a word as an insult
MISSED = 0.35  # the cost of a toxic word that stays in, whatever the classifier makes of it
HARMLESS = 0.001  # the score of a suspect word that turns out to be harmless
LAST_RESORT = 0.05  # a toxic sentence loses its worst word, unless even that one scores below this
NOISE = 0.08  # a score up to this says nothing
DOUBTFUL, DISCOUNT = 0.6, 0.8  # beside a certain insult, a score up to the first is multiplied by the second
MOST_LIFT = 2.5  # the most that scores are multiplied by because their sentence is toxic


class Reading(NamedTuple):
    sentence: Sentence
    scores: list[float]  # without names, harmless senses, and words that only resemble an insult
    scores_if_toxic: list[float]  # for a text that is known to be toxic
    alarm: float


class LanguageEditor(SentenceEditor[Reading]):
    def __init__(self, model: Model, classifier: Classifier, alternatives: int = 0) -> None:
        """Up to `alternatives` more rewrites come last, for a pool that has a better judge than this one."""
        self.lang = model.lang
        self.gate = model.gate
        self.model = model
        self.classifier = classifier
        self.alternatives = alternatives

    def read(self, sentences: Sequence[Sentence]) -> list[Reading]:
        """The alarm comes from the worst word, and from the classifier's verdict on the words near it."""
        readings, near = [], []
        for sentence, scores in zip(sentences, self.model.toxicity(sentences, self.classifier), strict=True):
            literal, lookalikes = self._doubts(sentence, scores)
            careful, if_toxic = _without(scores, literal | lookalikes), _without(scores, literal)
            if max(if_toxic, default=0) < TOXIC:
                if_toxic = scores  # nothing else offends, so the literal words do
            worst = int(np.argmax([*careful, 0]))
            near.append(Row(sentence.excerpt(worst, NEAR), self.lang))
            readings.append((sentence, careful, if_toxic))
        worst_scores = np.clip([max(careful, default=0) for _, careful, _ in readings], 1e-4, 0.99)
        alarms = np.log(worst_scores / (1 - worst_scores)) + VERDICT * self.classifier.logits(near)
        alarms[worst_scores < SUSPECT] -= NO_SUSPECT
        return [Reading(*reading, alarm) for reading, alarm in zip(readings, alarms.tolist(), strict=True)]

    def alarm(self, reading: Reading) -> float:
        return reading.alarm

    def rewrite(self, readings: Sequence[Reading], all_toxic: bool) -> list[list[str]]:
        pools, extras = [], []
        for reading in readings:
            sentence = reading.sentence
            scores = _given_toxic(reading.scores_if_toxic if all_toxic else reading.scores)
            edits = Proposer(self.model, sentence, scores).edits()
            pools.append(_costs(sentence, scores, plans(sentence, scores, edits)))
            others = islice(other_plans(sentence, scores, edits), self.alternatives)
            extras.append([sentence.apply(plan) for plan in others if plan])

        texts = [
            text
            for reading, pool in zip(readings, pools, strict=True)
            for text in (reading.sentence.text, *pool)
        ]
        neutrality = dict(
            zip(texts, p_neutral(self.classifier.logits([Row(t, self.lang) for t in texts])), strict=True)
        )
        ranked = []
        for reading, pool, more in zip(readings, pools, extras, strict=True):
            text = reading.sentence.text
            sta = self._expected_sta(np.array([neutrality[output] for output in pool]), neutrality[text])
            expected = dict(zip(pool, np.log(sta) - list(pool.values()), strict=True))
            ranked.append([*sorted(pool, key=expected.__getitem__, reverse=True), *more] or [text])
        return ranked

    def _doubts(self, sentence: Sentence, scores: list[float]) -> tuple[set[int], set[int]]:
        """The suspect words that are used in a harmless sense, and those that only resemble an insult."""
        suspects = [at for at, score in enumerate(scores) if score > NOISE]
        if not suspects:
            return set(), set()
        written, phrases = rules(self.lang), list(self.model.known_phrases(sentence))
        known = {*written.rude_words(sentence), *chain.from_iterable(phrases)}
        lookalikes = {
            at
            for at in suspects
            if at not in known
            and (self.model.bonus(sentence.keys[at]) < ATTESTED or sentence.looks_like_name(at))
        }
        insults = [at for at in suspects if scores[at] >= TOXIC and at not in lookalikes]
        return written.harmless_senses(sentence, insults, phrases).intersection(suspects), lookalikes

    def _expected_sta(self, neutrality: np.ndarray, of_input: float) -> np.ndarray:
        """The official STA, averaged over likely references."""
        references = self.model.references
        wins = np.interp(neutrality, references, np.linspace(0, 1, len(references)))
        return formulas.sta(neutrality, neutrality >= of_input, wins).clip(min=1e-9)


def _without(scores: list[float], harmless: set[int]) -> list[float]:
    return [HARMLESS if at in harmless else score for at, score in enumerate(scores)]


def _given_toxic(scores: list[float]) -> list[float]:
    """The scores once it is known that at least one of the words offends."""
    worst = max(scores, default=0)
    if worst >= CERTAIN:  # that one explains the alarm, so doubtful words are less suspect
        return [score if score > DOUBTFUL else DISCOUNT * score for score in scores]
    any_offends = 1 - math.prod(1 - score for score in scores if score > NOISE)
    lifted = [score / max(any_offends, 1 / MOST_LIFT) if score > NOISE else score for score in scores]
    if worst > LAST_RESORT:
        at = scores.index(worst)
        lifted[at] = max(lifted[at], TOXIC)
    return lifted


def _costs(sentence: Sentence, scores: list[float], plans: Iterable[list[Edit]]) -> dict[str, float]:
    """The text that each plan gives, with the cost of its edits and of what it leaves in.

    The sentence is toxic, so a plan counts only if it edits, and no plan may leave more profanity than another.
    """
    rude = set(rules(sentence.lang).rude_words(sentence))
    found = []
    for plan in filter(None, plans):
        edited = edited_words(plan)
        left_in = sum(harm(score) ** 2 for at, score in enumerate(scores) if at not in edited)
        found.append(
            (len(rude - edited), sentence.apply(plan), sum(edit.cost for edit in plan) + MISSED * left_in)
        )
    fewest = min((rude_left for rude_left, _, _ in found), default=0)
    return {text: cost for rude_left, text, cost in reversed(found) if rude_left == fewest}
