"""Which folder a training of one stage goes into."""

from pathlib import Path

import pytest

from toolkit import load_system, train

CODE = """
from toolkit import System
from toolkit.base.files import write_atomic

class Staged(System):
    same_training = ("stage",)

    def submit(self, rows):
        return [row.text for row in rows]

    def train(self):
        for stage in ("first", "second"):
            if self.settings.stage in ("all", stage):
                write_atomic(self.trained_dir / stage, getattr(self.settings, stage))
"""


@pytest.fixture(autouse=True)
def staged():
    Path("staged").mkdir()
    Path("staged/system.toml").write_text('[settings]\nstage = "all"\nfirst = "a"\nsecond = "x"\n')
    Path("staged/system.py").write_text(CODE)


def trained(sweep=None, **settings):
    return train(load_system("staged", settings=settings), sweep=sweep)


def contents(folder):
    return "".join(file.read_text() for file in sorted(folder.glob("[!.]*")))


def test_a_later_stage_joins_the_earlier_one():
    folder = trained(stage="first", first="b")
    assert trained(stage="second", second="y") == trained(stage="second", second="y") == folder
    assert contents(folder) == "by"
    assert load_system("staged", settings={"first": "b"}).trained_dir == folder


def test_a_stage_with_other_settings_keeps_the_earlier_training_and_takes_its_other_stages():
    whole = trained(first="b")
    other = trained(stage="second", second="y")
    assert (contents(whole), contents(other)) == ("bx", "by")
    assert trained(stage="second", second="y") == other


def test_a_sweep_over_a_later_stage_shares_the_earlier_one():
    trained(stage="first", first="b")
    folders = trained(stage="second", sweep={"second": ["y", "z"]})
    assert list(map(contents, folders)) == ["by", "bz"]
    assert trained(stage="second", sweep={"second": ["y", "z"]}) == folders
