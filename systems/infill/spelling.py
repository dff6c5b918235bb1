"""What a word's spelling says of it: two logistic regressions on its character n-grams, shared by all languages.

The first gives the odds that a rewrite changes the word, and the second the odds that it stands in a toxic
text. They learn from all the data, of which the encoder has time to read only a part.
"""

import random
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction import FeatureHasher

from toolkit.editing.corpus import Corpus
from toolkit.editing.sentence import Sentence
from toolkit.task.rows import normalise

BUCKETS = 2**20
FOLDS = 5
STEP = 1 / 64  # the weights are stored as 8-bit multiples of this
LEXICON_TERMS = 4000  # in each language. Two lexicons are huge lists of machine-made inflections
STEPS = 40
PENALTY = 0.5

# The columns of a word's counts.
CHANGED, KEPT, TOXIC, NEUTRAL = range(4)

Word = tuple[str, str]  # a language and a key


def logits(weights: np.ndarray, words: Sequence[Word]) -> np.ndarray:
    """Both log odds for each word."""
    matrix, used = _design(words)
    return matrix @ (weights[used] * np.float32(STEP))


def fold_of(text: str) -> int:
    return zlib.crc32(normalise(text).encode(errors="replace")) % FOLDS


def fit(corpora: Mapping[str, Corpus]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The weights from all data, and those from all but each fold of the texts.

    The tagger learns from the latter, or it would trust the spelling of words that it has never met.
    """
    counts: dict[Word, np.ndarray] = defaultdict(lambda: np.zeros((FOLDS + 1, 4), np.float32))
    for lang, corpus in corpora.items():
        for fold, keys, column, weight in _observations(lang, corpus):
            for key in keys:
                counts[lang, key][fold, column] += weight
    matrix, used = _design(list(counts))
    table = np.stack(list(counts.values()))
    total = table.sum(1, keepdims=True)
    variants = np.concatenate([total, total - table[:, :FOLDS]], 1)
    weights = np.zeros((BUCKETS, FOLDS + 1, 2), np.int8)
    weights[used] = _regress(matrix, variants)
    from_all, *without_folds = np.ascontiguousarray(weights.swapaxes(0, 1))
    return from_all, without_folds


def _observations(lang: str, corpus: Corpus) -> Iterator[tuple[int, set[str], int, float]]:
    """Sets of keys, each with its fold, what was observed of it, and a weight."""
    for pair in corpus.pairs:
        fold, weight = fold_of(pair.source.text), 1.0 if pair.is_minimal else 0.5
        kept = set(pair.target.keys)
        yield fold, kept, KEPT, weight / 2
        for hunk in pair.hunks:
            if changed := set(pair.source.keys[hunk.start : hunk.end]) - kept:
                yield fold, changed, CHANGED, 2 * weight / len(changed)
    for text, marks in corpus.marked:
        yield fold_of(text), set(Sentence(marks, lang).keys), CHANGED, 0.5
    for text in corpus.toxic:
        yield fold_of(text), set(Sentence(text, lang).keys), TOXIC, 1
    for text in corpus.neutral:
        fold, keys = fold_of(text), set(Sentence(text, lang).keys)
        yield fold, keys, NEUTRAL, 1
        yield fold, keys, KEPT, 0.25
    for term in random.Random(0).sample(corpus.lexicon, min(len(corpus.lexicon), LEXICON_TERMS)):
        if len(keys := set(Sentence(term, lang).keys)) == 1:
            yield FOLDS, keys, CHANGED, 0.3  # the extra fold is never left out


def _design(words: Sequence[Word]) -> tuple[sparse.csr_array, np.ndarray]:
    """A row for each word with a column for each bucket that is used, and those buckets."""
    hasher = FeatureHasher(BUCKETS, input_type="string", alternate_sign=False, dtype=np.float32)
    hashed = hasher.transform(_ngrams(lang, key) for lang, key in words)
    used, columns = np.unique(hashed.indices, return_inverse=True)
    return sparse.csr_array((hashed.data, columns, hashed.indptr), (len(words), len(used))), used


def _ngrams(lang: str, key: str) -> list[str]:
    """Long n-grams count in all languages, which borrow each other's insults. Short ones belong to one."""
    word = f"<{key[:24]}>"
    own = [f"{lang} {word[at : at + size]}" for size in (2, 3) for at in range(len(word) - size + 1)]
    shared = [word[at : at + size] for size in (4, 5) for at in range(len(word) - size + 1)]
    characters = [character for character in key[:24] if character >= "\u2e80"]  # Chinese, Japanese and emoji
    return [lang, word, f"{lang} {word}", f"{lang} word {key}", *own, *shared, *characters]


def _regress(matrix: sparse.csr_array, counts: np.ndarray) -> np.ndarray:
    """Minimise the penalised log loss by full-batch Adam. A frequent word counts less than its occurrences."""
    positive = counts[..., [CHANGED, TOXIC]].reshape(len(counts), -1)
    total = positive + counts[..., [KEPT, NEUTRAL]].reshape(len(counts), -1)
    share, importance = positive / total.clip(min=1e-6), np.minimum(total, total**0.7)
    weights, mean, square = np.zeros((3, matrix.shape[1], total.shape[1]), np.float32)
    for step in range(1, STEPS + 1):
        errors = importance * (expit(matrix @ weights) - share)
        gradient = matrix.T @ errors + PENALTY * weights
        mean += 0.2 * (gradient - mean)
        square += 0.05 * (gradient**2 - square)
        rate = 0.08 * min(1, 2 - 2 * step / (STEPS + 1)) * (1 - 0.95**step) ** 0.5 / (1 - 0.8**step)
        weights -= rate * mean / (np.sqrt(square) + 0.05)
    return (weights / STEP).round().clip(-127, 127).reshape(len(weights), -1, 2)
