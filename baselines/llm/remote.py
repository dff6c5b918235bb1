"""Asking an endpoint for rewrites, and caching its replies."""

import json
from collections.abc import Sequence
from typing import Any

from toolkit import Fallback, System
from toolkit.base.files import recall, remember
from toolkit.generation.endpoint import CUT_OFF, Endpoint, Request

from .settings import LLMSettings

_PREAMBLE_TOKENS = 32


class Remote:
    def __init__(self, system: System) -> None:
        self.settings: LLMSettings = system.settings
        self.endpoint = Endpoint(self.settings)
        decoding, overrides = self.settings.decoding, system.origin.overrides
        sampling = {"temperature": decoding.temperature, "top_p": decoding.top_p, "seed": system.runtime.seed}
        self.options: dict[str, Any] = sampling if decoding.samples else {"temperature": 0}
        # Whoever sets the limit wants it all, as a reasoning model does.
        self.limit_is_given = "decoding.max_new_tokens" in overrides or "max_new_tokens" in overrides.get(
            "decoding", ()
        )

    def complete(self, prompts: Sequence[list[dict[str, str]]], texts: Sequence[str]) -> list[str]:
        """A reply or a Fallback for each prompt. `texts` are the inputs, which tell how long a reply will be."""
        limit = self.settings.decoding.max_new_tokens
        keys = [self._cache_key(prompt) for prompt in prompts]
        known = {key: recall(key) for key in keys} if self.settings.cache else {}
        replies = {key: reply for key, reply in known.items() if isinstance(reply, str)}
        requests = {
            key: Request(prompt, self._reply_cap(text), self.options)
            for key, prompt, text in zip(keys, prompts, texts, strict=True)
            if key not in replies
        }
        replies |= self._ask(requests)
        with_more_room = {
            key: request._replace(max_tokens=limit)
            for key, request in requests.items()
            if getattr(replies[key], "reason", "") == CUT_OFF and request.max_tokens < limit
        }
        replies |= self._ask(with_more_room)
        return [replies[key] for key in keys]

    def _ask(self, requests: dict[str, Request]) -> dict[str, str]:
        keys, replies = list(requests), {}
        for index, completion in self.endpoint.complete(list(requests.values())):
            reply = Fallback(completion.failure) if completion.failure else completion.text
            if reply.strip():  # a row without a reply gets another chance in the next run
                remember(keys[index], reply)
            replies[keys[index]] = reply
        return replies

    def _reply_cap(self, text: str) -> int:
        """A rewrite is about as long as its input, and no token is shorter than a byte."""
        limit = self.settings.decoding.max_new_tokens
        return limit if self.limit_is_given else min(limit, _PREAMBLE_TOKENS + len(text.encode()))

    def _cache_key(self, prompt: list[dict[str, str]]) -> str:
        settings = self.settings
        request = {
            "model": settings.model,
            "max_completion_tokens": settings.decoding.max_new_tokens,
            **self.options,
            "extra_body": settings.extra_body,
        }
        return json.dumps(["reply 1", settings.endpoint, request, prompt])
