"""Learning what to put in place of toxic words, and when they can just go."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise, product

import numpy as np

from evaluation.quick.classifier import Classifier, p_neutral
from toolkit.editing.corpus import Aligned, Corpus, Hunk
from toolkit.editing.rules import rules
from toolkit.editing.sentence import EDGE, Sentence
from toolkit.editing.words import NO_WORD, UNSPACED
from toolkit.sources.lexicon import Lexicon
from toolkit.task.rows import Row

from .evidence import Evidence, Example, learn_words, regress
from .model import SUSPECT, TOXIC, Model
from .proposals import LONGEST_PHRASE, deletable_spans

CUT_PAIRS = 6000  # the pairs of a language from which deletions are learnt
SMALLEST_WEIGHT = 0.08  # of a language's own feature of deletions
NEUTRAL_VETO = 6  # a lexicon phrase in a neutral text outweighs this many uses in toxic ones
COMMON_WORDS, COMMON_ENDINGS = 150, 50  # the classes of the seams
SMALLEST_SEAM = 0.5
MINIMAL_VOTES = 2  # a minimal edit counts as this many crowd-written ones
# What a learned replacement costs: a base, a part that falls with its votes, and a part for its rivals' votes.
REPLACEMENT, FEW_VOTES, RIVALS = 0.02, 0.09, 0.015
OWN_REPLACEMENT = -0.05  # a user's own wins over any other edit


def learn(corpora: Mapping[str, Corpus], classifier: Classifier) -> dict[str, Model]:
    evidence = {lang: Evidence(lang, corpus, classifier) for lang, corpus in corpora.items()}
    models = learn_words(evidence)
    cuts: list[Example] = []
    for lang, model in models.items():
        corpus = corpora[lang]
        pairs = sorted(corpus.pairs, key=lambda pair: not pair.is_own)
        model.terms = _trusted_terms(lang, corpus)
        _learn_seams(model, evidence[lang].labelled + [pair.target for pair in pairs])
        scores = model.toxicity([pair.source for pair in pairs], classifier)
        _learn_phrases(model, pairs, scores, classifier)
        for pair, own in zip(pairs[:CUT_PAIRS], scores, strict=False):
            cuts += _cuts(model, pair, own)
        model.references = _reference_quantiles(lang, pairs, classifier)

    weights = regress(cuts, inverse_penalty=0.3)
    uses = Counter(name for features, _ in cuts for name in features)
    for lang, model in models.items():
        for name, weight in weights.items():
            is_own = name.startswith(f"{lang} ") and uses[name] > 1 and abs(weight) > SMALLEST_WEIGHT
            if is_own or "=" not in name:
                model.dropping[name.removeprefix(f"{lang} ")] = round(weight, 2)
    return models


def _reference_quantiles(lang: str, pairs: list[Aligned], classifier: Classifier) -> list[float]:
    """People's rewrites are most like the task's references, so they are taken where there are any."""
    by_people = [pair for pair in pairs if not pair.is_minimal]
    rewrites = [Row(pair.target.text, lang) for pair in (by_people or pairs)[:300]]
    return list(np.quantile(p_neutral(classifier.logits(rewrites)), np.linspace(0, 1, 11)).round(4).tolist())


def _trusted_terms(lang: str, corpus: Corpus) -> list[str]:
    """The lexicon's phrases, without those that neutral texts use too, or that never occur."""
    lexicon = Lexicon({lang: [term for term in corpus.lexicon if " " in term or lang in UNSPACED]})
    votes: Counter[str] = Counter()
    for texts, vote in ((corpus.toxic, 1), (corpus.neutral, -NEUTRAL_VETO)):
        for text in texts:
            for start, end in lexicon.find(text, lang):
                votes[text[start:end].lower()] += vote
    return sorted(term for term, vote in votes.items() if vote > 1)


def _learn_seams(model: Model, sentences: list[Sentence]) -> None:
    words = Counter(key for sentence in sentences for key in sentence.keys)
    common = dict(words.most_common(COMMON_WORDS))
    endings = Counter(f"-{key[-2:]}" for key in words if key not in common)
    model.classes = [*common, *dict(endings.most_common(COMMON_ENDINGS))]
    classes = {key: model.word_class(key) for key in words}
    pairs: Counter[tuple[str, str]] = Counter()
    for sentence in sentences:
        chain = []
        for key, is_break in zip(sentence.keys, sentence.breaks, strict=False):
            chain += [EDGE, classes[key]] if is_break else [classes[key]]
        pairs.update(pairwise([*chain, EDGE]))
    single: Counter[str] = Counter()
    for (left, _), count in pairs.items():
        single[left] += count
    total = single.total()
    for left, right in product(single, repeat=2):
        pmi = math.log((pairs[left, right] + 2) / (single[left] * single[right] / total + 2))
        if abs(pmi) > SMALLEST_SEAM:
            model.seams[f"{left} {right}"] = round(pmi, 1)


def _learn_phrases(
    model: Model, pairs: list[Aligned], scores: list[list[float]], classifier: Classifier
) -> None:
    """What was written in place of short toxic phrases. The more pairs agree, the less it costs."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    own: dict[str, dict[str, float]] = defaultdict(dict)
    for pair, toxicity in zip(pairs, scores, strict=True):
        for hunk in pair.hunks:
            if _is_reusable(pair, hunk) and max(toxicity[hunk.start : hunk.end]) >= TOXIC:
                phrase, new = pair.source.phrase(hunk.start, hunk.end), pair.replacement(hunk)
                votes[phrase][new] += MINIMAL_VOTES if pair.is_minimal else 1
                if pair.is_own:
                    own[phrase][new] = OWN_REPLACEMENT
    news = sorted({new for counts in votes.values() for new in counts})
    offence = model.toxicity([Sentence(new, model.lang) for new in news], classifier)
    clean = {new for new, words in zip(news, offence, strict=True) if max(words, default=1) < SUSPECT}
    for phrase, counts in sorted(votes.items()):
        costs = []
        for new, count in counts.most_common():
            is_plain = counts.total() < 4 and new.count(" ") <= phrase.count(" ") + 1
            if new in clean and (count > 1 or is_plain):
                cost = REPLACEMENT + FEW_VOTES / count + RIVALS * math.log(counts.total() / count)
                costs.append((new, round(cost, 3)))
        if best := own.get(phrase) or dict(costs[:3]):
            model.phrases[phrase] = best


def _is_reusable(pair: Aligned, hunk: Hunk) -> bool:
    """Whether an edit is short, stays within a clause, and would fit another sentence."""
    source, target = pair.source, pair.target
    start, end, new_start, new_end = hunk
    is_short = 0 < end - start <= min(LONGEST_PHRASE - 1, max(len(source) - 1, 1))
    if not is_short or new_end - new_start > (4 if source.space else 6):
        return False
    if NO_WORD in target.keys[new_start:new_end] or not target.can_edit(new_start, new_end):
        return False
    if any(source.breaks[start + 1 : end] + target.breaks[new_start + 1 : new_end]):
        return False
    # A phrase that newly ends in a function word fits its own sentence alone.
    is_bound = rules(source.lang).bound.fullmatch
    newly_bound = (
        new_end > new_start and is_bound(target.keys[new_end - 1]) and not is_bound(source.keys[end - 1])
    )
    return pair.is_own or not newly_bound


def _cuts(model: Model, pair: Aligned, scores: list[float]) -> Iterator[Example]:
    """Each deletion that the editor would consider, and whether the pair made just that one."""
    if pair.is_paraphrase():
        return
    changed, breaks = pair.changed(), pair.source.breaks
    dropped = [hunk for hunk in pair.hunks if hunk.new_start == hunk.new_end]
    for start, end in deletable_spans(pair.source, scores):
        if any(at in changed and scores[at] >= TOXIC for at in range(start, end)):
            was_made = any(
                (hunk.start == start or (hunk.start < start and breaks[start]))
                and (hunk.end == end or (hunk.end > end and breaks[end]))
                for hunk in dropped
            )
            features = model.drop_features(pair.source, scores, start, end).items()
            yield (
                {f"{model.lang} {name}" if "=" in name else name: value for name, value in features},
                was_made,
            )
