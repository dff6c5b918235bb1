"""Sweeps and seeds, and the trained folder of each variant."""

from pathlib import Path

import pytest

import toolkit as api
from tests.made_systems import make_edition, make_system, manifest, outputs
from toolkit.base.settings import parse_sweep

RUN = ("run", "mine", "--split", "sample", "--limit", 1)
TRAIN = """
def train(self):
    edition = toolkit.sources.editions.current_edition().name
    (self.trained_dir / "model").write_text(f"{self.settings.rate} {self.runtime.seed} {edition}")
"""


@pytest.fixture
def trainable():
    output = "file.read_text() if (file := self.trained_dir / 'model').exists() else 'untrained'"
    return make_system(output, "settings = { rate = 1, trained = '', decoding = { beams = 1 } }", body=TRAIN)


def models_used(result):
    return [outputs(folder)[0].removesuffix(" PAN 2025") for folder in result.stdout.splitlines()]


def test_a_sweeps_values():
    written = ["a=1, 2,1", "b=[1, 2],[3]", 'c="Say, kindly: ","x"', "d={text} x,y"]
    expected = {"a": ["1", "2"], "b": [[1, 2], [3]], "c": ["Say, kindly: ", "x"], "d": ["{text} x", "y"]}
    assert parse_sweep(written) == expected


def test_a_sweep_has_a_readable_folder_for_each_variant_and_resumes(toolkit):
    make_system("f'{self.settings.beams} {self.runtime.seed}'", "settings.beams = 1")
    toolkit(*RUN, "--set", "beams=4", "--seed", 1)
    result = toolkit(*RUN, "--sweep", "beams=2,4", "--seed", "0,1")
    names = [Path(line).name.removeprefix("mine-limit1-") for line in result.stdout.splitlines()]
    assert names == ["beams=2", "beams=2-seed1", "beams=4", "beams=4-seed1"]
    assert models_used(result) == ["2 0", "2 1", "4 0", "4 1"]
    assert result.stderr.count("up to date") == 1


def test_a_mistake_in_the_last_variant_stops_a_sweep_before_the_first(toolkit):
    make_system(card="settings.beams = 1")
    assert "Bad setting" in toolkit(*RUN, "--sweep", "beams=2,many", fails=True).stderr
    assert not Path("submissions").exists()


def test_a_sweep_loads_each_model_once_and_records_it_for_each_variant():
    top = """
        from toolkit.handles import Model

        class Word(Model):
            def load(self):
                with open("loads", "a") as loads:
                    loads.write(self.source)
                return self.source
    """
    system = make_system(
        "self.word.loaded + '.'", "settings.model = ''", top, "word = Word()\nchunk_size = 9"
    )
    for name in "ab":
        Path(name).mkdir()
    folders = api.run(system, split="sample", sweep={"model": ["a", "b"]}, seed=[0, 1], out="all")
    assert Path("loads").read_text() == "ab"
    assert [list(manifest(folder)["models"]) for folder in folders] == [["a"], ["a"], ["b"], ["b"]]
    assert {folder.parent for folder in folders} == {Path("all")}


@pytest.mark.parametrize("place", [(), ("--set", "trained=models")])
def test_each_run_of_a_sweep_finds_its_own_training(toolkit, trainable, place):
    sweep = ("--sweep", "rate=1,2", "--seed", "0,1", *place)
    folders = toolkit("train", "mine", *sweep).stdout
    assert len(set(folders.splitlines())) == 4 and toolkit("train", "mine", *sweep).stdout == folders
    assert models_used(toolkit(*RUN, *sweep)) == ["1 0", "1 1", "2 0", "2 1"]
    assert models_used(toolkit(*RUN, *place, "--set", "rate=3")) == ["untrained"]


def test_the_next_run_uses_a_training_whose_settings_it_does_not_contradict(toolkit, trainable):
    toolkit("train", "mine", "--set", "rate=5", "--set", "decoding.beams=2")
    assert models_used(toolkit(*RUN, "--set", "decoding.beams=3", "--seed", "0,1")) == ["5 0", "5 0"]
    toolkit("train", "mine")
    assert models_used(toolkit(*RUN)) + models_used(toolkit(*RUN, "--set", "rate=5")) == ["1 0", "5 0"]


def test_editions_keep_their_trainings_apart_even_in_one_loaded_system(trainable):
    system, editions = api.load_system(trainable), [make_edition("a", "A"), make_edition("b", "B"), None]
    assert len({api.train(system, edition=edition) for edition in editions}) == 3
    found = [api.detox(system, ["daft"], "en", edition=edition)[0] for edition in editions]
    assert found == ["1 0 A", "1 0 B", "1 0 PAN 2025"]
