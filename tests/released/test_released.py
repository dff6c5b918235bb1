"""What commit 892a450 stored opens whole, and gives the outputs and figures that it gave then."""

import json
import shlex
from pathlib import Path

import pytest

from toolkit import read_table
from toolkit.results.folder import Manifest
from toolkit.sources.records import ModelRecord, SystemRecord

HERE = Path(__file__).parent
RUNS = json.loads((HERE / "runs.json").read_bytes())
RESULTS = sorted(file.parent.relative_to(HERE) for file in HERE.glob("submissions/*/*/manifest.json"))


@pytest.mark.parametrize("name", RUNS)
def test_a_trained_system_gives_the_same_outputs(toolkit, released, toy_mirror, name):
    folder, run = Path("trained", name), RUNS[name]
    for part in SystemRecord.read(folder / "trained.json").models:
        stored = json.loads((folder / part / "training.json").read_bytes())
        assert ModelRecord.find(folder / part).seen == stored["seen"]
    said = toolkit(*shlex.split(run["arguments"]), "--out", "again").stderr
    assert read_table("again/submission.tsv").outputs == run["outputs"]
    assert "not used" not in said
    manifest = Manifest.read(Path("again/manifest.json"))
    assert manifest.provenance.trained_on and not manifest.provenance.untuned


@pytest.mark.parametrize("folder", RESULTS, ids=str)
def test_a_manifest_keeps_its_facts(released, folder):
    stored = json.loads((folder / "manifest.json").read_bytes())
    opened = Manifest.read(folder / "manifest.json").model_dump(mode="json")
    for field in stored.keys() - {"format", "settings", "identity", "provenance"}:
        assert opened[field] == stored[field], field
    assert stored["provenance"].items() <= opened["provenance"].items()
    assert opened["settings"].keys() == stored["settings"].keys()
    assert len(read_table(folder / "submission.tsv").rows) == sum(stored["rows"].values())


def test_the_leaderboard_shows_the_stored_figures(toolkit, released):
    boards = json.loads(toolkit("leaderboard", "submissions", "--format", "json").stdout)["boards"]
    shown = {
        (board["signature"], entry["name"]): entry["figures"]
        for board in boards
        for entry in board["entries"]
    }
    summaries = [json.loads(file.read_bytes()) for file in Path("submissions").glob("*/*/scores/*.json")]
    assert len(summaries) == 5
    for summary in summaries:
        figures = shown[summary["signature"], summary["name"]]
        for lang, stored in summary["languages"].items():
            assert figures["j"][lang]["value"] == pytest.approx(stored["j"])
