"""The pairs that a prompt shows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from toolkit import LANGUAGES, Provenance, Row
from toolkit.sources.editions import DEFAULT_EDITION, current_edition, use_edition
from toolkit.sources.records import DataRecord
from toolkit.sources.splits import load_split
from toolkit.system import Handle, Need
from toolkit.task.edition import TRAINING_SPLIT
from toolkit.task.languages import language
from toolkit.task.rows import Pair, normalise
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import load_pairs

from .settings import LLMSettings

if TYPE_CHECKING:
    import numpy as np

    from evaluation.metrics import ModelPool


_SAMPLE = "the built-in sample"


class Shots(Handle["ModelPool"]):
    """A pool of pairs for each language, and the embedder that finds the nearest. It shares the scorer's cache."""

    system: Any
    chunk_size = 1024

    def choose(self, rows: Sequence[Row]) -> list[list[Pair]]:
        """For each row, pairs of its language other than its own. The nearest comes last, beside the row."""
        chosen: dict[Row, list[Pair]] = {}
        for lang in {row.lang for row in rows}:
            own = [row for row in rows if row.lang == lang]
            pool = self.pools.get(lang) or self.pools.get(language(lang).base, {})
            keys = list(pool)
            for row, order in zip(own, self._orders(own, list(pool.values())), strict=True):
                key = normalise(row.text)
                others = (pool[keys[at]] for at in order if keys[at] != key)
                chosen[row] = list(islice(others, self.settings.shots))[::-1]
        return [chosen[row] for row in rows]

    def _orders(self, rows: Sequence[Row], pairs: Sequence[Pair]) -> Any:
        """For each row, the places of the pairs from the best to the worst."""
        if not pairs or self.settings.examples != "nearest":
            return [range(len(pairs))] * len(rows)
        lang = pairs[0].lang
        if lang not in self.vectors:
            self.vectors[lang] = self._embed([pair.toxic for pair in pairs])
        queries = self._embed([row.text for row in rows])
        return ((-(self.vectors[lang] @ query)).argsort(kind="stable") for query in queries)

    def _embed(self, texts: Sequence[str]) -> "np.ndarray":
        from evaluation.metrics.similarity import embeddings

        return embeddings(self.loaded, self.settings.embedder, texts)

    def load(self) -> "ModelPool":
        from evaluation.metrics import ModelPool

        return ModelPool(self.runtime)

    def checkpoints(self) -> list[Need]:
        return [Need(self.settings.embedder)] if self.settings.examples == "nearest" else []

    def training_needs(self) -> list[Need]:
        settings: LLMSettings = self.system.settings
        return [Need(settings.embedder)] if settings.examples == "nearest" else []

    def provenance(self) -> Provenance:
        """No row counts as seen, since its own pair never reaches its prompt."""
        _, sources = self.pairs
        return Provenance(trained_on=[source.model_dump() | {"use": "prompt examples"} for source in sources])

    @property
    def settings(self) -> LLMSettings:
        return self.system.prompting

    @cached_property
    def vectors(self) -> dict[str, "np.ndarray"]:
        return {}

    @cached_property
    def pools(self) -> dict[str, dict[str, Pair]]:
        """By language, and then by normalised input, so that a sentence with several rewrites is shown once."""
        pools: dict[str, dict[str, Pair]] = defaultdict(dict)
        for pair in self.pairs[0]:
            pools[pair.lang].setdefault(normalise(pair.toxic), pair)
        return pools

    @cached_property
    def pairs(self) -> tuple[list[Pair], list[DataRecord]]:
        """The pairs of the settings, and the built-in sample's for the task's languages that those lack."""
        settings, edition, languages = self.settings, current_edition(), self.system.origin.languages
        names = [name for name in settings.pairs if name != TRAINING_SPLIT or name in edition.splits]
        pairs, sources = load_pairs(names, languages, all_of_dev=settings.all_of_dev) if names else ([], [])
        wanted = {language(lang).base for lang in languages or edition.languages}
        if lacking := wanted.intersection(LANGUAGES) - {language(pair.lang).base for pair in pairs}:
            with use_edition(DEFAULT_EDITION):
                written = [pair for pair in load_split("sample").pairs() if pair.lang in lacking]
            # The sample shares no sentence with PAN's splits, so only a user's edition has to be consulted.
            if edition.is_preset:
                source = DataRecord(source=_SAMPLE, rows=Counter(pair.lang for pair in written))
            else:
                written, source = drop_leaks(written, _SAMPLE, all_of_dev=settings.all_of_dev)
            pairs, sources = [*pairs, *written], [*sources, source]
        return pairs, sources
