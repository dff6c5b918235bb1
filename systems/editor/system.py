"""The editor: find the words a person would change, propose small edits, and keep the best by expected J."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

from pydantic import Field

from evaluation.protocols import NGRAMS
from evaluation.quick.classifier import Classifier, shipped
from toolkit import Provenance, Row, Settings, System
from toolkit.base.errors import unknown
from toolkit.task.languages import LANGUAGES
from toolkit.training import record
from toolkit.training.settings import Names

from .model import Model
from .search import rewrite

SHIPPED = Path(__file__).parent / "shipped"
PART = "editor"


class EditorSettings(Settings):
    trained: str
    gate: bool
    pairs: Names
    all_of_dev: bool
    untouched: float = Field(gt=0, lt=1)


class Editor(System):
    settings: EditorSettings
    chunk_size = 1024

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        return [best for best, *_ in self._rewrite(rows, alternatives=0)]

    def candidates(self, rows: Sequence[Row]) -> list[list[str]]:
        """Each row's distinct rewrites, the chosen one first. That is the input itself where it is clean."""
        return self._rewrite(rows, alternatives=3)

    def _rewrite(self, rows: Sequence[Row], alternatives: int) -> list[list[str]]:
        found: dict[Row, list[str]] = {}
        for lang in {row.lang for row in rows}:
            if lang not in LANGUAGES:
                raise unknown("language", lang, LANGUAGES)
            own = list({row for row in rows if row.lang == lang})
            model = self._model(self.trained.folder / f"{lang}.json")
            ranked = rewrite([row.text for row in own], model, self.judge, self.settings.gate, alternatives)
            found.update(zip(own, ranked, strict=True))
        return [found[row] for row in rows]

    def train(self) -> None:
        from .training import train

        train(self, PART, self.judge)
        for stale in ("trained", "_model"):
            vars(self).pop(stale, None)

    def provenance(self) -> Provenance:
        return Provenance(trained_on=record.trained_on([self.trained.record]), ranked_by=[NGRAMS])

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        return record.seen_by([self.trained.record], rows)

    @cached_property
    def _model(self) -> Callable[[Path], Model]:
        return cache(Model.read)

    @cached_property
    def trained(self) -> record.Trained:
        """The user's own training if there is one, and else the parameters that ship with the package."""
        folder = (self.trained_dir if record.trained_models(self) else SHIPPED) / PART
        return record.Trained(folder, record.ModelRecord.read(folder / record.MODEL_RECORD))

    @cached_property
    def judge(self) -> Classifier:
        return shipped()
