"""The types of the settings. `system.toml` has their values and meanings."""

from typing import Literal, Self

from pydantic import PositiveInt, field_validator, model_validator

from toolkit.generation.endpoint_settings import EndpointSettings
from toolkit.task.languages import check_language
from toolkit.tuning import TunableSettings

_SENT_TO_ENDPOINTS = {"max_new_tokens", "samples", "temperature", "top_p"}


class LLMSettings(TunableSettings, EndpointSettings):
    instructions: dict[str, str]
    examples: Literal["none", "fixed", "nearest"]
    shots: PositiveInt
    embedder: str
    hints: bool
    lexicon: str
    cache: bool

    @field_validator("instructions")
    @classmethod
    def _by_language(cls, instructions: dict[str, str]) -> dict[str, str]:
        return {
            key if key == "default" else check_language(key, "instructions"): text
            for key, text in instructions.items()
        }

    @model_validator(mode="after")
    def _endpoint_can_decode(self) -> Self:
        local_only = self.decoding.model_dump(exclude_defaults=True).keys() - _SENT_TO_ENDPOINTS
        if self.endpoint and local_only:
            raise ValueError(
                f"an endpoint takes no decoding.{min(local_only)}. Put your server's own options in extra_body"
            )
        return self
