"""The handle of a system that chooses between its candidates, as in `ranker = Reranker("ranking")`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from evaluation.needs import ranking_needs
from evaluation.neutrality import load_neutrality
from toolkit.ranking import Candidate, Neutrality, Ranker, RankingSettings
from toolkit.system import Handle, Need, Provenance
from toolkit.task.rows import Row

if TYPE_CHECKING:
    from toolkit.models.encoders import Embedder


class Reranker(Handle[tuple[Neutrality, "Embedder"]]):
    """A toxicity classifier and an embedder. `setting` holds the `RankingSettings` that name them."""

    def __init__(self, setting: str = "ranking", *, when: Callable[[Any], object] | None = None) -> None:
        super().__init__(when=when)
        self.setting = setting

    @property
    def settings(self) -> RankingSettings:
        return getattr(self.system.settings, self.setting)

    def checkpoints(self) -> list[Need]:
        return ranking_needs(self.settings)

    def provenance(self) -> Provenance:
        return Provenance(ranked_by=self.settings.models)

    def load(self) -> tuple[Neutrality, "Embedder"]:
        from toolkit.models.encoders import Embedder

        neutrality = load_neutrality(self.settings.classifier, self.runtime)
        return neutrality, Embedder(self.settings.embedder, self.runtime)

    def choose(self, rows: Sequence[Row], candidates: Sequence[Sequence[str]]) -> list[str]:
        """Each row's best candidate."""
        return self._ranker().choose(rows, candidates)

    def rank(self, rows: Sequence[Row], candidates: Sequence[Sequence[str]]) -> list[list[Candidate]]:
        """Each row's distinct candidates with their scores, the winner first."""
        return self._ranker().rank(rows, candidates)

    def _ranker(self) -> Ranker:
        neutrality, embedder = self.loaded
        ranker = Ranker(self.settings, neutrality, self.runtime)
        ranker.embedder = embedder
        return ranker
