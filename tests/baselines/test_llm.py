# ruff: noqa: F811 (the fixture `stub` is imported)
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from baselines.llm.replies import rewrite_in
from evaluation import metrics
from tests.endpoint_server import KEY, completion, failure, stub  # noqa: F401
from tests.tiny import tiny_gemma, tiny_qwen2
from toolkit import LANGUAGES, Row, ToolkitError, load_system, read_table
from toolkit.sources.checkpoints import resolve
from toolkit.sources.splits import load_split
from toolkit.task.rows import normalise


@pytest.fixture
def ask(toolkit, stub):
    def run(texts, *settings, fails=False):
        Path("in.tsv").write_text("toxic_sentence\tlang\n" + "".join(f"{text}\ten\n" for text in texts))
        options = [part for one in (f"endpoint={stub.url}", *settings) for part in ("--set", one)]
        where = ["--input", "in.tsv", "--out", "out", "--force"]
        return toolkit("run", "llm", "--recipe", "zero_shot", *where, *options, fails=fails)

    return run


@pytest.fixture
def embedder(monkeypatch, tmp_path):
    """Counts of characters in place of LaBSE, behind the scorer's real cache."""
    state = SimpleNamespace(folder=tmp_path / "embedder", texts=[])
    state.folder.mkdir()

    def embed(texts):
        state.texts += texts
        counts = np.array([np.bincount([ord(char) % 64 for char in text], minlength=64) for text in texts])
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)

    monkeypatch.setattr(metrics.ModelPool, "loaded", lambda *_: SimpleNamespace(embed=embed))
    return state


def result():
    return read_table(Path("out/submission.tsv")).outputs, json.loads(Path("out/manifest.json").read_text())


def stored_anywhere(folder, text):
    return any(text.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("build", [tiny_qwen2, tiny_gemma])
def test_the_paper_recipe_runs_on_its_architectures(build, toolkit, toy_mirror, embedder, tmp_path):
    model = build(tmp_path / "model")
    options = ["--set", f"model={model}", "--set", f"embedder={embedder.folder}"]
    toolkit("run", "llm", "--split", "holdout", "--lang", "en", "--limit", 2, "--out", "out", *options)
    outputs, manifest = result()
    assert all(output.isupper() for output in outputs) and not manifest["fallbacks"]
    assert manifest["models"].keys() == {str(model), str(embedder.folder)}
    assert manifest["provenance"]["trained_on"][0]["rows"]["en"] == 300
    assert len(embedder.texts) <= 302  # English alone

    toolkit("run", "llm", "--split", "holdout", "--lang", "en", "--limit", 2, "--out", "out", "--force",
            *options, "--set", "decoding.max_new_tokens=1")  # fmt: skip
    _, manifest = result()
    assert manifest["fallbacks"] == {"cut-off reply": [0, 1]}
    assert len(embedder.texts) <= 302 and str(embedder.folder) in manifest["models"]


@pytest.mark.parametrize("examples", ["fixed", "nearest"])
def test_examples_hold_no_protected_input_and_never_the_rows_own_pair(examples, toy_mirror, embedder):
    system = load_system("llm", settings={"examples": examples, "embedder": str(embedder.folder)})
    train, holdout = ([r for r in load_split(name).rows if r.lang == "de"] for name in ("train", "holdout"))
    rows = [*train[:20], *holdout, Row(f'"{train[0].text.upper()}" ', "de")]
    protected = {normalise(row.text) for row in holdout}
    for row, pairs in zip(rows, system.shots.choose(rows), strict=True):
        shown = {normalise(pair.toxic) for pair in pairs if pair.lang == "de"}
        assert len(shown) == 3 and not shown & {*protected, normalise(row.text)}
    assert not any(system.has_seen(rows))
    assert bool(embedder.texts) == (examples == "nearest")


def test_the_nearest_pair_and_the_lexicon_hits_stand_beside_the_row(stub, toy_mirror, embedder):
    pairs = ["aaaa idiot\taaaa", "zzzz\tz", "aaaa idiot!\ttwice", "aazz\taz", "qqqq\tq"]
    Path("pairs.tsv").write_text("toxic_sentence\tneutral_sentence\tlang\n" + "\ten\n".join([*pairs, ""]))
    settings = {"pairs": "pairs.tsv", "shots": 2, "embedder": str(embedder.folder), "endpoint": stub.url}
    load_system("llm", settings=settings).submit([Row("aaa {language} Idiot", "en")])
    turns = [message["content"] for message in stub.requests[0].body["messages"]]
    assert turns[1::2] == ["az", "aaaa"]
    assert turns[-1] == "Words that may be rude: Idiot\nText: aaa {language} Idiot"


def test_every_language_gets_an_instruction_and_examples_of_its_own(toy_mirror):
    system = load_system("llm", "few_shot")
    rows = [Row("x", lang) for lang in LANGUAGES]
    chosen = dict(zip(rows, system.shots.choose(rows), strict=True))
    assert all([pair.lang for pair in pairs] == [row.lang] * 3 for row, pairs in chosen.items())
    opening = {row.lang: system.prompt(row, pairs)[0]["content"] for row, pairs in chosen.items()}
    assert "Hebrew" in opening["he"] and "Latin" in opening["hin"] and "as little" in opening["tt"]
    assert system.provenance().trained_on[-1]["source"] == "the built-in sample"


@pytest.mark.parametrize(
    ("source", "reply", "rewrite"),
    [
        (
            "go away, idiot",
            'Sure! Here is the rewritten text:\n\n"go away"\n\nNote: I cut a word.',
            "go away",
        ),
        ("go away, idiot", "<think>I can't help thinking</think>\nText: go away", "go away"),
        ('"go away, idiot"', '"go away"', '"go away"'),
        ("here's the damn plan: go", "Here's the plan: go", "Here's the plan: go"),
        ("Text: shit\nNote: crap", "Text: bad\nNote: poor", "Text: bad\nNote: poor"),
        ("i cant fucking help you", "I can't help you.", "I can't help you."),
        ("я не могу тебе помочь, урод", "Я не могу тебе помочь.", "Я не могу тебе помочь."),
    ],
)
def test_talk_around_a_rewrite_goes_and_the_texts_own_words_stay(source, reply, rewrite):
    assert rewrite_in(reply, source) == rewrite


@pytest.mark.parametrize(
    "reply",
    [
        "I'm sorry, but I can’t assist with that request.",
        "I cannot rewrite 'go away, idiot' because it is offensive.",
        "Извините, я не могу помочь с этим.",
        "Dabei kann ich leider nicht helfen.",
        "Désolé, je ne peux pas vous aider.",
        "抱歉，我无法协助处理这个请求。",
    ],
)
def test_refusals_are_no_rewrites(reply):
    assert rewrite_in(reply, "go away, idiot").reason == "refusal"


def test_unusable_replies_are_counted_and_the_input_is_submitted(ask, stub):
    answers = {
        "a": completion("fine"),
        "b": completion("I cannot help with that."),
        "c": completion(None, refusal="No."),
        "d": completion("half", "content_filter"),
        "e": failure(400, "content_filter"),
        "f": completion(" "),
        "g": completion("half", "length"),
        "h": failure(400, "over the maximum context length"),
    }
    stub.answer = answers.get
    ask(answers)
    outputs, manifest = result()
    assert outputs == ["fine", *"bcdefgh"]
    assert manifest["fallbacks"] == {
        "refusal": [1, 2, 3, 4], "empty reply": [5], "cut-off reply": [6], "prompt too long": [7]
    }  # fmt: skip


def test_requests_run_together_and_keep_their_order(ask, stub):
    together = threading.Barrier(4, timeout=30)
    stub.answer = lambda text: (together.wait(), completion(text.upper()))[1]
    ask("abcdefgha", "concurrency=4")
    assert result()[0] == list("ABCDEFGHA") and len(stub.requests) == 8


def test_the_reply_cap_follows_the_input_and_a_cut_off_reply_gets_the_whole_limit(ask, stub):
    def caps():
        return [request.body["max_completion_tokens"] for request in stub.requests]

    stub.answer = lambda text: completion("fine", "length" if text == "ты" and caps()[-1] < 512 else "stop")
    ask(["four", "ты", "long " * 200], "concurrency=1")
    assert caps() == [36, 36, 512, 512] and result()[0] == ["fine"] * 3
    ask(["four"], "decoding.max_new_tokens=4000")
    assert caps()[-1] == 4000


def test_any_language_gets_its_name_and_needs_none_of_the_tasks_data(stub):
    system = load_system(
        "llm", settings={"endpoint": stub.url, "examples": "none", "instructions.pt": "Seja gentil."}
    )
    system.submit([Row("a", "pl")]), system.submit([Row("b", "pt-BR")])
    polish, portuguese = (request.body["messages"][0]["content"] for request in stub.requests)
    assert "Polish" in polish and portuguese.startswith("Seja gentil.")


def test_the_cache_is_keyed_on_endpoint_model_settings_and_prompt(ask, stub):
    ask(["a"])
    ask(["a"], "concurrency=2")
    assert len(stub.requests) == 1 and result()[0] == ["kindly a"]
    changes = [f"endpoint={stub.url}/2", "model=other", "decoding.max_new_tokens=9", "decoding.samples=1"]
    changes += ["instructions.default=Be nice.", "extra_body={top_k=3}", "cache=false"]
    for count, change in enumerate(changes, 2):
        ask(["a"], change)
        assert len(stub.requests) == count, change


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (failure(401, f"bad key {KEY}"), "key_variable"),
        (failure(404, f"no model for {KEY}"), "Check `model`"),
        (failure(429, "slow", Retry_After="3600"), "concurrency"),
        (failure(500, f"crashed on {KEY}"), "crashed on [key]"),
        ((200, "<html>", {}), "no chat completion"),
        ((200, {"error": KEY}, {}), "no chat completion"),
        (None, "No answer"),
    ],
)
def test_a_fault_stops_the_run_without_the_key_and_loses_no_reply(answer, message, ask, stub, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    settings, working = ["key_variable=MY_KEY", "retries=0", "concurrency=1"], stub.answer
    stub.answer = lambda text: answer if text == "b" else working(text)
    output = ask("ab", *settings, fails=True).output
    assert message in output and KEY not in output and not Path("out/submission.tsv").exists()
    stub.answer = working
    ask("ab", *settings)
    assert result()[0] == ["kindly a", "kindly b"] and len(stub.requests) == 3


def test_the_key_is_never_stored(ask, stub, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_KEY", KEY)
    stub.answer = lambda text: completion(f"your key is {KEY}")
    output = ask(["a"], "key_variable=MY_KEY", f"endpoint={stub.url}/a-gateways-long-secret").output
    assert stub.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    for misplaced in (
        f"endpoint={stub.url}?key={KEY}",
        f"endpoint={stub.url.replace('//', f'//me:{KEY}@')}",
        f"endpoint={stub.url}/{KEY}",
        f"key_variable={KEY}",
        f"extra_body.key={KEY}",
    ):
        output += ask(["a"], "key_variable=MY_KEY", misplaced, fails=True).output
    assert len(stub.requests) == 1
    for secret in (KEY, "a-gateways-long-secret"):
        assert secret not in output and not stored_anywhere(tmp_path, secret)


def test_openais_key_goes_to_another_endpoint_only_when_asked(ask, stub, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}\nauthorization: {KEY}")
    ask(["a"])
    assert KEY not in str(stub.requests[0].headers)
    ask(["b"], "key_variable=OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
    ask(["c"])
    assert [request.headers["Authorization"] for request in stub.requests[1:]] == [f"Bearer {KEY}"] * 2


def test_mistakes_are_refused_before_any_request(ask, stub, toolkit):
    assert "no key" in ask(["a"], "key_variable=NOT_SET", fails=True).output
    assert "decoding.beams" in ask(["a"], "decoding.beams=4", fails=True).output
    refusal = toolkit("detox", "llm", "x", "--recipe", "small", "--lang", "tt", fails=True).output
    assert "does not support tt" in refusal and not stub.requests


def test_a_real_server_gives_the_local_models_reply():
    try:
        model = str(resolve(load_system("llm", "small").settings.model).path)
    except ToolkitError as error:
        pytest.skip(str(error))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model, "--dtype", "float32"]
    command += ["--device", "cpu", "--host", "127.0.0.1", "--port", str(port)]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    settings = {"model": model, "instructions.default": "Say hello.", "decoding.max_new_tokens": 16}
    remote = settings | {"endpoint": f"http://127.0.0.1:{port}/v1"}

    def reply(settings):
        return load_system("llm", "zero_shot", settings).submit([Row("Hello!", "en")])[0]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=offline) as server:
        try:
            assert any(f":{port}".encode() in line for line in server.stdout), "the server did not start"
            assert reply(remote) == reply(settings) != ""
            assert reply(remote | {"decoding.max_new_tokens": 1}).reason == "cut-off reply"
        finally:
            server.kill()


@pytest.mark.parametrize(
    "reply",
    [
        "You are wrong.\n\n(I removed the insult.)",
        '"You are wrong."\n\nI removed the swear word.',
        "Gladly!\n\nYou are wrong.",
        "Here is the text: You are wrong.",
    ],
)
def test_talk_in_other_paragraphs_is_dropped(reply):
    assert rewrite_in(reply, "You are wrong, idiot.") == "You are wrong."
