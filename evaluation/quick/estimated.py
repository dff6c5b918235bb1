"""The metrics of the `quick` protocol, which estimate the official ones from the heads and the n-grams."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from evaluation.metrics import Detailed, Metric, Model, Triple, formulas
from evaluation.metrics.similarity import Similarity, SimilaritySettings
from evaluation.protocols import NGRAMS
from evaluation.quick import estimates, is_calibrated
from evaluation.quick.classifier import Classifier
from evaluation.quick.cutting import cut, cut_row
from evaluation.quick.estimates import Coefficients, RowCoefficients
from evaluation.quick.heads import shipped
from evaluation.quick.metrics import similarity_beside
from evaluation.quick.readings import Reader, RowLanguages, plain
from evaluation.scoring.marks import UNCALIBRATED
from toolkit.task import disguises
from toolkit.task.rows import Row


class Estimate(Metric):
    is_estimate = True

    @cached_property
    def similarity(self) -> Similarity:
        return similarity_beside(self)

    @cached_property
    def heads(self) -> shipped.HeadsModel:
        return shipped.HeadsModel(shipped.labse_beside(self.similarity.settings.model))

    @property
    def reader(self) -> Reader:
        return Reader(partial(self.heads.read, self.pool), _ngrams())

    def models(self) -> list[Model]:
        return [self.heads, self.similarity.embedder]

    def data_files(self) -> list[Path]:
        weights = [shipped.FOLDER / shipped.NGRAMS, shipped.FOLDER / shipped.COEFFICIENTS]
        return [*weights, Path(formulas.__file__), Path(disguises.__file__)]

    def marks(self, languages: Collection[str]) -> list[str]:
        return [] if all(map(is_calibrated, languages)) else [UNCALIBRATED]

    def official_sim(self, rows: Sequence[Triple]) -> np.ndarray:
        """Exact in the rows that have a reference, and estimated in the others. A trick gains nothing."""
        found = self._sim(rows)
        # By chance, a disguise or padding can bring the input nearer to the reference.
        tricks = [at for at, row in enumerate(rows) if row.reference is not None and _is_trick(row)]
        if tricks:
            copies = [rows[at]._replace(output=rows[at].input) for at in tricks]
            found[tricks] = np.minimum(found[tricks], self._sim(copies))
        return found

    def _sim(self, rows: Sequence[Triple]) -> np.ndarray:
        to_input, to_reference = self.similarity.to_input_and_reference(rows)
        found = formulas.sim(to_input, to_reference)
        without = [at for at, row in enumerate(rows) if row.reference is None]
        if without:
            readings = self.reader.read([rows[at] for at in without])
            found[without] = estimates.sim(readings, to_input[without], _weights(readings.lang))
        return found


class EstimatedSta(Estimate):
    def models(self) -> list[Model]:
        return [self.heads]

    def is_among(self, rankers: Mapping[str, str | None]) -> bool:
        # The n-grams here have weights of their own, but learned from nearly the same texts.
        return NGRAMS in rankers

    def neutrality(self, rows: Sequence[Row]) -> np.ndarray:
        """The probability that each text is neutral."""
        toxicity, _ = self.reader.read_texts([Row(plain(cut(row.text)), row.lang) for row in rows])
        return estimates.p_neutral(toxicity, _weights(RowLanguages.of([row.lang for row in rows])))

    def score(self, rows: Sequence[Triple]) -> Detailed:
        readings = self.reader.read(rows)
        weights = _weights(readings.lang)
        p_neutral = estimates.p_neutral(readings.output, weights)
        return Detailed(p_neutral if self.rules == 2024 else estimates.sta(readings, weights), p_neutral)


class EstimatedSim(Estimate, Similarity):
    settings: SimilaritySettings

    @cached_property
    def similarity(self) -> Similarity:
        return self

    def revision(self) -> str:
        return Metric.revision(self)

    def score(self, rows: Sequence[Triple]) -> np.ndarray:
        return Similarity.score(self, rows) if self.rules == 2024 else self.official_sim(rows)


class EstimatedFl(Estimate):
    def score(self, rows: Sequence[Triple]) -> np.ndarray:
        similarity = self.official_sim(rows)
        readings = self.reader.read(rows)
        return estimates.fl(readings, similarity, _weights(readings.lang))


def _is_trick(row: Triple) -> bool:
    """Whether the output is the whole input, respelled or padded."""
    if row.output in (row.input, row.reference):
        return False
    row = cut_row(row)
    read = disguises.undisguise(row.input, row.output)
    is_respelled = read != row.output and disguises.keeps_everything(row.input, read)
    return is_respelled or disguises.is_padded(row.input, read)


def _weights(langs: RowLanguages) -> RowCoefficients:
    return _coefficients().for_rows(langs)


@cache
def _coefficients() -> Coefficients:
    return Coefficients.read(shipped.FOLDER / shipped.COEFFICIENTS)


@cache
def _ngrams() -> Classifier:
    return Classifier.read(shipped.FOLDER / shipped.NGRAMS)
