"""SIM: how close the output's sentence embedding is to those of the input and the reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evaluation.metrics import formulas
from evaluation.metrics.metric import Metric, Triple
from evaluation.metrics.models import Model, ModelPool, OfficialModel
from toolkit.base.settings import Settings
from toolkit.runtime import Runtime

LABSE = "sentence-transformers/LaBSE"
_PAIRS_AT_A_TIME = 4096  # an embedding is 3 kB, so they are never all in memory


@dataclass(frozen=True)
class EmbedderModel(OfficialModel):
    label = "sim"

    def load(self, runtime: Runtime) -> Any:
        from toolkit.models.encoders import Embedder

        return Embedder(self.name, runtime)

    def run(self, loaded: Any, items: list[str]) -> list[bytes]:
        return [vector.astype("<f4").tobytes() for vector in loaded.embed(items)]


class SimilaritySettings(Settings):
    model: str = LABSE


class Similarity(Metric):
    settings: SimilaritySettings

    @property
    def embedder(self) -> Model:
        return EmbedderModel(self.settings.model)

    def models(self) -> list[Model]:
        return [self.embedder]

    def revision(self) -> str:
        return self.pool.revision(self.embedder)

    def score(self, rows: Sequence[Triple]) -> np.ndarray:
        if self.rules == 2024:
            return self.cosines([(row.input, row.output) for row in rows])
        return formulas.sim(*self.to_input_and_reference(rows))

    def to_input_and_reference(self, rows: Sequence[Triple]) -> tuple[np.ndarray, np.ndarray]:
        """Each output's cosine with its input, and with its reference. Without one, the input counts twice."""
        pairs = [(row.input, row.output) for row in rows]
        pairs += [(row.input if row.reference is None else row.reference, row.output) for row in rows]
        to_input, to_reference = np.split(self.cosines(pairs), 2)
        return to_input, to_reference

    def cosines(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        places = {pair: place for place, pair in enumerate(dict.fromkeys(pairs))}
        distinct = list(places)
        self.pool.compute(self.embedder, (text for pair in distinct for text in pair))
        cosines = np.empty(len(distinct))
        for start in range(0, len(distinct), _PAIRS_AT_A_TIME):
            part = distinct[start : start + _PAIRS_AT_A_TIME]
            left = _vectors(self.pool.read(self.embedder, [first for first, _ in part]))
            right = _vectors(self.pool.read(self.embedder, [second for _, second in part]))
            cosines[start : start + len(part)] = np.einsum("ij,ij->i", left, right, dtype=np.float64)
        return cosines[[places[pair] for pair in pairs]]

    def embeddings(self, texts: Sequence[str]) -> np.ndarray:
        return embeddings(self.pool, self.settings.model, texts)


def embeddings(pool: ModelPool, model: str, texts: Sequence[str]) -> np.ndarray:
    """A unit vector for each text, from the scorer's cache where it has one."""
    return _vectors(pool.outputs(EmbedderModel(model), texts))


def _vectors(answers: list[bytes]) -> np.ndarray:
    if not answers:
        return np.empty((0, 0), np.float32)
    return np.frombuffer(b"".join(answers), "<f4").reshape(len(answers), -1)
