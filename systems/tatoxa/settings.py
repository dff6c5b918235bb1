"""The types of the settings. `system.toml` has their values and meanings."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from toolkit import Settings
from toolkit.generation.settings import Decoding
from toolkit.ranking import RankingSettings
from toolkit.sources.datasets import PARADETOX
from toolkit.sources.editions import current_edition
from toolkit.sources.splits import load_split
from toolkit.task.edition import TRAINING_SPLIT, LanguageCode
from toolkit.task.languages import language
from toolkit.training.pairs import MONOLINGUAL
from toolkit.training.settings import Names, Training


class TatoxaSettings(Settings):
    source: LanguageCode
    target: LanguageCode
    model: str
    trained: str

    adapters: NonNegativeInt | None = None  # run only the first so many
    candidates: str
    decoding: Decoding
    ranking: RankingSettings

    stage: Literal["all", "adapt", "translate", "filter", "adapters"]

    translator: str
    translation_prefix: str
    corpus: Names = Field(max_length=2)
    corpus_columns: Names
    max_sentences: NonNegativeInt
    translation: Decoding
    translator_training: Training

    pairs: Names
    max_pairs: NonNegativeInt
    all_of_dev: bool

    min_similarity: float = Field(ge=-1, le=1)

    native: Names
    prompt: str
    folds: PositiveInt
    max_validation: NonNegativeInt
    training: Training

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if not self.training.lora_rank or not self.translator_training.lora_rank:
            raise ValueError("Tatoxa trains adapters, so a lora_rank must be 1 or more")
        return self

    @property
    def pair_sources(self) -> Sequence[str]:
        """The pairs to translate. By default, a user's edition gives them if it can, and else the public sets do."""
        edition = current_edition()
        if self.pairs:
            return self.pairs
        if not edition.is_preset and TRAINING_SPLIT in edition.splits:
            rows = load_split(TRAINING_SPLIT).rows
            if any(self.source in (row.lang, language(row.lang).base) for row in rows):
                return [TRAINING_SPLIT]
        return [*(name for name, lang in MONOLINGUAL.items() if lang == self.source), PARADETOX]
