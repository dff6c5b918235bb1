"""The settings of one fine-tuning, as a table that any system can hold."""

from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from toolkit.base.settings import Settings

# A list that `--set KEY=VALUE` can also give as one bare name.
Names = Annotated[list[str], BeforeValidator(lambda v: ([v] if v else []) if isinstance(v, str) else v)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Training(Settings):
    """AdamW with a linear schedule."""

    epochs: PositiveFloat = 3.0
    learning_rate: PositiveFloat = 2e-5
    batch_size: PositiveInt = 8
    accumulation: PositiveInt = 1
    weight_decay: NonNegativeFloat = 0.01
    warmup: Share = 0.0  # of all steps
    max_tokens: PositiveInt = 128  # for whoever tokenises the examples
    dropout: bool = True
    freeze_embeddings: bool = False  # the output head of a generator too
    lora_rank: NonNegativeInt = 0  # 0 trains the weights themselves
    lora_alpha: PositiveFloat | None = None  # twice the rank unless given
    lora_dropout: Share = 0.05
    lora_targets: Names = Field(default=[])  # module names; the attention projections unless given
    checkpoints: PositiveInt = 6  # how many times in all to validate and save
    activation_checkpointing: bool = False
    fsdp: bool | None = None  # shard the model over the workers; by default, if a copy on each would not fit
    report_to: Names = Field(default=[])  # "wandb", "tensorboard", or another of the Trainer's integrations

    @model_validator(mode="after")
    def _shards_whole_models(self) -> Self:
        if self.fsdp and self.lora_rank:
            raise ValueError("fsdp is for training all weights: turn it off, or set lora_rank to 0")
        return self


class PairTraining(Settings):
    """The settings of a system that tunes a model on pairs."""

    trained: str = ""  # a folder to train into and run from, in place of the cache
    pairs: Names = Field(default=["train"])  # splits, public data sets or files
    max_pairs: NonNegativeInt = 0  # from each source; 0 is all
    all_of_dev: bool = False
    validation: Share = 0.05  # the share of the pairs that chooses the best checkpoint
    training: Training = Training()
