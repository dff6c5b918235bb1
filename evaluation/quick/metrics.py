"""STA from the n-gram classifier alone, and FL from SIM alone. They run no network of their own."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from evaluation.metrics import Metric, Model, Triple, formulas, toxicity
from evaluation.metrics.similarity import Similarity, SimilaritySettings
from evaluation.protocols import NGRAMS
from evaluation.quick import is_calibrated
from evaluation.quick.cutting import cut
from evaluation.scoring.marks import UNCALIBRATED
from toolkit.base.files import ROOT
from toolkit.task.rows import Row

_WEIGHTS = ROOT / "evaluation" / "quick" / "weights"


def similarity_beside(metric: Metric) -> Similarity:
    """The protocol's own SIM where it has one, so that no text is embedded twice."""
    found = metric.others.get("sim")
    return found if isinstance(found, Similarity) else Similarity(SimilaritySettings(), metric.pool, 2025, {})


class QuickToxicity(toxicity.StyleAccuracy):
    is_estimate = True

    def data_files(self) -> list[Path]:
        return [_WEIGHTS / "classifier.npz", Path(formulas.__file__)]

    def marks(self, languages: Collection[str]) -> list[str]:
        return [] if all(map(is_calibrated, languages)) else [UNCALIBRATED]

    def is_among(self, rankers: Mapping[str, str | None]) -> bool:
        return NGRAMS in rankers

    def neutrality(self, rows: Sequence[Row]) -> np.ndarray:
        from evaluation.quick.classifier import neutrality

        return neutrality([Row(cut(row.text), row.lang) for row in rows])


class QuickFluency(Metric):
    is_estimate = True

    @property
    def similarity(self) -> Similarity:
        return similarity_beside(self)

    def models(self) -> list[Model]:
        return [self.similarity.embedder]

    def data_files(self) -> list[Path]:
        return [_WEIGHTS / "fluency.json", Path(formulas.__file__)]

    def marks(self, languages: Collection[str]) -> list[str]:
        return [] if all(map(is_calibrated, languages)) else [UNCALIBRATED]

    def score(self, rows: Sequence[Triple]) -> np.ndarray:
        from evaluation.quick.fluency import estimate

        return estimate(
            [Row(cut(row.input), row.lang) for row in rows],
            [cut(row.output) for row in rows],
            [cut(row.reference or row.input) for row in rows],
            *self.similarity.to_input_and_reference(rows),
        )
