import json
import re
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from tests.boards import write_result
from tests.hub_server import TOKEN
from tests.tiny import tiny_distilbert, tiny_mt5
from toolkit import load_system, read_table, runner
from toolkit.sources.checkpoints import resolve
from toolkit.sources.records import ModelRecord, ModelSummary, SystemRecord

REPO = "model", "me/lg"
PROMPT = "/fix this/that <toxic>: "


@pytest.fixture(scope="module")
def trained(tmp_path_factory, toy_data):
    """An adapter on a local base whose files name local paths, a lexicon of the user's, and a gate."""
    home = tmp_path_factory.mktemp("private-home")
    base = tiny_mt5(home / "mt5")
    for name, key in (("config.json", "_name_or_path"), ("tokenizer_config.json", "name_or_path")):
        fields = json.loads((base / name).read_text()) | {key: str(base), "made_from": f"{home}/corpus"}
        (base / name).write_text(json.dumps(fields))
    (base / "hf_token.txt").write_text(TOKEN)
    (home / "words.tsv").write_text("lang\tterm\nen\tidiot\n")
    settings = {
        "model": str(base), "gate_base": str(tiny_distilbert(home / "bert")), "prompt": PROMPT,
        "lexicon": str(home / "words.tsv"), "trained": str(home / "trained"),
        "pairs": "textdetox/multilingual_paradetox", "max_pairs": 8, "max_gate_texts": 20,
        "training": {"lora_rank": 2, "checkpoints": 1}, "gate_training": {"checkpoints": 1},
    }  # fmt: skip
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLKIT_CACHE", str(home / "cache"))
        patch.setenv("TOOLKIT_DATA", str(toy_data))
        folder = runner.train(load_system("lg_classifier", "small", settings))
    for stray in ("pairs.jsonl", "rewriter/notes.txt", ".gate.unfinished/optimizer.pt", "stage/config.json"):
        (folder / stray).parent.mkdir(exist_ok=True)
        (folder / stray).write_text('"left behind"')
    return folder


@pytest.fixture
def home(tmp_path):
    return tmp_path / "cache/trained/lg_classifier/small"


def outputs(toolkit, *options):
    rows = ["--split", "sample", "--lang", "en", "--limit", 4, "--out", "run", "--force"]
    toolkit("run", "lg_classifier", "--recipe", "small", *rows, *options)
    assert not json.loads(Path("run/manifest.json").read_text())["fallbacks"]
    return read_table("run/submission.tsv").outputs


def test_push_pull_and_run_gives_identical_outputs(toolkit, hub, trained, home):
    before = outputs(toolkit, "--set", f"trained={trained}")
    toolkit("push", trained, "me/lg")
    repo = hub.repos[REPO]
    assert repo.private and len(repo.commits) == 2 and len(hub.blobs) == 3
    for secret in ("private-home", TOKEN, "left behind"):
        assert secret.encode() not in b"".join(repo.files.values())

    repo.files.update({"rewriter/modeling.py": b"", "gate/pytorch_model.bin": b""})
    assert toolkit("pull", "me/lg").stdout == f"{home}\n"
    assert outputs(toolkit) == before
    assert load_system("lg_classifier", "small").rewriter.settings.prompt == PROMPT
    assert not [*home.rglob("*.py"), *home.rglob("*.bin"), *home.parents[2].glob("downloads/*/*/*")]
    hub.requests.clear()
    assert toolkit("pull", "me/lg").stdout == f"{home}\n"
    assert not any("safetensors" in request for request in hub.requests)


def test_the_card_has_the_facts_and_its_code_loads_the_model(toolkit, hub, trained, home):
    shutil.copytree(trained, home)
    write_result(Path("submissions/dev/ours"), models={"rewriter": resolve(home / "rewriter").revision})
    write_result(Path("submissions/dev/unrelated"))
    toolkit("push", "systems/lg_classifier", "me/lg", "--recipe", "small", "--license", "mit")
    card = ModelCard(hub.repos[REPO].files["README.md"].decode())
    assert (card.data.language, card.data.license) == (["en"], "mit")
    assert "textdetox/multilingual_paradetox" in card.data.datasets
    assert all(part in card.text for part in ("Content warning", "`mt5`", "| ours |"))
    assert "unrelated" not in card.text
    names = {}
    exec(re.search("```python(.*?)```", card.text, re.DOTALL)[1], names)
    assert any(weight.any() for name, weight in names["model"].named_parameters() if "lora_B" in name)


def test_a_pull_keeps_your_own_training(toolkit, trained, home):
    toolkit("push", trained, "me/lg")
    record = shutil.copytree(trained, home, ignore=shutil.ignore_patterns(".variant.json")) / "trained.json"
    record.write_text(mine := json.dumps(json.loads(record.read_text()) | {"results": {"mine": True}}))
    pulled = toolkit("pull", "me/lg")
    assert f"--set trained={pulled.stdout.strip()}" in pulled.stderr
    assert outputs(toolkit, "--set", f"trained={pulled.stdout.strip()}") == outputs(toolkit)
    assert "different training" in toolkit("pull", "me/lg", "--out", home, fails=True).stderr
    assert record.read_text() == mine
    toolkit("pull", "me/lg", "--force")
    assert record.read_text() != mine and (home / "pairs.jsonl").exists()


def test_a_second_push_removes_a_model_that_is_gone(toolkit, hub, trained):
    toolkit("push", trained, "me/lg")
    record = shutil.copytree(trained, Path("next")) / "trained.json"
    fields = json.loads(record.read_text())
    del fields["models"]["rewriter"]
    record.write_text(json.dumps(fields))
    toolkit("push", "next", "me/lg")
    repo = hub.repos[REPO]
    assert len(repo.commits) == 3
    assert {name.partition("/")[0] for name in repo.files} == {
        ".gitattributes",
        "README.md",
        "trained.json",
        "gate",
    }


def test_a_dropped_upload_commits_nothing(toolkit, hub, trained):
    hub.faults["PUT /storage"] = "drop"
    assert "connection" in toolkit("push", trained, "me/lg", fails=True).stderr
    assert len(hub.repos[REPO].commits) == 1
    hub.faults.clear()
    toolkit("push", trained, "me/lg")
    toolkit("push", write_result(Path("submissions/dev/ours")), "me/lg")
    assert "--type" in toolkit("pull", "me/lg", fails=True).stderr
    toolkit("pull", "me/lg", "--type", "model")


def test_a_model_that_is_not_whole_travels_neither_way(toolkit, hub, trained, home):
    toolkit("push", trained, "me/lg")
    files = hub.repos[REPO].files
    del files["gate/model.safetensors"]
    assert "incomplete" in toolkit("pull", "me/lg", fails=True).stderr
    files["trained.json"] = files["trained.json"].replace(b'"gate"', b'"../gate"')
    assert "plain names" in toolkit("pull", "me/lg", fails=True).stderr
    assert not (home / "trained.json").exists()

    weights = next(shutil.copytree(trained, Path("old")).glob("base-*/model.safetensors"))
    weights.rename(weights.with_name("pytorch_model.bin"))
    assert "safetensors" in toolkit("push", "old", "me/lg", fails=True).stderr


def test_a_model_of_tables_travels_too(toolkit, hub):
    Path("mine/edits").mkdir(parents=True)
    Path("mine/edits/en.json").write_text("{}")
    fields = {"identity": "1", "base": "none", "base_revision": "1", "settings": {}, "seed": 0, "data": []}
    fields |= {"examples": {"pairs": 1}, "files": {"en.json": 2}}
    ModelRecord(**fields).write(Path("mine/edits/training.json"))
    SystemRecord(
        system="../mine",
        recipe="paper",
        languages=["en"],
        models={"edits": ModelSummary(**fields)},
        results={},
    ).write(Path("mine/trained.json"))
    toolkit("push", "mine", "me/lg")
    assert b"transformers" not in hub.repos[REPO].files["README.md"]
    folder = Path(toolkit("pull", "me/lg").stdout.strip())
    assert folder.resolve().parents[1].name == "trained" and (folder / "edits/en.json").read_text() == "{}"
