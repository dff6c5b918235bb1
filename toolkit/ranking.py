"""Choose each row's best candidate by neutrality and similarity to its input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from toolkit.base.settings import Settings
from toolkit.runtime import Runtime
from toolkit.system import Fallback
from toolkit.task.rows import Row, why_unusable

if TYPE_CHECKING:
    from toolkit.models.encoders import Embedder

Neutrality = Callable[[Sequence[Row]], np.ndarray]


class RankingSettings(Settings):
    """A candidate's score is (floor + (1 - floor) x neutrality) x similarity ^ similarity_weight."""

    classifier: str = "textdetox/xlmr-large-toxicity-classifier-v2"
    embedder: str = "sentence-transformers/LaBSE"
    similarity_weight: float = Field(1.0, ge=0, allow_inf_nan=False)
    floor: float = Field(0.0, ge=0, le=1)  # what a wholly toxic candidate keeps of its score

    @property
    def models(self) -> list[str]:
        return [self.classifier, self.embedder]

    def score(self, neutrality: float, similarity: float) -> float:
        return (self.floor + (1 - self.floor) * neutrality) * similarity**self.similarity_weight


@dataclass
class Candidate:
    text: str
    neutrality: float
    # Both are None where it could not have won, and so was never embedded.
    similarity: float | None = None
    score: float | None = None


class Ranker:
    """`neutrality` comes from `evaluation.neutrality.load_neutrality(settings.classifier, runtime)`."""

    def __init__(self, settings: RankingSettings, neutrality: Neutrality, runtime: Runtime) -> None:
        self.settings = settings
        self.neutrality = neutrality
        self.runtime = runtime

    @cached_property
    def embedder(self) -> "Embedder":
        from toolkit.models.encoders import Embedder

        return Embedder(self.settings.embedder, self.runtime)

    def choose(self, rows: Sequence[Row], candidates: Sequence[Sequence[str]]) -> list[str]:
        ranked = self.rank(rows, candidates)
        return [pool[0].text if pool else Fallback("no usable candidate") for pool in ranked]

    def rank(self, rows: Sequence[Row], candidates: Sequence[Sequence[str]]) -> list[list[Candidate]]:
        """Each row's distinct candidates, the winner first. A tie goes to the more neutral, then the earlier."""
        distinct = [[text for text in dict.fromkeys(texts) if not why_unusable(text)] for texts in candidates]
        flat = [Row(text, row.lang) for row, texts in zip(rows, distinct, strict=True) for text in texts]
        found = iter(self.neutrality(flat).tolist())
        pools = [[Candidate(text, next(found)) for text in texts] for texts in distinct]
        for pool in pools:
            pool.sort(key=lambda candidate: -candidate.neutrality)

        inputs = self.embedder.embed([row.text for row in rows])
        best, score = [-1.0] * len(rows), self.settings.score
        for place in range(max(map(len, pools), default=0)):
            # Similarity is at most 1, so a candidate that would lose even with that needs no embedding.
            hopeful = {
                index: pool[place]
                for index, pool in enumerate(pools)
                if place < len(pool) and score(pool[place].neutrality, 1) > best[index]
            }
            if not hopeful:
                break
            vectors = self.embedder.embed([candidate.text for candidate in hopeful.values()])
            for (index, candidate), vector in zip(hopeful.items(), vectors, strict=True):
                candidate.similarity = float(np.clip(vector @ inputs[index], 0, 1))
                candidate.score = score(candidate.neutrality, candidate.similarity)
                best[index] = max(best[index], candidate.score)
        return [sorted(pool, key=lambda one: 1 if one.score is None else -one.score) for pool in pools]
