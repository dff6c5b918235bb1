"""The base of a system that edits words with a model for each language, and ships a training of its own."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import Field

from toolkit.base.errors import ToolkitError
from toolkit.base.settings import Settings
from toolkit.editing.gate import SentenceEditor
from toolkit.sources.records import MODEL_RECORD, SYSTEM_RECORD, ModelRecord
from toolkit.system import Handle, Provenance, System
from toolkit.system.inputs import all_inputs_toxic
from toolkit.task.languages import language
from toolkit.task.rows import Row
from toolkit.training import record
from toolkit.training.settings import Names

Loaded = TypeVar("Loaded")


class EditingSettings(Settings):
    trained: str
    gate: bool
    pairs: Names
    all_of_dev: bool
    untouched: float = Field(gt=0, lt=1)


class EditingModel(Handle[Loaded]):
    """The folder `part` of the user's training, or else of the one in `shipped`. It has a file for each language."""

    def __init__(self, part: str, shipped: Path) -> None:
        super().__init__()
        self.part = part
        self.shipped = shipped

    @cached_property
    def trained(self) -> record.Trained:
        models, folder = record.trained_models(self.system), self.system.trained_dir
        if not models:
            shipped = self.shipped / self.part
            return record.Trained(shipped, ModelRecord.read(shipped / MODEL_RECORD))
        if self.part not in models:
            raise ToolkitError(
                f"{folder / SYSTEM_RECORD} lists no {self.part}. Name a folder that {self.system.origin.name} trained."
            )
        return record.Trained(folder / self.part, models[self.part])

    @property
    def languages(self) -> list[str]:
        return [name.removesuffix(".json") for name in self.trained.record.files if name.endswith(".json")]

    def provenance(self) -> Provenance:
        return Provenance(trained_on=record.trained_on([self.trained.record]))

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        return record.seen_by([self.trained.record], rows)

    def forget(self) -> None:
        super().forget()
        vars(self).pop("trained", None)

    def take_from(self, other: Self) -> None:
        if other.trained.record.identity == self.trained.record.identity:
            super().take_from(other)


class EditingSystem(System):
    """It serves the languages that it was trained in."""

    learned: EditingModel[Any]
    same_training = ("gate",)
    for_other_languages = "To add a language, give `toolkit train` pairs in it with --set pairs=FILE."

    @abstractmethod
    def editor(self, lang: str, *, for_pool: bool) -> SentenceEditor[Any]:
        """The model of one of `languages`. A pool takes runners-up too."""

    @property
    def languages(self) -> Collection[str]:
        return self.learned.languages

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        return [best for best, *_ in self._rewrite(rows, for_pool=False)]

    def candidates(self, rows: Sequence[Row]) -> list[list[str]]:
        """Each row's distinct rewrites, the chosen one first. A harmless text has only itself."""
        return self._rewrite(rows, for_pool=True)

    def _rewrite(self, rows: Sequence[Row], for_pool: bool) -> list[list[str]]:
        by_language = defaultdict(list)
        for row in dict.fromkeys(rows):
            by_language[row.lang].append(row)
        all_toxic = all_inputs_toxic() or not self.settings.gate
        found: dict[Row, list[str]] = {}
        for lang, own in by_language.items():
            if not self.supports(lang):
                lacking = f"{language(lang).name} ({lang})"
                raise ToolkitError(
                    f"{self.origin.name} does not support {lacking}. {self.for_other_languages}"
                )
            editor = self.editor(language(lang).base, for_pool=for_pool)
            found.update(zip(own, editor.candidates([row.text for row in own], all_toxic), strict=True))
        return [found[row] for row in rows]
