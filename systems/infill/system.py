"""Infill: tag the words to change, propose edits for each site, and rank them in context."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit import ToolkitError
from toolkit.editing.system import EditingModel, EditingSystem
from toolkit.sources.checkpoints import resolve
from toolkit.system import Need
from toolkit.training import record

from .settings import InfillSettings

if TYPE_CHECKING:
    from .model import Infiller

SHIPPED = Path(__file__).parent / "shipped"


class AdaptedEncoder(EditingModel[Callable[[str], "Infiller"]]):
    """The encoder with its adapter. A language's data are read when that language is first met."""

    @property
    def base(self) -> str:
        """The encoder that the adapter was trained on, at its revision."""
        chosen, trained = self.system.settings.model, self.trained.record
        if "model" in self.system.origin.overrides:
            if not record.started_from(trained, chosen):
                raise ToolkitError(
                    f"The adapter was trained on {trained.base}, and does not fit {chosen}. "
                    "Run `toolkit train infill` with the same model first."
                )
            if record.is_local(chosen):
                return str(chosen)
        if trained.settings["model_is_local"]:
            raise ToolkitError(
                f"The adapter was trained on a folder {trained.base}. Name it with --set model=PATH."
            )
        return f"{trained.base.partition('@')[0]}@{trained.base_revision}"

    def checkpoints(self) -> list[Need]:
        return [Need(self.base)]

    def training_needs(self) -> list[Need]:
        return [Need(self.system.settings.model)]

    def load(self) -> Callable[[str], "Infiller"]:
        from .encoder import Encoder
        from .model import Adapter, Infiller, LanguageData

        folder, encoder = self.trained.folder, Encoder(self.base, self.runtime)
        adapter = Adapter.read(folder, encoder.width)
        return cache(
            lambda lang: Infiller(lang, LanguageData.read(folder / f"{lang}.json"), adapter, encoder)
        )


class Infill(EditingSystem):
    settings: InfillSettings
    learned = AdaptedEncoder("adapter", SHIPPED)

    def editor(self, lang: str, *, for_pool: bool) -> "Infiller":
        return self.learned.loaded(lang)

    def train(self) -> None:
        from toolkit.editing.corpus import load_corpora

        from .encoder import Encoder
        from .model import WEIGHTS
        from .training import train

        settings, seed = self.settings, self.runtime.seed
        corpora, sources = load_corpora(settings.pairs, all_of_dev=settings.all_of_dev, seed=seed)
        adapter, languages, results = train(corpora, Encoder(settings.model, self.runtime), settings, seed)

        base, is_local = resolve(settings.model), record.is_local(settings.model)
        inputs = [pair.source.text for corpus in corpora.values() for pair in corpus.pairs]
        files = {f"{lang}.json": data.model_dump_json() for lang, data in languages.items()}
        record.save_tables(
            self.trained_dir / self.learned.part,
            {WEIGHTS: adapter.to_bytes(), **files},
            base=base.path.resolve().name if is_local else settings.model,
            base_revision=base.revision,
            settings=settings.model_dump(exclude={"model", "trained", "gate", "pairs"})
            | {"model_is_local": is_local},
            seed=seed,
            data=sources,
            examples={"pairs": len(inputs)},
            results=results,
            seen=sorted(set(map(record.fingerprint, inputs))),
        )
        record.finish(self, [self.learned.part], languages)
