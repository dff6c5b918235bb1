import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from toolkit import ToolkitError, load_system
from toolkit.runner.preflight import check, check_downloads
from toolkit.sources.checkpoints import resolve
from toolkit.system import Need

MT0, NLLB = "s-nlp/mt0-xl-detox-orpo", "facebook/nllb-200-3.3B"
CLASSIFIER, TOKENIZER = (
    "textdetox/xlmr-large-toxicity-classifier-v2",
    "cardiffnlp/twitter-xlm-roberta-large-2022",
)
LABSE = "sentence-transformers/LaBSE"
FILES = {"config.json": "{}", "model.safetensors": "w" * 1_000_000, "pytorch_model.bin": "p" * 500_000}


@pytest.fixture
def free_space(monkeypatch):
    return lambda free: monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free))


def test_missing_models_are_listed_with_their_sizes_and_cached_ones_cost_nothing(hub, capsys):
    for name in ("org/one", "org/two"):
        hub.publish(name, FILES)
    names = ["org/one", Need("org/two", weights=False), "builtin:ngrams"]
    check_downloads(names)
    said = capsys.readouterr().err
    assert "1.0 MB  org/one" in said and "0.1 MB  org/two" in said
    assert all("/api/" in line or line.startswith("HEAD") for line in hub.requests)
    resolve("org/one"), resolve("org/two", weights=False), capsys.readouterr(), hub.requests.clear()
    check_downloads(names)
    assert not hub.requests and not capsys.readouterr().err


@pytest.mark.parametrize("logged_in", [True, False])
def test_all_bad_names_are_reported_before_anything_is_fetched(hub, monkeypatch, logged_in):
    if not logged_in:
        monkeypatch.delenv("HF_TOKEN")
    hub.publish("org/good", FILES)
    hub.publish("org/gated", FILES, gated=True)
    hub.publish("org/gguf", {"config.json": "{}", "model.gguf": "g"})
    causes = {
        "org/gated": "Accept its terms",
        "org/typo": "none of that name",
        "org/good@v9": "no such revision",
        "org/gguf": "no safetensors or PyTorch weights",
        "./nowhere": "neither a folder",
    }
    with pytest.raises(ToolkitError) as refusal:
        check_downloads(["org/good", *causes])
    assert all(
        cause in line for cause, line in zip(causes.values(), str(refusal.value).split("\n"), strict=True)
    )
    assert not [line for line in hub.requests if line.startswith("GET") and "/api/" not in line]


def test_an_adapters_base_counts_at_its_revision(hub, capsys):
    pinned = hub.publish("org/base", FILES)
    config = json.dumps({"base_model_name_or_path": "org/base", "revision": pinned})
    hub.publish("org/adapter", {"adapter_config.json": config, "adapter_model.safetensors": "a"})
    check_downloads(["org/adapter"])
    assert f"1.0 MB  org/base@{pinned}" in capsys.readouterr().err


def test_downloads_must_fit_the_disk(hub, free_space):
    hub.publish("org/one", FILES)
    free_space(900_000)
    with pytest.raises(ToolkitError, match=r"needs 1\.0 MB.*0\.9 MB free.*HF_HUB_CACHE"):
        check_downloads(["org/one"])


@pytest.mark.parametrize(("dtype", "needed"), [("float32", "10.0 MB"), ("bfloat16", "19.0 MB")])
def test_checkpoints_must_fit_the_disk(hub, toy_mirror, free_space, dtype, needed):
    hub.publish(MT0, FILES | {"config.json": json.dumps({"torch_dtype": dtype})})
    free_space(5_000_000)
    settings = {"stage": "rewriter", "tags": False}
    with pytest.raises(ToolkitError, match=f"needs {needed}.*lora_rank"):
        check(load_system("lg_classifier", settings=settings), training=True)
    check(load_system("lg_classifier", "lora", settings), training=True)


@pytest.mark.parametrize(
    ("name", "settings", "training", "cause"),
    [
        ("tatoxa", {}, True, "needs aligned sentences"),
        ("tatoxa", {"corpus": "none", "native": "lost.tsv"}, True, "no file lost.tsv"),
        ("tatoxa", {}, False, "no adapters"),
        ("lg_classifier", {"pairs": "lost.tsv"}, True, "no file lost.tsv"),
        ("lg_classifier", {"lexicon": "lost.tsv"}, False, "Cannot read.*lost.tsv"),
        ("llm", {"endpoint": "http://127.0.0.1:1", "key_variable": "NOT_SET"}, False, "no key"),
    ],
)
def test_bad_settings_come_before_the_hub(hub, toy_mirror, name, settings, training, cause):
    with pytest.raises(ToolkitError, match=cause):
        check(load_system(name, settings=settings), training=training)
    assert not hub.requests


@pytest.mark.parametrize(
    ("name", "settings", "languages", "expected"),
    [
        ("mt0", {"model": "my/own"}, ["en"], {"my/own"}),
        ("mt0", {"decoding.n_best": 2}, ["en"], {MT0, CLASSIFIER, TOKENIZER, LABSE}),
        ("backtranslation", {}, ["ru"], {"s-nlp/ruT5-base-detox"}),
        ("backtranslation", {}, ["en", "de"], {"s-nlp/bart-base-detox", NLLB}),
        ("lg_classifier", {"tags": False}, ["en"], {MT0, CLASSIFIER, TOKENIZER}),
        ("lg_classifier", {"tags": False, "passes": 1}, ["en"], {MT0}),
        ("llm", {"endpoint": "http://127.0.0.1:1", "hints": False}, ["en"], {LABSE}),
        ("delete", {}, ["en"], set()),
    ],
)
def test_only_the_models_in_use_count(name, settings, languages, expected):
    assert {need.name for need in load_system(name, settings=settings).needs(languages, False)} - {
        ""
    } == expected


def test_the_check_needs_no_torch(hub):
    code = "import sys, toolkit.runner.preflight as p; sys.modules['torch'] = None\n"
    code += "p.check(sys.modules['toolkit'].load_system('mt0'), training=False)"
    environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": "home", "HF_HUB_DISABLE_TELEMETRY": "1"}
    said = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    ).stderr
    assert f"Cannot fetch the model {MT0} (the Hub has none" in said


def test_training_needs_a_model(toy_mirror, toolkit):
    options = ("--recipe", "small", "--set", "stage=gate", "--set", "gate_base=")
    assert "no model to train" in toolkit("train", "lg_classifier", *options, fails=True).stderr
