"""Proposing edits, putting them together into a few candidates, and ranking those by expected J."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from evaluation.metrics import formulas
from evaluation.quick.classifier import Classifier, p_neutral
from toolkit.task.rows import Row, why_unusable

from .model import CERTAIN, SUSPECT, TOXIC, Model, alarms, rules
from .text import EDGE, Edit, Sentence

LONGEST = 8  # words in one edit
LOWEST_GATE = 0.0  # below this alarm, edits are to words that are more likely harmless than not
# Costs are losses of log(SIM x FL).
LOST_WORD = 0.02  # for each harmless word dropped, x 4 if it is one to keep,
LOST_TEXT = 0.9  # and for its share of the text
CLUMSY_CUT = 0.055  # for each unit of surprise that a person would just drop the words
BAD_SEAM = 0.05  # for each unit by which two new neighbours are rarer together than by chance
STRANDED = 0.15  # for leaving an article, preposition or the like with nothing to lean on
MISSED = 0.35  # for a toxic word that stays in, whatever the classifier makes of it
OVERRULED = 0.12  # for cutting from a clause what a rule would reword, or part of what it would drop
GUESS = 0.09  # for a stand-in that is chosen by a word's ending
WORTH_A_GUESS = 0.6  # a stand-in for a harmless word is nonsense, so the word must be this likely to offend
# What a toxic word left in costs: from a light edit to a thorough one.
STRICTNESS = (0.15, 0.4, 1.0)


def rewrite(
    texts: Sequence[str], model: Model, judge: Classifier, gate: bool = True, alternatives: int = 0
) -> list[list[str]]:
    """Each text's candidates, best first. A text that raises no alarm leads its own list.

    Up to `alternatives` more come last, for a pool that has a better judge than this one.
    """
    sentences = [Sentence(text, model.lang) for text in texts]
    toxicity = model.toxicity(texts, sentences, judge)
    pools, others = [], []
    for text, sentence, scores in zip(texts, sentences, map(_given_toxic, toxicity), strict=True):
        edits = propose(model, sentence, scores)
        pools.append(_pool(text, sentence, scores, model, [[], *plans(sentence, scores, edits)]))
        others.append(
            _pool(text, sentence, scores, model, islice(detours(sentence, scores, edits), alternatives))
        )
    logits = judge.logits([Row(text, model.lang) for pool in pools for text in pool])
    ranked, at = [], 0
    for text, alarm, pool, more in zip(texts, alarms(sentences, toxicity, judge), pools, others, strict=True):
        own, at = logits[at : at + len(pool)], at + len(pool)
        expected = dict(zip(pool, np.log(_expected_sta(own, model)) - list(pool.values()), strict=True))
        if alarm <= (model.gate if gate else LOWEST_GATE):
            expected[text] = math.inf
        ranked.append(list(dict.fromkeys([*sorted(pool, key=lambda candidate: -expected[candidate]), *more])))
    return ranked


def _given_toxic(scores: list[float]) -> list[float]:
    """Candidates matter only where the text is toxic, and then at least one of its words offends."""
    if max(scores, default=0) >= CERTAIN:  # that one explains the alarm, so doubtful words are less suspect
        return [score if score > 0.6 else 0.8 * score for score in scores]
    some = 1 - math.prod(1 - score for score in scores if score > 0.08)
    return [score / max(some, 0.4) if score > 0.08 else score for score in scores]


def _pool(
    text: str, sentence: Sentence, scores: list[float], model: Model, plans: Iterable[list[Edit]]
) -> dict[str, float]:
    """The text that each plan gives, with the cost of its edits and of what it leaves in."""
    pool: dict[str, float] = {}
    for plan in plans:
        edited = {at for edit in plan for at in range(edit.start, edit.end)}
        left_in = sum(harm(score) ** 2 for at, score in enumerate(scores) if at not in edited)
        output = sentence.apply(plan) if plan else text
        if plan and (why_unusable(output) or not any(map(str.isalnum, output))):
            output = rules(model.lang).objection  # the text was nothing but abuse
        pool.setdefault(output, sum(edit.cost for edit in plan) + MISSED * left_in)
    return pool


def _expected_sta(logits: np.ndarray, model: Model) -> np.ndarray:
    """The official STA, averaged over likely references. The first logit is the input's."""
    p = p_neutral(logits)
    wins = np.interp(p, model.references, np.linspace(0, 1, len(model.references)))
    return formulas.sta(p, p >= p[0], wins).clip(min=1e-9)


def spans(sentence: Sentence, scores: list[float]) -> Iterator[tuple[int, int]]:
    """What might go: suspect words with up to two neighbours, or their clause. No toxic neighbour stays."""
    for start in range(len(scores)):
        suspects = 0
        for end in range(start + 1, min(start + LONGEST, len(scores)) + 1):
            suspects += scores[end - 1] >= SUSPECT
            opens, closes = sentence.breaks[start], sentence.breaks[end]
            if suspects and (end - start - suspects <= 2 or (opens and closes)):
                whole = (opens or scores[start - 1] < TOXIC) and (closes or scores[end] < TOXIC)
                if whole or end - start == LONGEST:
                    yield start, end
            if closes:
                break


def propose(model: Model, sentence: Sentence, scores: list[float]) -> list[Edit]:
    """Deletions and replacements, each with its cost."""
    written, sizes = rules(model.lang), [len(word) + 1 for word in sentence.words]
    total = min(sum(sizes), 200)  # a word of a long text matters as much as it does to its sentence
    worth = [
        (1 - score) ** 2 * (LOST_WORD * (1 if score else 4) + LOST_TEXT * size / total)
        for score, size in zip(scores, sizes, strict=True)
    ]

    ruled = [edit for edit in written.edits(sentence) if max(scores[edit.start : edit.end]) >= SUSPECT]
    rule_at = {at: edit for edit in ruled for at in range(edit.start, edit.end)}
    guesses = written.matches(sentence, written.guess, " ")
    swaps = ruled + [edit._replace(cost=GUESS) for edit in guesses if scores[edit.start] >= WORTH_A_GUESS]
    for start in range(len(scores)):
        for end in range(start + 1, min(start + 5, len(scores)) + 1):
            if max(scores[start:end]) >= SUSPECT:
                known = model.phrases.get(sentence.phrase(start, end), {})
                swaps += [Edit(start, end, new, cost) for new, cost in known.items()]
            if sentence.breaks[end]:
                break

    edits = []
    for start, end in spans(sentence, scores):
        features = model.drop_features(sentence, scores, start, end)
        logit = sum(model.dropping.get(name, 0) * value for name, value in features.items())
        cost = CLUMSY_CUT * min(math.log1p(math.exp(-logit)), 3) - 2 * BAD_SEAM * min(
            features["bad seam"] + 0.5, 0
        )
        whole_clause = sentence.breaks[start] and sentence.breaks[end]
        if whole_clause:
            cost /= 8
        else:
            cost += STRANDED * written.strands(*sentence.around(start, end))
            met = filter(None, map(rule_at.get, range(start, end)))
            cost += OVERRULED * any(rule.new or rule.start < start or rule.end > end for rule in met)
        lost = sum(worth[start:end])
        edits.append(Edit(start, end, "", cost + lost + 2 * lost**2))  # meaning goes faster than words do
    for start, end, new, cost in swaps:
        # A replacement takes its toxic neighbours with it: `damn idiot` becomes one `person`.
        low, high = start, end
        while new and not sentence.breaks[low] and scores[low - 1] >= TOXIC and start - low < LONGEST:
            low -= 1
        while new and not sentence.breaks[high] and scores[high] >= TOXIC and high - end < LONGEST:
            high += 1
        for first, last in sorted({(start, end), (low, end), (start, high), (low, high)}):
            extra = (
                sum(worth[first:start]) + sum(worth[end:last]) + 0.01 * (start - first) + 0.05 * (last - end)
            )
            if new and cost > 0:
                if sentence.around(first, last) == (EDGE, EDGE) and min(scores[first:last]) >= TOXIC:
                    continue  # name-calling on its own just goes: a stand-in would be padding
                (left, right), keys = sentence.around(first, last), Sentence(new, model.lang).keys or [new]
                extra -= BAD_SEAM * (
                    min(model.seam(left, keys[0]) + 0.5, 0) + min(model.seam(keys[-1], right) + 0.5, 0)
                )
            edits.append(Edit(first, last, new, cost + extra))
    return [edit for edit in edits if not sentence.crosses_quote(edit)]


def plans(sentence: Sentence, scores: list[float], edits: list[Edit]) -> Iterator[list[Edit]]:
    """The cheapest sets of edits at each strictness, and the cheapest that prefer to cut or to replace."""
    for strictness in STRICTNESS:
        yield _cheapest(sentence, scores, edits, strictness, 0)
    for lean in (-0.05, 0.1):
        yield _cheapest(sentence, scores, edits, STRICTNESS[1], lean)


def detours(sentence: Sentence, scores: list[float], edits: list[Edit]) -> Iterator[list[Edit]]:
    """Ever other plans: each does without the dearest edit of the one before."""
    plan = _cheapest(sentence, scores, edits, STRICTNESS[1], 0)
    while plan:
        dearest = max(plan, key=lambda edit: edit.cost)
        edits = [edit for edit in edits if edit[:3] != dearest[:3]]
        yield (plan := _cheapest(sentence, scores, edits, STRICTNESS[2], 0))


def harm(score: float) -> float:
    """A word's offence, without the small chance that any word has."""
    return max(score - 0.1, 0) / 0.9


def _cheapest(
    sentence: Sentence, scores: list[float], edits: list[Edit], strictness: float, lean: float
) -> list[Edit]:
    """A shortest path. The word after a cut stays, since the cut was priced by it."""
    starting = defaultdict(list)
    for edit in edits:
        starting[edit.start].append(edit)
    count = len(scores)
    kept = [strictness * harm(score) for score in scores]
    rest, choice = [0.0] * (count + 1), {}
    for at in reversed(range(count)):
        rest[at] = kept[at] + rest[at + 1]
        for edit in starting[at]:
            free = bool(edit.new) or edit.cost <= 0 or sentence.breaks[edit.end] or edit.end - at == LONGEST
            cost = (
                edit.cost
                + lean * bool(edit.new)
                + (0 if free else kept[edit.end])
                + rest[edit.end + (not free)]
            )
            if cost < rest[at]:
                rest[at], choice[at] = cost, (edit, edit.end + (not free))
    plan, at = [], 0
    while at < count:
        step, at = choice.get(at, (None, at + 1))
        plan += [step] if step else []
    return plan
