"""The types of the settings. `system.toml` has their values and meanings."""

import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_serializer,
    field_validator,
    model_validator,
)

from toolkit import LANGUAGES, Settings
from toolkit.base.errors import unknown
from toolkit.base.files import digest
from toolkit.generation.settings import Decoding
from toolkit.training.settings import Names, Share, Training

_SENT_TO_ENDPOINTS = {"max_new_tokens", "samples", "temperature", "top_p"}


class LLMSettings(Settings):
    model: str
    decoding: Decoding
    instructions: dict[str, str]

    examples: Literal["none", "fixed", "nearest"]
    shots: PositiveInt
    pairs: Names
    all_of_dev: bool
    embedder: str
    hints: bool
    lexicon: str

    endpoint: str
    key_variable: str
    concurrency: PositiveInt
    retries: NonNegativeInt
    timeout: PositiveFloat
    cache: bool
    extra_body: dict[str, Any]

    trained: str
    use_trained: bool
    max_pairs: NonNegativeInt
    validation: Share
    training: Training

    @field_validator("instructions")
    @classmethod
    def _known_languages(cls, instructions: dict[str, str]) -> dict[str, str]:
        for lang in instructions.keys() - {"default", *LANGUAGES}:
            raise unknown("language in instructions", lang, ["default", *LANGUAGES])
        return instructions

    # Settings are stored, so these two refuse what may be a key, and do not repeat it.
    @field_validator("endpoint")
    @classmethod
    def _plain_address(cls, endpoint: str) -> str:
        if endpoint and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?(/[^\s?#@]*)?", endpoint):
            raise ValueError(
                "give an address such as http://localhost:8000/v1, without a user name or a query. "
                "A key belongs in an environment variable, named by key_variable"
            )
        return endpoint.rstrip("/")

    @field_validator("key_variable")
    @classmethod
    def _a_name(cls, name: str) -> str:
        if not re.fullmatch(r"([A-Z_][A-Z\d_]*)?", name):
            raise ValueError("give the name of an environment variable, in capitals, and not the key itself")
        return name

    @model_validator(mode="after")
    def _endpoint_can_decode(self) -> Self:
        local_only = self.decoding.model_dump(exclude_defaults=True).keys() - _SENT_TO_ENDPOINTS
        if self.endpoint and local_only:
            raise ValueError(
                f"an endpoint takes no decoding.{min(local_only)}. Put your server's own options in extra_body"
            )
        return self

    @field_serializer("endpoint")
    def shown(self, endpoint: str) -> str:
        """Some gateways take their key as a part of the path, so long parts are hashed."""
        address = urlsplit(endpoint)
        path = re.sub(r"[^/]{16,}", lambda part: f"~{digest(part[0])[:8]}", address.path)
        return address._replace(path=path).geturl()
