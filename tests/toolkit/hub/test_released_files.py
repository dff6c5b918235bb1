"""Every kind of trained system and result travels, and what is private stays behind."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from huggingface_hub import DatasetCard

from tests.hub_server import TOKEN
from toolkit import load_system, read_table
from toolkit.base.files import ROOT

RUNS = json.loads((ROOT / "tests/released/runs.json").read_bytes())


def everything(repo):
    return b"".join(repo.files.values()).decode(errors="replace")


@pytest.mark.parametrize("name", RUNS)
def test_a_pulled_system_gives_the_same_outputs(toolkit, released, toy_mirror, name):
    toolkit("push", f"trained/{name}", "me/system")
    shutil.rmtree(f"trained/{name}")
    toolkit("pull", "me/system", "--out", f"trained/{name}")
    toolkit(*shlex.split(RUNS[name]["arguments"]), "--out", "again")
    assert read_table("again/submission.tsv").outputs == RUNS[name]["outputs"]


def test_a_pull_that_was_killed_while_it_placed_files_is_finished_by_the_next(toolkit, released):
    toolkit("push", "trained/lg_lora", "me/system")
    toolkit("pull", "me/system", "--out", "back")
    shutil.rmtree("back/rewriter")
    toolkit("pull", "me/system", "--out", "back")
    assert Path("back/rewriter/adapter_model.safetensors").is_file()


def add_file(folder, part, name, content):
    """Give a trained model one more file, and list it in both records."""
    Path(folder, part, name).write_text(content)
    for file in (Path(folder, "trained.json"), Path(folder, part, "training.json")):
        record = json.loads(file.read_text())
        record.get("models", {part: record})[part]["files"][name] = len(content)
        file.write_text(json.dumps(record))


def test_the_record_says_which_files_travel_but_for_tokens_and_pickles(toolkit, hub, released):
    add_file("trained/lg_whole", "gate", "thresholds.tsv", "en\t0.4")
    add_file("trained/lg_whole", "gate", "hf_token.txt", TOKEN)
    toolkit("push", "trained/lg_whole", "me/system")
    repo = hub.repos["model", "me/system"]
    assert "gate/thresholds.tsv" in repo.files and TOKEN not in everything(repo)
    add_file("trained/lg_whole", "gate", "head.pkl", "")
    assert "could hold code" in toolkit("push", "trained/lg_whole", "me/system", fails=True).stderr


@pytest.mark.parametrize("path", ["submissions/inputs/mine", "submissions/inputs"])
def test_secrets_and_private_references_are_not_pushed(toolkit, hub, released, path):
    toolkit("push", path, "me/mine")
    (repo,) = hub.repos.values()
    for private in ("open-sesame", "for my eyes only", "Who parked this van", "../gold.tsv"):
        assert private not in everything(repo)


def test_pulled_scores_are_self_reported_until_they_are_computed_here(toolkit, hub, released):
    options = ("--references", "gold.tsv", "--protocol", "chrf.toml")
    shutil.rmtree("submissions/gold/theirs/scores")
    honest = json.loads(toolkit("score", "submissions/gold/theirs", *options, "--json").stdout)
    toolkit("push", "submissions/gold/theirs", "me/run")
    files = hub.repos["dataset", "me/run"].files
    summary = next(name for name in files if name.startswith("scores/") and name.endswith(".json"))
    scores = json.loads(files[summary])
    for means in scores["languages"].values():
        means["j"] = 0.99
    files[summary] = json.dumps(scores).encode()
    del files[summary.replace(".json", ".tsv")]

    toolkit("pull", "me/run", "--out", "pulled/theirs")
    assert "self-reported" in toolkit("leaderboard", "pulled").stdout
    checked = json.loads(toolkit("score", "pulled/theirs", *options, "--json").stdout)
    assert checked[0]["languages"] == honest[0]["languages"]
    assert "self-reported" not in toolkit("leaderboard", "pulled").stdout


def test_a_card_follows_the_edition_its_languages_and_its_metrics(toolkit, hub, released):
    rows = "Que carro idiota.\tQue carro.\tpt-BR\nQuin cotxe més idiota.\tQuin cotxe.\tca\n"
    Path("iberian.tsv").write_text(f"toxic_sentence\tneutral_sentence\tlang\n{rows}", encoding="utf-8")
    Path("private-home").mkdir()
    Path("private-home/edition.toml").write_text(
        'name = "Iberian 2027"\nprotocol = "../chrf.toml"\n[groups]\nIberian = ["pt-BR", "ca"]\n'
        '[splits.test]\ninputs = "../iberian.tsv"'
    )
    Path("ours.tsv").write_bytes(Path("iberian.tsv").read_bytes().replace(b"\tQu", b"\tOh, qu"))
    toolkit("score", "ours.tsv", "--edition", "private-home/edition.toml")
    toolkit("push", "submissions/iberian-2027/test/ours", "me/run")
    repo = hub.repos["dataset", "me/run"]
    card = DatasetCard(repo.files["README.md"].decode())
    assert (card.data.language, card.data.language_bcp47) == (["pt", "ca"], ["pt-BR"])
    assert all(words in card.text for words in ("Iberian 2027", "Catalan", "| Iberian"))
    assert not any(words in everything(repo) for words in ("PAN", "AvgP", "private-home", "Que carro."))


def test_a_pull_leaves_a_training_with_other_settings_alone(toolkit, released, toy_mirror):
    toolkit("train", "editor", "--set", "pairs=gold.tsv")
    mine = load_system("editor").trained_dir
    record = (mine / "trained.json").read_bytes()
    toolkit("push", "trained/editor", "me/editor")
    assert "--set trained=" in toolkit("pull", "me/editor").stderr
    assert load_system("editor").trained_dir == mine
    pulled = Path(toolkit("pull", "me/editor", "--force").stdout.strip())
    assert (mine / "trained.json").read_bytes() == record
    assert load_system("editor").trained_dir == pulled != mine
