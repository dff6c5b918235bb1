"""Kills, full disks and broken caches, for run, score and train."""

import json
import os
import resource
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

import evaluation
from tests.evaluation.scoring.conftest import embedded  # noqa: F401
from tests.tiny import tiny_mt5
from toolkit.base.files import cache_dir
from toolkit.cli import cli

SYSTEM = """
from toolkit import System
from toolkit.training import record
from toolkit.training.settings import Training

class Shout(System):
    chunk_size = 40

    def submit(self, rows):
        return [row.text.upper() for row in rows]

    def train(self):
        from toolkit.training.trainer import fine_tune

        examples = [{"input_ids": [10 + n, 1], "labels": [11 + n, 1]} for n in range(6)]
        settings = Training(epochs=1, batch_size=2, checkpoints=3, learning_rate=self.settings.rate)
        fine_tune("mt5", "seq2seq", examples, examples, settings, self.trained_dir / "model", self.runtime)
        record.finish(self, ["model"], ["en"])
"""
RUN = ("run", "shout", "--split", "sample", "--out", "out")
SCORE = ("score", "--split", "sample", "--protocol", "light.toml", "--json")
TRAIN = ("train", "shout")

_before_each_change = []


def _audit(event, arguments):
    changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
    if _before_each_change and (changes or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))):
        action = _before_each_change.pop()
        action()
        _before_each_change.append(action)


sys.addaudithook(_audit)


@pytest.fixture(autouse=True)
def system():
    Path("shout").mkdir()
    Path("shout/system.py").write_text(SYSTEM)
    Path("shout/system.toml").write_text("[settings]\nrate = 1e-3")


@pytest.fixture
def after_any_kill(toolkit, tmp_path, tmp_path_factory):
    """Run a command, then put the disk in each state that it went through, and yield the command's result there."""

    def outcomes(*command):
        states, seen = [], set()

        def keep():
            files = frozenset((file, file.stat().st_size) for file in tmp_path.rglob("*") if file.is_file())
            if files not in seen:
                seen.add(files)
                states.append(shutil.copytree(tmp_path, tmp_path_factory.mktemp("state") / "disk"))

        _before_each_change.append(keep)
        try:
            first = toolkit(*command)
        finally:
            _before_each_change.clear()
        assert len(states) > 3
        yield first
        for state in states:
            shutil.rmtree(tmp_path)
            state.rename(tmp_path)
            os.chdir(tmp_path / "work")
            yield toolkit(*command)

    return outcomes


@contextmanager
def room_for(size):
    """Writing past this size fails, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def weights():
    return load_file(cache_dir() / "trained/shout/paper/model/model.safetensors")


@pytest.mark.parametrize("replacing", [False, True])
def test_a_run_survives_a_kill_at_any_moment(toolkit, after_any_kill, replacing):
    if replacing:
        toolkit("run", "duplicate", *RUN[2:])
    results = {
        (Path("out/submission.tsv").read_bytes(), toolkit("validate", "out").stdout)
        for _ in after_any_kill(*RUN, *["--force"] * replacing)
    }
    assert len(results) == 1


@pytest.mark.parametrize("submission", ["out", "table.tsv"])
def test_a_scoring_survives_a_kill_at_any_moment(toolkit, after_any_kill, submission):
    toolkit(*RUN)
    shutil.copy("out/submission.tsv", "table.tsv")
    results = {(done.stdout, *Path().rglob("scores/[!.]*")) for done in after_any_kill(*SCORE, submission)}
    assert len(results) == 1


def test_a_training_survives_a_kill_at_any_moment(toolkit, after_any_kill):
    tiny_mt5(Path("mt5"))
    toolkit(*TRAIN, "--set", "rate=0.1")
    first, *others = (weights() for _ in after_any_kill(*TRAIN))
    for other in others:
        torch.testing.assert_close(other, first, rtol=0, atol=0)


@pytest.mark.parametrize("file", ["model.safetensors", "optimizer.pt", "scheduler.pt"])
def test_a_training_passes_over_a_cut_off_checkpoint(toolkit, monkeypatch, file):
    tiny_mt5(Path("mt5"))
    with monkeypatch.context() as patch:
        patch.setattr("toolkit.training.trainer._copy", lambda *_: 1 / 0)
        assert "shout raised ZeroDivisionError" in toolkit(*TRAIN, fails=True).stderr
    (cut,) = cache_dir().rglob(f"checkpoint-3/{file}")
    os.truncate(cut, cut.stat().st_size // 2)
    assert "at step 2 of 3" in toolkit(*TRAIN).stderr


def test_a_full_disk_stops_a_run_and_keeps_its_rows(toolkit):
    with room_for(8_000):
        message = toolkit(*RUN, fails=True).stderr
    assert "Free some disk space" in message and not Path("out/submission.tsv").exists()
    assert "Resuming after" in toolkit(*RUN).stderr
    toolkit("validate", "out")


@pytest.mark.parametrize("size", [0, 2_000, 20_000])
def test_a_full_disk_stops_a_scoring_with_a_message(toolkit, size):
    toolkit(*RUN)
    with room_for(size):
        assert "Free some disk space" in toolkit(*SCORE, "out", fails=True).stderr
    assert toolkit(*SCORE, "out").stdout == toolkit(*SCORE, "out", "--force").stdout


@pytest.mark.parametrize("size", [100_000, 500_000])
def test_a_full_disk_stops_a_training_and_keeps_the_earlier_model(toolkit, size):
    tiny_mt5(Path("mt5"))
    toolkit(*TRAIN, "--set", "rate=0.1")
    before = weights()
    with room_for(size):
        assert "Free some disk space" in toolkit(*TRAIN, fails=True).stderr
    torch.testing.assert_close(weights(), before, rtol=0, atol=0)
    assert "Saved the model" in toolkit(*TRAIN).stderr


def test_run_and_score_need_no_writable_cache(toolkit, monkeypatch):
    toolkit(*RUN)
    expected = toolkit(*SCORE, "out").stdout
    monkeypatch.setenv("TOOLKIT_CACHE", "shout/system.py/cache")  # which even root cannot make
    toolkit(*RUN, "--force")
    assert toolkit(*SCORE, "out", "--force").stdout == expected


def test_two_scorings_share_one_cache(toolkit):
    toolkit(*RUN)
    shutil.copytree("out", "twin")
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda name: evaluation.score(name, protocol="light.toml"), ["out", "twin"])
    assert one.languages == other.languages
    assert json.loads(toolkit(*SCORE, "out", "--force").stdout) == [one.report()]
    assert sqlite3.connect(next(cache_dir().glob("*.sqlite"))).execute(
        "PRAGMA integrity_check"
    ).fetchone() == ("ok",)


def test_a_damaged_cache_never_changes_a_score(toolkit):
    toolkit(*RUN)
    expected = toolkit(*SCORE, "out").stdout
    file = next(cache_dir().glob("*.sqlite"))
    whole, healed = file.read_bytes(), 0
    for start in range(100, len(whole), len(whole) // 20):
        file.write_bytes(whole[:start] + b"\x7f" * 24 + whole[start + 24 :])
        result = CliRunner().invoke(cli, [*SCORE, "out", "--force"], catch_exceptions=False)
        assert result.stdout == expected or "delete the file" in result.stderr
        healed += result.stdout == expected
    assert healed > 5


def test_a_report_never_replaces_a_table_that_names_no_language(toolkit):
    Path("references.tsv").write_text(table := "toxic_sentence\tneutral_sentence\nyou fool\tyou\n")
    toolkit("leaderboard", "--published", "--format", "csv", "--out", "references.tsv", fails=True)
    assert Path("references.tsv").read_text() == table
