"""The editor: find the words that a person would change, propose small edits, and keep the best by expected J."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from evaluation.protocols import NGRAMS
from evaluation.quick.classifier import shipped
from toolkit import Provenance
from toolkit.editing.system import EditingModel, EditingSettings, EditingSystem
from toolkit.system import Need
from toolkit.training import record

from .model import Model
from .rewriting import LanguageEditor

SHIPPED = Path(__file__).parent / "shipped"
ALTERNATIVES = 3


class Tables(EditingModel[Callable[[str], Model]]):
    """A file for each language, which is read when that language is first met."""

    def load(self) -> Callable[[str], Model]:
        folder = self.trained.folder
        return cache(lambda lang: Model.read(folder / f"{lang}.json"))

    def checkpoints(self) -> list[Need]:
        return []

    def provenance(self) -> Provenance:
        return super().provenance().model_copy(update={"ranked_by": [NGRAMS]})


class Editor(EditingSystem):
    settings: EditingSettings
    chunk_size = 1024
    learned = Tables("editor", SHIPPED)

    def editor(self, lang: str, *, for_pool: bool) -> LanguageEditor:
        return LanguageEditor(self.learned.loaded(lang), shipped(), ALTERNATIVES if for_pool else 0)

    def train(self) -> None:
        from .training import train

        languages = train(self, self.trained_dir / self.learned.part)
        record.finish(self, [self.learned.part], languages)
