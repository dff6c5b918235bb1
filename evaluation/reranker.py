"""The handles that rank a system's candidates, as in `ranker = Reranker("ranking")`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluation.neutrality import load_neutrality
from evaluation.protocols import NGRAMS, TOKENIZERS
from toolkit.ranking import Candidate, Neutrality, Ranker, RankingSettings
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import local_folder, resolve
from toolkit.system import Handle, Need, Provenance
from toolkit.task.rows import Row

if TYPE_CHECKING:
    from evaluation import Scorer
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
        tokenizer = Need(TOKENIZERS.get(self.settings.classifier), weights=False)
        return [*map(Need, self.settings.models), tokenizer]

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


class ProtocolJudge(Handle["Scorer"]):
    """The protocol that ranks candidates for preference tuning, by their J without references. No run uses it."""

    in_use = False

    def checkpoints(self) -> list[Need]:
        return self.load().needs()

    def model_names(self) -> list[str]:
        """For `ranked_by`. A record holds no path, so a local model goes by its folder's name and its revision."""
        scorer = self.load()
        names = [str(need.name) for need in scorer.needs() if need.weights]
        names = [
            f"{Path(name).name}@{resolve(name).revision}" if local_folder(name) else name for name in names
        ]
        if any(metric.is_among({NGRAMS: None}) for metric in scorer.metrics.values()):
            names.insert(0, NGRAMS)
        return list(dict.fromkeys(names)) or [f"the protocol {scorer.protocol.name}"]

    def load(self) -> "Scorer":
        from evaluation import Scorer

        # A runtime of its own, so that it scores in fp32 whatever precision the training has.
        runtime = Runtime(self.runtime.device, seed=self.runtime.seed)
        return Scorer(self.system.settings.preferences.protocol or None, runtime, keep_loaded=False)

    def score(self, rows: Sequence[Row], outputs: Sequence[str]) -> list[float]:
        found = self.loaded([row.text for row in rows], outputs, lang=[row.lang for row in rows])
        return list(found["j"].tolist())
