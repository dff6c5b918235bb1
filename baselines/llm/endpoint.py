"""Replies from an OpenAI-compatible server: concurrent, retried and cached."""

import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote, urlsplit

import openai

from toolkit import Fallback, ToolkitError
from toolkit.base.files import recall, remember

from .replies import CUT_OFF, REFUSED
from .settings import LLMSettings

_OPENAI = "https://api.openai.com/v1"
_SHORTEST_KEY = 8  # shorter ones are placeholders, such as "none", and may be ordinary words

# Errors that concern one row. Any other would meet every row, so it stops the run.
_FILTERED = re.compile(r"content.(?:filter|policy|management)|moderation|invalid_prompt", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context.(?:length|size|window)|(?:prompt|input) is too long|max.model.len", re.IGNORECASE
)
_BAD_KEY = "Put this endpoint's key in an environment variable, and name that: --set key_variable=NAME"
_CURES = {
    401: _BAD_KEY,
    403: _BAD_KEY,
    404: "Check `model`, and that `endpoint` is the API's base address, which often ends in /v1.",
    429: "Wait, or lower `concurrency`, and run again. The replies so far are not asked for twice.",
}


class Endpoint:
    def __init__(self, settings: LLMSettings, seed: int) -> None:
        self.settings, self.name = settings, settings.shown(settings.endpoint)
        # The OPENAI_* variables are meant for one server, and no other is told them.
        home = urlsplit(os.environ.get("OPENAI_BASE_URL") or _OPENAI)[:2] == urlsplit(settings.endpoint)[:2]
        variable = settings.key_variable or ("OPENAI_API_KEY" if home else "")
        key = os.environ.get(variable, "").strip()
        if not key and (settings.key_variable or (settings.endpoint == _OPENAI and home)):
            named = "the variable that key_variable names" if settings.key_variable else variable
            raise ToolkitError(f"There is no key for {self.name}. Put it in {named}.")
        if not (key.isascii() and key.isprintable()):
            raise ToolkitError("The key holds a line break or a character that is not ASCII. Copy it again.")
        self.secrets = [key, quote(key, safe="")] if len(key) >= _SHORTEST_KEY else []
        if self._without_key(stored := settings.model_dump_json() + settings.endpoint) != stored:
            raise ToolkitError(
                "A setting holds the key, and settings are stored. Keep it in its variable alone."
            )

        custom = [
            line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
        ]
        withheld = [] if home else ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)]
        self.headers: dict[str, Any] = dict.fromkeys(withheld, openai.omit)
        self.headers["Authorization"] = f"Bearer {key}" if key else openai.omit
        self.client = openai.OpenAI(
            base_url=settings.endpoint,
            api_key=key or "none",
            max_retries=settings.retries,
            timeout=settings.timeout,
        )
        decoding = settings.decoding
        sampling = {"temperature": decoding.temperature, "top_p": decoding.top_p, "seed": seed}
        self.request: dict[str, Any] = {
            "model": settings.model,
            "max_completion_tokens": decoding.max_new_tokens,
            **(sampling if decoding.samples else {"temperature": 0}),
            "extra_body": settings.extra_body,
        }

    def complete(self, prompts: Sequence[list[dict[str, str]]]) -> list[str]:
        """A reply or a Fallback for each prompt. The first error cancels the requests that are waiting."""
        keys = [json.dumps(["reply 1", self.settings.endpoint, self.request, prompt]) for prompt in prompts]
        distinct = dict(zip(keys, prompts, strict=True))
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            replies = dict(zip(distinct, pool.map(self._cached, distinct, distinct.values()), strict=True))
        return [replies[key] for key in keys]

    def _cached(self, key: str, prompt: Any) -> str:
        if self.settings.cache and isinstance(known := recall(key), str):
            return known
        reply = self._ask(prompt)
        if reply.strip():  # a row without a reply gets another chance in the next run
            remember(key, reply)
        return reply

    def _ask(self, prompt: Any) -> str:
        # Errors are raised `from None`: the client's own may quote the key.
        try:
            completion = self.client.chat.completions.create(
                messages=prompt, extra_headers=self.headers, **self.request
            )
            choice = completion.choices[0]
            if choice.finish_reason == "content_filter" or choice.message.refusal:
                return Fallback(REFUSED)
            if choice.finish_reason == "length":
                return Fallback(CUT_OFF)
            text = choice.message.content or ""
            return text if self._without_key(text) == text else Fallback("reply that quotes the key")
        except openai.APIStatusError as error:
            status, body = error.status_code, " ".join(self._without_key(str(error.body)).split())
            if status in (400, 403, 422) and _FILTERED.search(body):
                return Fallback(REFUSED)
            if status == 413 or (status == 400 and _TOO_LONG.search(body)):
                return Fallback("prompt too long")
            # An answer about a bad key tends to quote a part of it.
            said = "" if status in (401, 403) else f": {body[:300]}"
            cure = _CURES.get(status, "Check the server and the settings, and run again.")
            raise ToolkitError(f"{self.name} answered {status}{said}. {cure}") from None
        except openai.APIConnectionError:
            raise ToolkitError(
                f"No answer from {self.name} in {self.settings.retries + 1} tries. Check the address and the "
                "connection, or raise `timeout`, and run again."
            ) from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise ToolkitError(f"The answer of {self.name} is no chat completion. {_CURES[404]}") from None

    def _without_key(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[key]")
        return text
