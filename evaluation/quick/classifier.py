"""A toxicity classifier on character n-grams. It needs no download, and was trained in the task's 15 languages."""

import io
import unicodedata
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluation.quick.features import WEIGHTS, featurise
from toolkit.base.errors import ToolkitError
from toolkit.base.files import write_atomic
from toolkit.task.languages import LANGUAGES, language
from toolkit.task.rows import Row

FORMAT = 1
TONE = 0.3  # the weight of all tokens together, beside that of the worst one
_TIE_BREAK = 1e-4
_CHUNK = 8192


class Classifier(NamedTuple):
    ngrams: np.ndarray  # int8: a weight for each bucket, in units of `step`
    step: np.ndarray
    lexicon: np.ndarray  # sorted keys of the toxic terms
    # One value for each of LANGUAGES:
    listed: np.ndarray  # what being in the lexicon adds to a token's score
    scale: np.ndarray
    bias: np.ndarray

    def logits(self, rows: Sequence[Row]) -> np.ndarray:
        """The log odds that each text is toxic."""
        logits = np.empty(len(rows))
        langs = np.array([row.lang for row in rows])
        for lang in {row.lang for row in rows}:
            own = np.flatnonzero(langs == lang)
            for chunk in np.split(own, range(_CHUNK, len(own), _CHUNK)):
                logits[chunk] = self._logits([rows[index].text for index in chunk.tolist()], lang)
        return logits

    def _logits(self, texts: list[str], lang: str) -> np.ndarray:
        listed, scale, bias = self._parameters(lang)
        texts = [" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts]
        found = featurise(texts, language(lang).base, self.lexicon)
        scores = np.bincount(found.owners, self.ngrams[found.buckets]) * self.step
        pooled, _ = pool((scores + listed * found.listed)[found.tokens], found.lengths)
        # The official model ties only on equal tokens. A change of case or punctuation moves it
        # a little either way, and a tie would count as a win in STA.
        nudge = np.fromiter((zlib.crc32(text.encode(errors="replace")) for text in texts), float) / 2**32
        return scale * pooled + bias + _TIE_BREAK * nudge

    def _parameters(self, lang: str) -> np.ndarray:
        """A language's `listed`, `scale` and `bias`. One outside LANGUAGES gets their means."""
        table, base = np.array([self.listed, self.scale, self.bias]), language(lang).base
        return table[:, LANGUAGES.index(base)] if base in LANGUAGES else table.mean(axis=1)

    @classmethod
    def read(cls, path: Path) -> "Classifier":
        with np.load(path) as stored:
            if stored["format"] != FORMAT:
                raise ToolkitError(f"{path} is not in format {FORMAT}. Reinstall textdetox-toolkit.")
            return cls(*(stored[name] for name in cls._fields))

    def write(self, path: Path) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, format=FORMAT, **self._asdict())
        write_atomic(path, content.getvalue())


def neutrality(rows: Sequence[Row]) -> np.ndarray:
    """p(neutral) of each text, whatever else is in the batch. A run of white space counts as one space."""
    return p_neutral(shipped().logits(rows))


def p_neutral(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, logits))


def pool(scores: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each text's score from its tokens' scores, and the derivative by each of those.

    The main term is a soft maximum, so that harmless words do not dilute an insult.
    """
    text = np.repeat(np.arange(len(lengths)), lengths)
    odds = np.exp(scores)
    # bincount adds in order, so a text's sum has the same bits in any batch.
    total, share = np.bincount(text, odds), TONE / np.sqrt(lengths)
    return np.log(total) + share * np.bincount(text, scores), odds / total[text] + share[text]


@cache
def shipped() -> Classifier:
    return Classifier.read(WEIGHTS / "classifier.npz")
