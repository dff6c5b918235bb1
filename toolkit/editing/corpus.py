"""The data that an editing system learns from, by language and behind the leak guard."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, NamedTuple

from toolkit.editing.sentence import Sentence
from toolkit.sources import datasets
from toolkit.sources.editions import current_edition
from toolkit.sources.edits import EDITS
from toolkit.sources.lexicon import load_lexicon
from toolkit.sources.records import DataRecord
from toolkit.task.languages import LANGUAGES, language
from toolkit.task.rows import Pair
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import PUBLIC_SOURCES, load_pairs


class Hunk(NamedTuple):
    """The source's words `start:end` became the target's words `new_start:new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


class Aligned(NamedTuple):
    source: Sentence
    target: Sentence
    hunks: list[Hunk]
    is_own: bool  # from the user's own data
    is_minimal: bool  # only what offends was changed. Crowd workers also mend spelling and paraphrase

    def changed(self) -> set[int]:
        return {at for hunk in self.hunks for at in range(hunk.start, hunk.end)}

    def is_paraphrase(self) -> bool:
        """A free rewrite says nothing of single edits."""
        return not self.is_minimal and len(self.changed()) > 0.6 * len(self.source)

    def replacement(self, hunk: Hunk) -> str:
        """The new words, in lower case unless they are German nouns."""
        new = self.target.written(hunk.new_start, hunk.new_end)
        keeps_case = self.target.lang == "de" and new and not new.isupper()
        return new if keeps_case and not self.target.opens_sentence(hunk.new_start) else new.lower()


@dataclass
class Corpus:
    """One language's data. Only the pairs are needed; the rest comes from the textdetox data sets."""

    pairs: list[Aligned] = field(default_factory=list)
    toxic: list[str] = field(default_factory=list)
    neutral: list[str] = field(default_factory=list)
    marked: list[tuple[str, str]] = field(default_factory=list)  # a text, and its toxic words between commas
    lexicon: list[str] = field(default_factory=list)

    def hold_back_neutral(self, seed: int, most: int = 1000) -> list[str]:
        """Take up to a third of the neutral texts out, to set a gate on. Without any, rewrites stand in."""
        texts = list(dict.fromkeys(self.neutral or (pair.target.text for pair in self.pairs)))
        random.Random(seed).shuffle(texts)
        count = min(most, len(texts) // 3)
        self.neutral = texts[count:]
        return texts[:count]


def align(pair: Pair, *, is_own: bool = False, is_minimal: bool = False) -> Aligned:
    lang = language(pair.lang).base
    source, target = Sentence(pair.toxic, lang), Sentence(pair.neutral, lang)
    steps = SequenceMatcher(None, source.keys, target.keys, autojunk=False).get_opcodes()
    return Aligned(
        source, target, [Hunk(*step[1:]) for step in steps if step[0] != "equal"], is_own, is_minimal
    )


def load_corpora(
    sources: Sequence[str], *, all_of_dev: bool, seed: int
) -> tuple[dict[str, Corpus], list[DataRecord]]:
    """A corpus for each language that has pairs, and the records of all that was read."""
    guard: dict[str, Any] = {"all_of_dev": all_of_dev, "seed": seed}
    edition = current_edition()
    pairs, records = load_pairs(sources, () if edition.is_preset else edition.languages, **guard)

    corpora: dict[str, Corpus] = {}
    remaining = iter(pairs)
    for record in records:
        is_own = record.source not in PUBLIC_SOURCES
        for pair in islice(remaining, sum(record.rows.values())):
            aligned = align(pair, is_own=is_own, is_minimal=is_own or record.source == EDITS)
            corpora.setdefault(aligned.source.lang, Corpus()).pairs.append(aligned)
    if not corpora.keys().isdisjoint(LANGUAGES):
        records += _add_unpaired(corpora, guard)
    return corpora, records


def _add_unpaired(corpora: dict[str, Corpus], guard: dict[str, Any]) -> list[DataRecord]:
    """Add the labelled texts, the toxic spans and the lexicon."""

    def read(dataset: str, text: str, label: str) -> tuple[list[tuple[str, Any, str]], DataRecord]:
        rows = [
            (*row, lang)
            for lang, split in datasets.load_splits(dataset).items()
            for row in zip(split[text], split[label], strict=True)
            if lang in corpora and row[0]
        ]
        return drop_leaks(rows, dataset, **guard)

    labelled, labelled_record = read(datasets.TOXICITY, "text", "toxic")
    for text, is_toxic, lang in labelled:
        (corpora[lang].toxic if is_toxic else corpora[lang].neutral).append(text)
    marked, marked_record = read(datasets.TOXIC_SPANS, "Sentence", "Negative Connotations")
    for text, marks, lang in marked:
        corpora[lang].marked.append((text, marks or ""))
    lexicon = {lang: terms for lang, terms in load_lexicon().items() if lang in corpora}
    for lang, terms in lexicon.items():
        corpora[lang].lexicon = terms
    sizes = {lang: len(terms) for lang, terms in lexicon.items()}
    return [labelled_record, marked_record, DataRecord(source=datasets.LEXICON, rows=sizes)]
