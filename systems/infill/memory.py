"""The replacements that training met in one language, and finding those that suit a span."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from toolkit.editing.sentence import Sentence
from toolkit.editing.words import UNSPACED

NEAREST = 10  # the most similar phrases whose replacements are proposed
SHORTEST_STEM = 4
# A replacement has a precedent if it has replaced a phrase that is this similar, or this many unrelated phrases.
SIMILAR, UNRELATED = 0.45, 5


class Entry(NamedTuple):
    """One edit: a phrase's keys, what took its place, and the keys on either side."""

    old: str
    new: str
    left: str
    right: str
    weight: float


class Recall(NamedTuple):
    """What the memory knows of a span."""

    evidence: np.ndarray  # a row of features for each of the memory's replacements
    has_precedent: np.ndarray  # for each of those replacements
    likely: list[int]  # the replacements of the most similar phrases
    inflected: dict[
        str, int
    ]  # those replacements in the span's own form, each with the one that it came from


class Memory:
    def __init__(self, lang: str, entries: Sequence[Entry], forms: Iterable[str]) -> None:
        """`forms` are real words that a replacement may be inflected to."""
        self._forms = set(forms)
        self._forms_by_start: dict[str, list[str]] = defaultdict(list)
        for form in sorted(self._forms):
            self._forms_by_start[form[:SHORTEST_STEM]].append(form)
        self.replacements = sorted({"", *(entry.new for entry in entries)})
        self.index = {new: at for at, new in enumerate(self.replacements)}
        self._entries = entries = [*entries, Entry("", "", "", "", 0)]  # so that no table below is empty
        self._new = np.array([self.index[entry.new] for entry in entries])
        self._weights = np.array([entry.weight for entry in entries])
        self._frequency = self._sum(self._weights)
        # A replacement of many different phrases is a safe one.
        self._generality = np.bincount(
            [self.index[new] for _, new in {entry[:2] for entry in entries}], minlength=len(self.index)
        )
        roots = {(self.index[entry.new], _root(entry.old)) for entry in entries}
        self._is_general = np.bincount([new for new, _ in roots], minlength=len(self.index)) >= UNRELATED
        self._by_old = _places(entry.old for entry in entries)
        self._by_left = _places(entry.left for entry in entries)
        self._by_right = _places(entry.right for entry in entries)
        self._by_ending = _places(entry.old[-2:] for entry in entries)

        sizes = (1, 3) if lang in UNSPACED else (2, 4)
        self._ngrams = HashingVectorizer(
            analyzer="char_wb", ngram_range=sizes, n_features=2**17, alternate_sign=False, norm=None
        )
        counts = self._ngrams.transform([entry.old for entry in entries])
        self._weighting = TfidfTransformer().fit(counts)
        self._phrases = self._weighting.transform(counts).T.tocsr()

    def knows(self, phrase: str) -> bool:
        return phrase in self._by_old

    def recall(self, sentence: Sentence, spans: Sequence[tuple[int, int]], peak: int) -> list[Recall]:
        """`peak` is the worst word, which all spans hold."""
        phrases = [sentence.keys[peak], *(sentence.phrase(*span) for span in spans)]
        queries = self._weighting.transform(self._ngrams.transform(phrases))
        like_peak, *similarities = (queries @ self._phrases).toarray()
        found = []
        for span, phrase, similarity in zip(spans, phrases[1:], similarities, strict=True):
            left, right = sentence.around(*span)
            exact = self._count(self._by_old, phrase)
            near = self._sum(self._weights * similarity**4)
            evidence = [
                np.log1p(exact),
                exact / (exact.sum() + 0.5),
                np.full(len(exact), np.log1p(exact.sum())),
                self._highest(similarity),
                self._highest(like_peak),
                np.sqrt(near / (near.sum() + 0.1)),
                np.log1p(self._frequency),
                np.log1p(self._generality),
                *(
                    np.log1p(self._count(places, key))
                    for places, key in ((self._by_left, left), (self._by_right, right))
                ),
                self._count(self._by_ending, phrase[-2:]) / (self._frequency + 1),
            ]
            likely = np.argsort(-near, kind="stable")[:NEAREST].tolist()
            likely += np.argsort(-self._count(self._by_old, phrases[0]) - near / 100, kind="stable")[
                :3
            ].tolist()
            has_precedent = self._is_general | (self._highest(similarity) >= SIMILAR)
            found.append(
                Recall(np.stack(evidence, 1), has_precedent, likely, self._inflected(phrase, similarity))
            )
        return found

    def _inflected(self, phrase: str, similarity: np.ndarray) -> dict[str, int]:
        inflected: dict[str, int] = {}
        for at in np.argsort(-similarity, kind="stable")[:NEAREST]:
            entry = self._entries[at]
            for new in [*inflect(entry, phrase), *self._ending_alike(entry.new, phrase)]:
                if self._forms.issuperset(set(new.lower().split()) - set(entry.new.lower().split())):
                    inflected.setdefault(new, self.index[entry.new])
        return inflected

    def _ending_alike(self, word: str, phrase: str) -> list[str]:
        """The closest form of a word that ends as the phrase does, and so may have its case, number and gender."""
        stem = word.lower()[: max(len(word) - 3, SHORTEST_STEM)]
        forms = [
            form
            for form in self._forms_by_start.get(stem[:SHORTEST_STEM], ())
            if form.startswith(stem) and abs(len(form) - len(word)) <= 3 and form[-2:] == phrase[-2:]
        ]
        forms.sort(key=lambda form: (-shared_length(form, word.lower()), len(form)))
        return [word[0] + form[1:] for form in forms[:1] if word[-2:] != phrase[-2:]]

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._new, values, len(self.replacements))

    def _count(self, places: dict[str, list[int]], key: str) -> np.ndarray:
        own = places.get(key, [])
        return np.bincount(self._new[own], self._weights[own], len(self.replacements))

    def _highest(self, values: np.ndarray) -> np.ndarray:
        highest = np.zeros(len(self.replacements))
        np.maximum.at(highest, self._new, values)
        return highest


def inflect(entry: Entry, phrase: str) -> Iterator[str]:
    """The entry's replacement with the phrase's ending or prefix: after `moron: fool`, `morons` gives `fools`."""
    if not entry.new or phrase == entry.old or phrase.count(" ") != entry.old.count(" "):
        return
    stem = shared_length(entry.old, phrase)
    was, now = entry.old[stem:], phrase[stem:]
    if stem >= SHORTEST_STEM and len(now) <= 4 and entry.new.endswith(was):
        yield entry.new.removesuffix(was) + now
    stem = shared_length(entry.old[::-1], phrase[::-1])
    was, now = entry.old[: len(entry.old) - stem], phrase[: len(phrase) - stem]
    if _is_semitic(phrase) and stem >= SHORTEST_STEM - 1 and len(now) <= 3 and entry.new.startswith(was):
        yield now + entry.new.removeprefix(was)


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of their common beginning."""
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def related_forms(entries: Iterable[Entry], words: Iterable[str]) -> list[str]:
    """Those of a language's words that `inflect` might give."""
    known = {word for entry in entries for word in entry.new.lower().split()}
    stems = {word[: max(len(word) - 3, 3)] for word in known}
    bare = {word[cut:] for word in known for cut in range(3) if _is_semitic(word)}
    return sorted(
        word
        for word in words
        if any(word[: len(word) - cut] in stems for cut in range(6))
        or any(word[cut:] in bare for cut in range(4))
    )


def _root(phrase: str) -> str:
    return max(phrase.split(" "), key=len)[:SHORTEST_STEM]


def _is_semitic(word: str) -> bool:
    """Arabic, Hebrew and Amharic write articles and prepositions as prefixes."""
    return "\u0590" <= word[0] <= "\u06ff" or "\u1200" <= word[0] <= "\u137f"


def merged(entries: Iterable[Entry]) -> list[Entry]:
    """Equal edits as one, with the sum of their weights."""
    weights: dict[tuple[str, str, str, str], float] = defaultdict(float)
    for old, new, left, right, weight in entries:
        weights[old, new, left, right] += weight
    return [Entry(*edit, round(weight, 2)) for edit, weight in sorted(weights.items())]


def _places(keys: Iterable[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for at, key in enumerate(keys):
        places[key].append(at)
    return dict(places)
