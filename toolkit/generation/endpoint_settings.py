"""Where an OpenAI-compatible server is, and how to call it. A system's or a metric's settings extend these."""

import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, field_serializer, field_validator

from toolkit.base.files import digest
from toolkit.base.privacy import Public
from toolkit.base.settings import Settings


class EndpointSettings(Settings):
    model: str
    endpoint: str = ""  # the API's base address
    key_variable: Public[str] = ""  # the name of the environment variable that holds the key
    concurrency: PositiveInt = 8
    retries: NonNegativeInt = 5  # after a lost connection or a server's error; a rate limit spends none
    timeout: PositiveFloat = 120  # seconds for one request
    extra_body: dict[str, Any] = {}  # further fields of each request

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

    @field_serializer("endpoint")
    def shown(self, endpoint: str) -> str:
        """Some gateways take their key as a part of the path, so long parts are hashed."""
        address = urlsplit(endpoint)
        path = re.sub(r"[^/]{16,}", lambda part: f"~{digest(part[0])[:8]}", address.path)
        return address._replace(path=path).geturl()
