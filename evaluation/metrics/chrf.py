"""FL under the 2024 rules: sacrebleu's sentence chrF, from 0 to 1."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from evaluation.metrics.metric import Metric, Triple

_ORDER, _BETA = 6, 2  # sacrebleu's defaults
# An output is overlong from this many times its reference's length, and only where that is a sentence.
_OVERLONG, _LONGEST_SENTENCE = 20, 2000


class ChrF(Metric):
    """A row without a reference is compared with its input."""

    def revision(self) -> str:
        return "builtin:chrf"

    def score(self, rows: Sequence[Triple]) -> list[float]:
        import sacrebleu

        chrf = sacrebleu.CHRF()
        values = []
        for row in rows:
            reference = row.reference or row.input
            if len(reference) <= _LONGEST_SENTENCE and len(row.output) > _OVERLONG * len(reference):
                values.append(_chrf_by_search(row.output, reference))
            else:
                values.append(chrf.sentence_score(row.output, [reference]).score / 100)
        return values


def _chrf_by_search(output: str, reference: str) -> float:
    """sacrebleu's value. It counts all the output's n-grams, and this looks only for the reference's."""
    output, reference = "".join(output.split()), "".join(reference.split())
    precisions, recalls = [], []
    matches = {"": 1}
    for size in range(1, min(_ORDER, len(output), len(reference)) + 1):
        ngrams = Counter(reference[start : start + size] for start in range(len(reference) - size + 1))
        # An n-gram can occur only if its start does, which the last round has found out.
        matches = {
            ngram: _occurrences(ngram, output, most)
            for ngram, most in ngrams.items()
            if matches.get(ngram[:-1])
        }
        precisions.append(sum(matches.values()) / (len(output) - size + 1))
        recalls.append(sum(matches.values()) / ngrams.total())
    if not any(recalls):
        return 0.0
    precision, recall = fmean(precisions), fmean(recalls)
    return (1 + _BETA**2) * precision * recall / (_BETA**2 * precision + recall)


def _occurrences(ngram: str, text: str, most: int) -> int:
    """Those that overlap count too, unlike with `str.count`."""
    place = -1
    for count in range(most):
        place = text.find(ngram, place + 1)
        if place < 0:
            return count
    return most
