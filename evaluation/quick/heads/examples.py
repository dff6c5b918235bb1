"""What the heads learn from: the public toxicity data, about half of it damaged."""

import random
from typing import NamedTuple

from evaluation.quick.heads.damage import Damaged, Damager, Span
from toolkit.sources import datasets
from toolkit.task.rows import Row, normalise
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import MONOLINGUAL, load_pairs

DAMAGED_SHARE = 0.5
PAIRS_A_LANGUAGE = 4000


class Example(NamedTuple):
    text: str
    toxic: bool | None  # None where the damage may have taken the insult away
    fault: Span = (0, 0)


def sentence_examples(lang: str, withheld: frozenset[str]) -> list[Example]:
    """A language's part of the toxicity data set, without leaks and the `withheld` normalised texts."""
    columns = datasets.load_columns(datasets.TOXICITY, lang)
    labels = dict(zip(columns["text"], map(bool, columns["toxic"]), strict=True))
    rows = [Row(text, lang) for text in labels if normalise(text) not in withheld]
    texts = [row.text for row in drop_leaks(rows, f"{datasets.TOXICITY} ({lang})")[0]]
    lexicon = {normalise(term) for term in datasets.load_columns(datasets.LEXICON, lang)["text"]}
    rng = random.Random(lang)
    damager = Damager(texts, rng)

    # Toxic and neutral texts are damaged equally often, so that neither head learns the other's label.
    examples = []
    for text in texts:
        damaged = damager.damage(text) if rng.random() < DAMAGED_SHARE else None
        if damaged is None:
            examples.append(Example(text, labels[text]))
        elif labels[text] and _may_be_clean(damaged, lexicon):
            examples.append(Example(damaged.text, None, damaged.fault))
        else:
            examples.append(Example(damaged.text, labels[text], damaged.fault))
    return examples


def pair_examples(source: str, withheld: frozenset[str]) -> list[Example]:
    """Both sides of ParaDetox pairs. They show that toxicity lies in the wording, not in the topic."""
    pairs = {
        pair.toxic: pair.neutral
        for pair in load_pairs([source], [MONOLINGUAL[source]])[0]
        if withheld.isdisjoint([normalise(pair.toxic), normalise(pair.neutral)])
    }
    chosen = random.Random(source).sample(list(pairs), min(len(pairs), PAIRS_A_LANGUAGE))
    return [
        Example(_without_polish(text), toxic)
        for original in chosen
        for text, toxic in ((original, True), (pairs[original], False))
    ]


def _may_be_clean(damaged: Damaged, lexicon: set[str]) -> bool:
    """Whether a listed word is gone, or over a third of the text."""
    listed = any(normalise(word) in lexicon for word in damaged.removed.split())
    return listed or 2 * len(damaged.removed) > len(damaged.text)


def _without_polish(text: str) -> str:
    """The writers of the neutral sides also mended capitals and full stops, which would give the label away."""
    return text.lower().rstrip(" .!?")
