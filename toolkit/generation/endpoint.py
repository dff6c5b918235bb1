"""Replies from an OpenAI-compatible server, several at a time and within its rate limit."""

import os
import re
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import openai

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.generation.endpoint_settings import EndpointSettings

REFUSED, CUT_OFF, TOO_LONG, QUOTES_KEY = (
    "refusal",
    "cut-off reply",
    "prompt too long",
    "reply that quotes the key",
)

_OPENAI = "https://api.openai.com/v1"
_SHORTEST_KEY = 8  # shorter ones are placeholders, such as "none", and may be ordinary words
_PATIENCE = 180  # seconds of pauses without one reply; a limit by the minute has lifted by then

# Errors that concern one request. Any other would meet every request, so it stops them all.
_FILTERED = re.compile(r"content.(?:filter|policy|management)|moderation|invalid_prompt", re.IGNORECASE)
_OVERSIZED = re.compile(
    r"context.(?:length|size|window)|(?:prompt|input) is too long|max.model.len|request too large",
    re.IGNORECASE,
)
_NO_QUOTA = re.compile(r"insufficient.(?:quota|balance|credit|funds)|billing_", re.IGNORECASE)
_CURES = {
    401: "Put this endpoint's key in an environment variable, and name that: --set key_variable=NAME",
    403: "Check that the account may use this model from your region, and that key_variable names its key.",
    404: "Check `model`, and that `endpoint` is the API's base address, which often ends in /v1.",
}


class Request(NamedTuple):
    messages: Sequence[Mapping[str, str]]
    max_tokens: int  # a service counts all of these against its rate limit, so ask for few
    options: Mapping[str, Any] = {}  # other fields of the API, such as `temperature` and `top_logprobs`


class Completion(NamedTuple):
    text: str
    failure: str = ""  # why the text is not a whole answer: REFUSED, CUT_OFF, TOO_LONG or QUOTES_KEY
    logprobs: Mapping[str, float] = {}  # of the likeliest first tokens, if they were asked for and given


class _RateLimited(NamedTuple):
    seconds: float | None  # the wait that the server asked for
    cause: str


class Endpoint:
    """Making one checks the key, and sends nothing. Nothing is cached here."""

    def __init__(self, settings: EndpointSettings) -> None:
        self.settings = settings
        self.name = settings.shown(settings.endpoint)
        self._has_met_limit = False
        # The OPENAI_* variables are meant for one server, and no other is told them.
        home = urlsplit(os.environ.get("OPENAI_BASE_URL") or _OPENAI)[:2] == urlsplit(settings.endpoint)[:2]
        key = self._read_key(home)
        self._secrets = [key, quote(key, safe="")] if len(key) >= _SHORTEST_KEY else []
        if self._holds_key(settings.model_dump_json() + settings.endpoint):
            raise ToolkitError(
                "A setting holds the key, and settings are stored. Keep it in its variable alone."
            )
        self._headers: dict[str, Any] = dict.fromkeys([] if home else _openai_headers(), openai.omit)
        self._headers["Authorization"] = f"Bearer {key}" if key else openai.omit
        # The client's own retries would treat a rate limit as a fault of one request.
        self._client = openai.OpenAI(
            base_url=settings.endpoint, api_key=key or "none", max_retries=0, timeout=settings.timeout
        )

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        """Yield each request's index and reply as they arrive. All that arrived is yielded before an error."""
        waiting = deque(range(len(requests)))
        running: dict[Future[Completion | _RateLimited], int] = {}
        pace = _Pace(self.name, self.settings.concurrency)
        errors: list[ToolkitError] = []
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            while running or (waiting and not errors):
                if not running:
                    pace.wait_for_limit()
                while waiting and not errors and len(running) < pace.allowed:
                    index = waiting.popleft()
                    running[pool.submit(self._ask, requests[index])] = index
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index = running.pop(future)
                    try:
                        outcome = future.result()
                    except ToolkitError as error:
                        errors.append(error)
                        continue
                    if isinstance(outcome, _RateLimited):
                        self._announce_limit()
                        pace.pause(outcome)
                        waiting.appendleft(index)
                    else:
                        pace.speed_up()
                        yield index, outcome
        if errors:
            raise errors[0]

    def _announce_limit(self) -> None:
        if not self._has_met_limit:
            note(f"{self.name} limits the rate of requests, so they pause whenever it asks.")
        self._has_met_limit = True

    def _ask(self, request: Request) -> Completion | _RateLimited:
        # Errors are raised `from None`, since the client's own may quote the key.
        try:
            return self._read(self._send(request).choices[0])
        except openai.APIStatusError as error:
            return self._interpret(error)
        except openai.APIConnectionError:
            raise ToolkitError(
                f"No answer from {self.name} in {self.settings.retries + 1} tries. Check the address and the "
                "connection, or raise `timeout`, and run again."
            ) from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise ToolkitError(f"The answer of {self.name} is no chat completion. {_CURES[404]}") from None

    def _send(self, request: Request, failures: int = 0) -> Any:
        fields: dict[str, Any] = {"messages": request.messages, **request.options}
        if "top_logprobs" in fields:
            fields["logprobs"] = True
        try:
            return self._client.chat.completions.create(
                model=self.settings.model,
                max_completion_tokens=request.max_tokens,
                extra_body=self.settings.extra_body,
                extra_headers=self._headers,
                **fields,
            )
        except (openai.APIConnectionError, openai.APIStatusError) as error:
            if failures == self.settings.retries or not _is_passing_fault(error):
                raise
        time.sleep(min(8, 0.5 * 2**failures))
        return self._send(request, failures + 1)

    def _read(self, choice: Any) -> Completion:
        text = choice.message.content or ""
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            return Completion("", REFUSED)
        if self._holds_key(text):
            return Completion("", QUOTES_KEY)
        tokens = choice.logprobs.content if choice.logprobs else None
        likeliest = {token.token: token.logprob for token in tokens[0].top_logprobs or ()} if tokens else {}
        return Completion(text, CUT_OFF if choice.finish_reason == "length" else "", likeliest)

    def _interpret(self, error: openai.APIStatusError) -> Completion | _RateLimited:
        """What an error status means for its request. One that would meet every request is raised."""
        status, body, cause = error.status_code, str(error.body), self._cause(error)
        if status in (400, 403, 422) and _FILTERED.search(body):
            return Completion("", REFUSED)
        if status == 413 or (status in (400, 429) and _OVERSIZED.search(body)):
            return Completion("", TOO_LONG)
        if status == 402 or _NO_QUOTA.search(body):
            cure = "The account's quota is used up. Add credit or use another key, and run again."
        elif status == 429 or (status == 503 and _requested_wait(error) is not None):
            return _RateLimited(_requested_wait(error), cause)
        else:
            cure = _CURES.get(status, "Check the server and the settings, and run again.")
        said = "" if status == 401 else f" ({cause})"  # an answer about a bad key tends to quote it
        raise ToolkitError(f"{self.name} answered {status}{said}. {cure}") from None

    def _cause(self, error: openai.APIStatusError) -> str:
        """The service's own words, without any that show the key or, as masked keys do, one of its ends."""
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        ends = [end for secret in self._secrets for end in (secret[:6], secret[-4:])]
        words = ("[key]" if any(end in word for end in ends) else word for word in str(said).split())
        return " ".join(words)[:300]

    def _read_key(self, home: bool) -> str:
        named = self.settings.key_variable
        variable = named or ("OPENAI_API_KEY" if home else "")
        key = os.environ.get(variable, "").strip()
        if not key and (named or (home and self.settings.endpoint == _OPENAI)):
            where = "the variable that key_variable names" if named else variable
            raise ToolkitError(f"There is no key for {self.name}. Put it in {where}.")
        if not (key.isascii() and key.isprintable()):
            raise ToolkitError("The key holds a line break or a character that is not ASCII. Copy it again.")
        return key

    def _holds_key(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)


class _Pace:
    """How many requests may run. A rate limit stops all; they restart one at a time, and each reply allows one more."""

    def __init__(self, name: str, concurrency: int) -> None:
        self.name = name
        self.concurrency = self.allowed = concurrency
        self.limit: _RateLimited | None = None
        self.resume_at = 0.0
        self.waited = 0.0  # since the last reply

    def pause(self, limit: _RateLimited) -> None:
        # Where the server names no wait, each is as long as all before it.
        seconds = max(0.05, limit.seconds) if limit.seconds is not None else max(1.0, min(30.0, self.waited))
        self.resume_at = max(self.resume_at, time.monotonic() + seconds)
        self.limit, self.allowed = limit, 0

    def speed_up(self) -> None:
        self.waited = 0.0
        if not self.limit:
            self.allowed = min(self.concurrency, self.allowed + 1)

    def wait_for_limit(self) -> None:
        if not self.limit:
            return
        seconds = max(0.0, self.resume_at - time.monotonic())
        self.waited += seconds
        if self.waited > _PATIENCE:
            raise ToolkitError(
                f"The rate limit of {self.name} does not lift within {_PATIENCE // 60} minutes "
                f"({self.limit.cause}). Run again later, or with a lower `concurrency`."
            )
        time.sleep(seconds)
        self.limit, self.allowed, self.resume_at = None, 1, 0.0


def _openai_headers() -> list[str]:
    """The headers that the client fills from OPENAI_* variables."""
    custom = (
        line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    )
    return ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)]


def _is_passing_fault(error: openai.APIError) -> bool:
    if not isinstance(error, openai.APIStatusError):
        return True
    asks_for_a_pause = error.status_code == 503 and _requested_wait(error) is not None
    return (error.status_code >= 500 or error.status_code in (408, 409)) and not asks_for_a_pause


def _requested_wait(error: openai.APIStatusError) -> float | None:
    """The seconds that Retry-After asks for, in any of its three forms."""
    headers = error.response.headers
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
