"""Tatoxa: learn from translated pairs, sample rewrites from several adapters, and keep the best-ranked."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from evaluation.reranker import Reranker
from toolkit import Fallback, Row, System
from toolkit.system import Need

from .adapters import Adapters
from .settings import TatoxaSettings
from .stages import run_stages, training_needs


class Tatoxa(System):
    settings: TatoxaSettings
    same_training = ("target", "adapters", "candidates", "decoding", "ranking", "stage")
    for_other_languages = "Train and run it with --set target=CODE."

    adapters = Adapters()  # LoRA adapters on one backbone, one for each fold of the pairs
    ranker = Reranker("ranking", when=lambda self: self.adapters.candidates_per_row > 1)

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        return [pool[0] for pool in self.candidates(rows)]

    def candidates(self, rows: Sequence[Row]) -> list[list[str]]:
        """Pool every adapter's samples, and order them by neutrality and similarity to the input."""
        texts = [row.text for row in rows]
        drawn = [self.adapters.sample(texts, adapter) for adapter in self.adapters.names]
        pools = [list(chain(*of_row)) for of_row in zip(*drawn, strict=True)]
        if self.ranker.in_use:
            ranked = self.ranker.rank(rows, pools)
            self.adapters.save_scores(texts, ranked)
            pools = [[candidate.text for candidate in pool] for pool in ranked]
        return [pool or [Fallback("no usable candidate")] for pool in pools]

    def train(self) -> None:
        from .ensemble import train_ensemble
        from .translation import adapt, filter_pairs, translate

        stages = {
            "adapt": adapt,  # tune NLLB on aligned sentences, in both directions
            "translate": translate,  # both sides of the source language's pairs
            "filter": filter_pairs,  # keep those that LaBSE finds close to their originals
            "adapters": train_ensemble,  # one adapter for each fold
        }
        run_stages(self, stages)

    def experiment(self, arguments: Sequence[str]) -> None:
        from .experiments import command

        command.main(arguments, "toolkit experiment tatoxa", obj=self, standalone_mode=False)

    def needs(self, languages: Collection[str], training: bool) -> Iterable[Need]:
        return training_needs(self) if training else super().needs(languages, training)

    @property
    def languages(self) -> Collection[str]:
        return self.adapters.languages

    @classmethod
    def training_name(cls, recipe: str, settings: TatoxaSettings) -> str:
        return f"{recipe}-{settings.target}"
