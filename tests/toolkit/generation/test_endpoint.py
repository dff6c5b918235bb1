import threading
import time
from email.utils import formatdate

import pytest

from tests.endpoint_server import KEY, completion, failure, stub  # noqa: F401
from toolkit import ToolkitError
from toolkit.generation.endpoint import TOO_LONG, Endpoint, Request
from toolkit.generation.endpoint_settings import EndpointSettings


@pytest.fixture
def server(stub, monkeypatch):  # noqa: F811
    """The stub, with the pauses that the client would have slept."""
    stub.pauses = []
    monkeypatch.setattr(time, "sleep", stub.pauses.append)
    monkeypatch.setenv("MY_KEY", KEY)
    return stub


def ask(server, texts, options=None, **settings):
    endpoint = Endpoint(EndpointSettings(model="m", endpoint=server.url, key_variable="MY_KEY", **settings))
    requests = [Request([{"role": "user", "content": text}], 5, options or {}) for text in texts]
    replies = dict(endpoint.complete(requests))
    return [replies[index] for index in range(len(texts))]


def test_a_rate_limit_pauses_all_requests_and_spends_no_retry(server):
    granted, lock = [], threading.Lock()

    def five_a_minute(text):
        with lock:
            if len(granted) == 5 * (len(server.pauses) + 1):
                return failure(429, "slow down", Retry_After="60")
            granted.append(text)
        return completion(text)

    server.answer, texts = five_a_minute, [str(number) for number in range(40)]
    assert [reply.text for reply in ask(server, texts, retries=0, concurrency=4)] == texts
    assert server.pauses == pytest.approx([60] * 7, abs=5)
    assert len(server.requests) <= 40 + 7 * 4


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        (lambda: {"Retry_After": "37"}, 37),
        (lambda: {"Retry_After": "38", "Retry_After_Ms": "20000"}, 20),
        (lambda: {"Retry_After": formatdate(time.time() + 50, usegmt=True)}, 50),
        (lambda: {"Retry_After": "soon"}, 1),
    ],
)
def test_the_pause_is_what_the_server_asks_for(server, headers, seconds):
    answers = iter([failure(429, "slow", **headers()), completion("fine")])
    server.answer = lambda text: next(answers)
    ask(server, ["a"])
    assert server.pauses == [pytest.approx(seconds, abs=3)]


def test_a_limit_that_never_lifts_stops_the_work(server):
    server.answer = lambda text: failure(429, "daily cap")
    with pytest.raises(ToolkitError, match=r"does not lift.*daily cap"):
        ask(server, "abc")
    assert 120 < sum(server.pauses) <= 180


def test_passing_faults_spend_retries(server):
    answers = iter(
        [failure(503, "busy"), None, completion("fine"), failure(500, "down"), failure(500, "down")]
    )
    server.answer = lambda text: next(answers)
    assert ask(server, ["a"], retries=2)[0].text == "fine"
    with pytest.raises(ToolkitError, match=r"500 \(down\)"):
        ask(server, ["a"], retries=1)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (failure(429, "Check your plan.", "insufficient_quota"), r"Check your plan.*quota is used up"),
        (failure(402, "Pay first."), "quota is used up"),
        (failure(403, "Country not supported"), "Country not supported"),
        (failure(403, f"Key {KEY[:6]}***{KEY[-4:]} may not use m"), r"\(Key \[key\] may not use m\)"),
    ],
)
def test_what_no_retry_cures_stops_at_once_with_its_cause(server, answer, message):
    server.answer = lambda text: answer
    with pytest.raises(ToolkitError, match=message):
        ask(server, "abc", concurrency=1)
    assert (len(server.requests), server.pauses) == (1, [])


def test_a_request_larger_than_the_whole_limit_fails_alone(server):
    server.answer = lambda text: failure(429, "Request too large for m") if text == "b" else completion(text)
    assert [reply.failure for reply in ask(server, "ab")] == ["", TOO_LONG]


def test_log_probabilities_of_the_first_token(server):
    likeliest = [{"token": "yes", "logprob": -0.1}, {"token": "no", "logprob": -2.4}]
    server.answer = lambda text: completion(
        "yes", logprobs={"content": [likeliest[0] | {"top_logprobs": likeliest}]}
    )
    assert ask(server, ["a"], {"top_logprobs": 2})[0].logprobs == {"yes": -0.1, "no": -2.4}
    assert server.requests[0].body["logprobs"] is True
