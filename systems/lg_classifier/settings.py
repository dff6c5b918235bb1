"""The types of the settings. `system.toml` has their values and meanings."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from toolkit.generation.settings import Decoding
from toolkit.task.languages import check_language, language
from toolkit.training.settings import PairTraining, Training

Probability = Annotated[float, Field(ge=0, le=1)]

# The settings that only a run reads, and `stage`, since both stages share a folder.
SAME_TRAINING = (
    "decoding",
    "passes",
    "threshold",
    "thresholds",
    "gate",
    "gate_tokenizer",
    "translator",
    "stage",
)


class LGSettings(PairTraining):
    model: str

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
    template_pairs: NonNegativeInt
    gate_base: str
    gate_texts: Literal["auto", "toxicity", "pairs"]
    max_gate_texts: NonNegativeInt
    gate_training: Training

    def threshold_for(self, lang: str) -> float:
        return self.thresholds.get(lang, self.thresholds.get(language(lang).base, self.threshold))

    @field_validator("thresholds")
    @classmethod
    def _by_language(cls, thresholds: dict[str, float]) -> dict[str, float]:
        return {check_language(lang, "thresholds"): value for lang, value in thresholds.items()}

    @field_validator("gate_training")
    @classmethod
    def _whole_gate(cls, training: Training) -> Training:
        if training.lora_rank:
            raise ValueError("the gate is trained whole; set training.lora_rank, for the rewriter")
        return training
