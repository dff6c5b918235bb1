from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from toolkit import LANGUAGES, Settings
from toolkit.generation.settings import Decoding
from toolkit.ranking import RankingSettings
from toolkit.sources.datasets import PARADETOX
from toolkit.training.pairs import MONOLINGUAL
from toolkit.training.settings import Names, Training


class TatoxaSettings(Settings):
    source: str
    target: str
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
        if not {self.source, self.target} <= set(LANGUAGES):
            raise ValueError(f"source and target must be among {', '.join(LANGUAGES)}")
        if not self.training.lora_rank or not self.translator_training.lora_rank:
            raise ValueError("Tatoxa trains adapters, so a lora_rank must be 1 or more")
        return self

    @property
    def pair_sources(self) -> Sequence[str]:
        """The pairs to translate: by default, all public ones of the source language."""
        public = [name for name, lang in MONOLINGUAL.items() if lang == self.source]
        return self.pairs or [*public, PARADETOX]
