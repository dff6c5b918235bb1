"""FL under the 2024 rules: sacrebleu's sentence chrF, from 0 to 1."""

from collections.abc import Sequence

from evaluation.metrics.metric import Metric, Triple


class ChrF(Metric):
    """A row without a reference is compared with its input."""

    def revision(self) -> str:
        return "builtin:chrf"

    def score(self, rows: Sequence[Triple]) -> list[float]:
        import sacrebleu

        chrf = sacrebleu.CHRF()
        return [chrf.sentence_score(row.output, [row.reference or row.input]).score / 100 for row in rows]
