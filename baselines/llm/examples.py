"""The pairs that a prompt shows."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from itertools import islice

import numpy as np

from evaluation.metrics import Metrics
from evaluation.protocols import PROTOCOLS, Sim
from toolkit import Row, Runtime
from toolkit.sources.splits import load_split
from toolkit.task.rows import Pair, normalise
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import load_pairs

from .settings import LLMSettings


class Examples:
    def __init__(self, settings: LLMSettings, languages: Collection[str], runtime: Runtime) -> None:
        self.settings, self.runtime = settings, runtime
        pairs, self.records = load_pairs(settings.pairs, languages, all_of_dev=settings.all_of_dev)
        if lacking := set(languages) - {pair.lang for pair in pairs}:
            sample = load_split("sample")
            written = [
                Pair(row.text, text, row.lang)
                for row, text in zip(sample.rows, sample.outputs or (), strict=True)
                if row.lang in lacking
            ]
            written, record = drop_leaks(written, "the built-in sample", all_of_dev=settings.all_of_dev)
            pairs += written
            self.records.append(record)

        # By normalised input: a sentence with several rewrites is shown once.
        self.pools: dict[str, dict[str, Pair]] = defaultdict(dict)
        for pair in pairs:
            self.pools[pair.lang].setdefault(normalise(pair.toxic), pair)
        # For the scorer's cache of embeddings. Of the protocols, `quick` alone needs no other model.
        self.metrics = Metrics(
            PROTOCOLS["quick"].model_copy(update={"sim": Sim(model=settings.embedder)}), runtime
        )
        self.vectors = cache(self._embed_pool)

    def choose(self, rows: Sequence[Row]) -> list[list[Pair]]:
        """For each row, pairs of its language other than its own. The nearest comes last, beside the row."""
        queries = None
        if self.settings.examples == "nearest":
            self.runtime.checkpoint(self.settings.embedder)  # recorded even when the cache has every text
            queries = self.metrics.embeddings([row.text for row in rows])
        chosen = []
        for index, row in enumerate(rows):
            pool, own = self.pools[row.lang], normalise(row.text)
            keys = list(pool)
            if keys and queries is not None:
                keys = [
                    keys[at] for at in np.argsort(-(self.vectors(row.lang) @ queries[index]), kind="stable")
                ]
            others = (pool[key] for key in keys if key != own)
            chosen.append(list(islice(others, self.settings.shots))[::-1])
        return chosen

    def _embed_pool(self, lang: str) -> np.ndarray:
        return self.metrics.embeddings([pair.toxic for pair in self.pools[lang].values()])
