"""The types of the settings. `system.toml` has their values and meanings."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from toolkit import LANGUAGES, Settings
from toolkit.base.errors import unknown
from toolkit.generation.settings import Decoding
from toolkit.training.settings import Names, Share, Training

Probability = Annotated[float, Field(ge=0, le=1)]


class LGSettings(Settings):
    model: str
    trained: str

    prompt: str
    tags: bool
    lexicon: str
    spans: bool

    passes: PositiveInt
    threshold: Probability
    thresholds: dict[str, Probability]
    gate: str
    gate_tokenizer: str
    translator: str
    decoding: Decoding

    stage: Literal["all", "rewriter", "gate", "none"]
    pairs: Names
    max_pairs: NonNegativeInt
    template_pairs: NonNegativeInt
    all_of_dev: bool
    validation: Share
    training: Training
    gate_base: str
    max_gate_texts: NonNegativeInt
    gate_training: Training

    @field_validator("thresholds")
    @classmethod
    def _known_languages(cls, thresholds: dict[str, float]) -> dict[str, float]:
        for lang in thresholds.keys() - LANGUAGES:
            raise unknown("language in thresholds", lang, LANGUAGES)
        return thresholds

    @field_validator("gate_training")
    @classmethod
    def _whole_gate(cls, training: Training) -> Training:
        if training.lora_rank:
            raise ValueError("the gate is trained whole; set training.lora_rank, for the rewriter")
        return training
