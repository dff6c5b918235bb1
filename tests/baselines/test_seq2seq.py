"""Tuning on pairs and on preferences, in a user's edition, with none of the task's data at hand."""

import json
from pathlib import Path

import pytest

from tests.tiny import tiny_distilbert, tiny_mt5, tiny_qwen2
from toolkit import Row, load_system, read_table
from toolkit.sources.records import SystemRecord
from toolkit.tuning import Preference, best_against_worst

EDITION = """
protocol = "brevity.toml"
[splits.train]
inputs = "train.tsv"
[splits.test]
inputs = "test.tsv"
"""
PROTOCOL = """
sta = false
sim = false
fl = false
factors = ["brevity"]
[brevity]
kind = "brevity.py:Brevity"
"""
METRIC = """
from evaluation.metrics import Metric

class Brevity(Metric):
    def score(self, rows):
        return [1 / (len(row.output) + sum(map(ord, row.output)) / 1e4) for row in rows]
"""
QUICKLY = ["training.checkpoints=1", "training.epochs=1", "preferences.epochs=1"]


@pytest.fixture(scope="module")
def mt5(tmp_path_factory):
    return tiny_mt5(tmp_path_factory.mktemp("models") / "mt5")


@pytest.fixture
def call(toolkit):
    def table(numbers):
        rows = (f"bolas {n} {lang}\tOK\t{lang}\n" for lang in ("pt", "es") for n in numbers)
        return "toxic_sentence\tneutral_sentence\tlang\n" + "".join(rows)

    files = {"edition.toml": EDITION, "brevity.toml": PROTOCOL, "brevity.py": METRIC}
    for name, content in (files | {"train.tsv": table(range(5)), "test.tsv": table([4, 9])}).items():
        Path(name).write_text(content)

    def call(command, system, *settings, options=("--edition", "edition.toml"), **how):
        assignments = [part for setting in settings for part in ("--set", setting)]
        return toolkit(command, system, *assignments, *options, **how).stdout.strip()

    return call


def manifest(folder):
    return json.loads(Path(folder, "manifest.json").read_bytes())


def test_the_next_run_uses_what_was_tuned_on_a_file(call, mt5):
    Path("train.tsv").write_text(Path("train.tsv").read_text().replace("es\n", "eu\n"))  # not PAN's to guard
    learn = ["training={epochs=12, learning_rate=0.02, checkpoints=1, dropout=false}", "prefix={language}: "]
    call("train", "seq2seq", f"model={mt5}", "pairs=train.tsv", *learn, options=())
    rows = ("--input", "test.tsv")
    folder = call("run", "seq2seq", options=rows)
    assert read_table(Path(folder, "submission.tsv")).outputs == ["OK"] * 4
    assert manifest(folder)["seen_rows"] == [[0, 1], [2, 3]]
    assert load_system("seq2seq").prefix("pt") == "Portuguese: "
    plain = call("run", "seq2seq", f"model={mt5}", "use_trained=false", options=rows)
    assert not manifest(plain)["provenance"]["trained_on"]


@pytest.mark.parametrize("system", ["seq2seq", "llm"])
def test_preferences_follow_pairs_behind_the_leak_guard(call, mt5, system):
    chat = [f"model={tiny_qwen2('chat')}", "examples=fixed", "shots=1", "instructions.default=Fix."]
    model = chat if system == "llm" else [f"model={mt5}", "training.lora_rank=2"]
    Path("more.tsv").write_text("text\tlang\n" + "".join(f"bolas {n} pt\tpt\n" for n in (7, 8, 9)))
    call("train", system, *model, *QUICKLY)
    call("run", system, "stage=all", fails=True)
    folder = Path(call("train", system, *model, *QUICKLY, "stage=preferences", "preferences.texts=more.tsv"))
    ((part, tuned),) = SystemRecord.read(folder / "trained.json").models.items()
    assert part.endswith("-orpo") and tuned.adapter
    assert [(source.rows, source.leaks_dropped) for source in tuned.data] == [
        ({"pt": 4, "es": 4}, 2),
        ({"pt": 2}, 1),
    ]
    preferences = [json.loads(line) for line in (folder / "data/preferences.jsonl").read_text().splitlines()]
    assert {one["text"] for one in preferences} == {"bolas 7 pt", "bolas 8 pt"}
    assert all(len(one["chosen"]) <= len(one["rejected"]) for one in preferences)
    result = manifest(call("run", system))
    assert any(name.endswith(part) for name in result["models"])
    assert result["provenance"]["ranked_by"] == tuned.ranked_by != []

    call("train", system, *model, *QUICKLY)
    assert load_system(system, settings={"trained": str(folder)}).model.trained.record.ranked_by
    before = load_system(system, settings={"trained": str(folder), "stage": "pairs"}).model.trained
    assert before.folder.name == part.removesuffix("-orpo")


@pytest.mark.parametrize(
    ("given", "beams", "kept"),
    [({}, 5, 5), ({"max_new_tokens": "9"}, 5, 5), ({"beams": "8"}, 8, 8), ({"samples": "3"}, 1, 3)],
)
def test_changing_how_candidates_are_made_still_gives_several(given, beams, kept):
    settings = {f"preferences.decoding.{key}": value for key, value in given.items()}
    decoding = load_system("seq2seq", settings=settings).settings.preferences.decoding
    assert (decoding.beams, decoding.kept) == (beams, kept)


def test_the_best_is_set_against_the_worst_and_never_against_its_equal():
    scores = {"poor": 0.2, "best": 0.9, "as good": 0.9, "worst": 0.1, "fair": 0.5}
    assert best_against_worst(Row("x", "pt"), scores, 2) == [
        Preference("x", "best", "worst", "pt"),
        Preference("x", "best", "poor", "pt"),
    ]
    assert len(best_against_worst(Row("x", "pt"), scores, 9)) == 3


def test_lg_classifier_trains_its_gate_on_the_editions_pairs(call, mt5):
    models = [f"model={mt5}", f"gate_base={tiny_distilbert('bert')}", "prompt=Fix: "]
    folder = Path(
        call("train", "lg_classifier", *models, *QUICKLY[:2], "gate_training={epochs=1, checkpoints=1}")
    )
    record = SystemRecord.read(folder / "trained.json")
    assert record.languages == ["pt", "es"]
    assert record.models["gate"].data[0].rows == {"pt": 8, "es": 8}
    assert not record.models["rewriter"].usage["tags"]
    result = manifest(call("run", "lg_classifier"))
    assert result["rows"] == {"pt": 2, "es": 2} and not result["provenance"]["untuned"]
