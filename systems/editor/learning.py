"""Learning what to put in place of toxic words, when they can just go, and when a text is best left alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise, product

import numpy as np

from evaluation.quick.classifier import Classifier, p_neutral
from toolkit.sources.lexicon import Lexicon
from toolkit.task.rows import Row

from .model import SUSPECT, TOXIC, Model, alarms, rules
from .search import LOWEST_GATE, rewrite, spans
from .text import EDGE, UNSPACED, Sentence
from .words import Aligned, Corpus, Evidence, Example, learn_words, regress


def learn(corpora: Mapping[str, Corpus], judge: Classifier, untouched: float) -> dict[str, Model]:
    evidence = {lang: Evidence(lang, corpus, judge) for lang, corpus in corpora.items()}
    models = learn_words(evidence)
    cuts: list[Example] = []
    for lang, model in models.items():
        corpus, pairs = corpora[lang], evidence[lang].pairs
        model.terms = _trusted_terms(lang, corpus)
        _learn_seams(model, evidence[lang].labelled + [pair.target for pair in pairs])
        scores = model.toxicity([pair.text for pair in pairs], [pair.source for pair in pairs], judge)
        _learn_phrases(model, pairs, scores, judge)
        for pair, toxicity in zip(pairs[:6000], scores, strict=False):
            cuts += _cuts(model, pair, toxicity)
        neutral = [pair.neutral for pair in corpus.pairs[:300]] or corpus.unseen
        p = p_neutral(judge.logits([Row(text, lang) for text in neutral]))
        model.references = np.quantile(p, np.linspace(0, 1, 11)).round(4).tolist()

    weights = regress(cuts, 0.3)
    uses = Counter(name for features, _ in cuts for name in features)
    for lang, model in models.items():
        for name, weight in weights.items():
            if "=" not in name or (name.startswith(f"{lang} ") and uses[name] > 1 and abs(weight) > 0.08):
                model.dropping[name.removeprefix(f"{lang} ")] = round(weight, 2)
        _set_gate(model, corpora[lang].unseen, judge, untouched)
    return models


def _set_gate(model: Model, neutral: list[str], judge: Classifier, untouched: float) -> None:
    sentences = [Sentence(text, model.lang) for text in neutral]
    raised = alarms(sentences, model.toxicity(neutral, sentences, judge), judge)
    edited = [text != best for text, (best, *_) in zip(neutral, rewrite(neutral, model, judge), strict=True)]
    model.gate = round(max(float(np.quantile(np.where(edited, raised, -9), untouched)), LOWEST_GATE), 2)


def _trusted_terms(lang: str, corpus: Corpus) -> list[str]:
    """The lexicon's phrases, without those that neutral texts use too, or that never occur."""
    lexicon = Lexicon({lang: [term for term in corpus.lexicon if " " in term or lang in UNSPACED]})
    votes: Counter[str] = Counter()
    for text, toxic in corpus.labelled:
        for start, end in lexicon.find(text, lang):
            votes[text[start:end].lower()] += 1 if toxic else -6
    return sorted(term for term, vote in votes.items() if vote > 1)


def _learn_seams(model: Model, sentences: list[Sentence]) -> None:
    words = Counter(key for sentence in sentences for key in sentence.keys)
    common = dict(words.most_common(150))
    endings = Counter(f"-{key[-2:]}" for key in words if key not in common)
    model.classes = [*common, *dict(endings.most_common(50))]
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
        if abs(pmi) > 0.5:
            model.seams[f"{left} {right}"] = round(pmi, 1)


def _learn_phrases(model: Model, pairs: list[Aligned], scores: list[list[float]], judge: Classifier) -> None:
    """What people wrote in place of short toxic phrases. The more of them agree, the less it costs."""
    found: dict[str, Counter[str]] = defaultdict(Counter)
    own: dict[str, dict[str, float]] = defaultdict(dict)
    bound = rules(model.lang).bound.fullmatch  # a phrase that newly ends in one fits its own sentence alone
    for (_, source, target, hunks, weight), toxicity in zip(pairs, scores, strict=True):
        for i, j, k, m in hunks:
            short = (
                0 < j - i <= min(4, max(len(toxicity) - 1, 1))
                and m - k <= (4 if source.space else 6)
                and "0" not in target.keys[k:m]
            )
            if (
                short
                and (weight > 1 or k == m or not bound(target.keys[m - 1]) or bound(source.keys[j - 1]))
                and max(toxicity[i:j]) >= TOXIC
                and not any(source.breaks[i + 1 : j] + target.breaks[k + 1 : m])
            ):
                new = "".join(target.gaps[at] * (at > k) + target.words[at] for at in range(k, m))
                # Case is the sentence's, except in German nouns.
                new = new if model.lang == "de" and k and not new.isupper() else new.lower()
                found[source.phrase(i, j)][new] += 1
                if weight > 1:
                    own[source.phrase(i, j)][new] = -0.05
    news = sorted({new for counts in found.values() for new in counts})
    offence = model.toxicity(news, [Sentence(new, model.lang) for new in news], judge)
    clean = {new for new, each in zip(news, offence, strict=True) if max(each, default=1) < SUSPECT}
    for phrase, counts in sorted(found.items()):
        costs = [
            (new, round(0.02 + 0.09 / count + 0.015 * math.log(counts.total() / count), 3))
            for new, count in counts.most_common()
            if new in clean
            and (count > 1 or (counts.total() < 4 and new.count(" ") <= phrase.count(" ") + 1))
        ]
        if best := own.get(phrase) or dict(costs[:3]):
            model.phrases[phrase] = best


def _cuts(model: Model, pair: Aligned, scores: list[float]) -> Iterator[Example]:
    """Each deletion that the editor would consider, and whether the person made just that one."""
    changed = {at for i, j, _, _ in pair.hunks for at in range(i, j)}
    if len(changed) > 0.6 * len(scores):  # a free paraphrase says nothing of single cuts
        return
    dropped, breaks = [(i, j) for i, j, k, m in pair.hunks if k == m], pair.source.breaks
    for start, end in spans(pair.source, scores):
        if any(at in changed and scores[at] >= TOXIC for at in range(start, end)):
            made = any(
                (i == start or (i < start and breaks[start])) and (j == end or (j > end and breaks[end]))
                for i, j in dropped
            )
            features = model.drop_features(pair.source, scores, start, end).items()
            yield {f"{model.lang} {name}" if "=" in name else name: value for name, value in features}, made
