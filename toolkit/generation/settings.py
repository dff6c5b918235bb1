"""How to decode. A system embeds this as its setting `decoding`."""

from typing import Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from toolkit.base.settings import Settings


class Decoding(Settings):
    """Greedy unless `beams` or `samples` say otherwise. Each setting means what it does in transformers."""

    beams: PositiveInt = 1
    groups: PositiveInt = 1  # above 1: diverse beam search
    diversity_penalty: float = Field(default=0.0, ge=0, allow_inf_nan=False)
    length_penalty: float = Field(default=1.0, allow_inf_nan=False)
    early_stopping: bool = False

    samples: NonNegativeInt = 0
    temperature: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    top_k: NonNegativeInt = 0  # 0: no limit
    top_p: float = Field(default=1.0, gt=0, le=1)

    n_best: PositiveInt | None = None  # by default the best beam, or every sample
    repetition_penalty: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    no_repeat_ngram: NonNegativeInt = 0
    max_input_tokens: PositiveInt = 256  # with the prefix; a rewriter splits what is longer
    max_new_tokens: PositiveInt = 256

    @property
    def width(self) -> int:
        """The hypotheses that one input has at a time."""
        return self.samples or self.beams

    @property
    def kept(self) -> int:
        """The most candidates that one input gets."""
        return self.n_best or self.samples or 1

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.samples and self.beams > 1:
            raise ValueError("sampling and beams exclude each other: set samples=0 or beams=1")
        if self.beams % self.groups:
            raise ValueError(
                f"{self.beams} beams do not divide into {self.groups} groups: change one of them"
            )
        if self.groups > 1 and not self.diversity_penalty:
            raise ValueError("groups would all be the same: set a diversity_penalty, or groups=1")
        if (self.n_best or 1) > self.width:
            raise ValueError(f"n_best={self.n_best} needs at least that many beams or samples")
        return self
