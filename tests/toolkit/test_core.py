import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

from toolkit import Runtime, ToolkitError
from toolkit.base.files import cache_dir
from toolkit.base.settings import parse_settings
from toolkit.models.batching import map_batches
from toolkit.results.folder import Manifest
from toolkit.sources.checkpoints import resolve
from toolkit.sources.model_files import needed_files
from toolkit.sources.splits import load_split
from toolkit.system.loader import built_in_systems, load_system, read_card
from toolkit.task.languages import LANGUAGES, PARALLEL

RECIPES = [
    (name, recipe) for name, folder in built_in_systems().items() for recipe in read_card(folder).recipe_names
]


@pytest.mark.parametrize(("name", "recipe"), RECIPES)
def test_every_recipe_has_valid_settings(name, recipe):
    assert set(load_system(name, recipe).languages) <= set(LANGUAGES)


def test_settings_from_the_command_line():
    parsed = parse_settings(["a=007", "b=[1, 2]", "c={text} x=y", "d= Detoxify: "])
    assert parsed == {"a": "007", "b": [1, 2], "c": "{text} x=y", "d": " Detoxify: "}


def test_splits(toy_mirror):
    dev, train, holdout, test = map(load_split, ("dev", "train", "holdout", "test"))
    assert Counter(row.lang for row in holdout.rows) == dict.fromkeys(PARALLEL, 100)
    assert (train.rows[:300], holdout.outputs[:100]) == (dev.rows[:300], dev.outputs[300:400])
    assert (len(dev.rows), len(train.rows), len(test.rows), test.outputs) == (3600, 2700, 240, None)


def test_downloads_take_no_code_and_one_copy_of_the_weights():
    files = ["config.json", "modeling.py", "model.safetensors", "pytorch_model.bin", "training_args.bin"]
    files += ["2_Dense/pytorch_model.bin", "onnx/config.json"]
    assert needed_files(files, True) == ["config.json", "model.safetensors", "2_Dense/pytorch_model.bin"]
    assert needed_files(files, False) == ["config.json"]


def test_a_folders_revision_follows_its_weights():
    folder = cache_dir() / "trained" / "x"
    folder.mkdir(parents=True)
    (folder / "model.safetensors").write_bytes(b"1")
    first = resolve(folder)
    assert first.name == "cache:trained/x" and resolve(first.name) == first
    (folder / "model.safetensors").write_bytes(b"2")
    assert resolve(folder).revision != first.revision


def test_running_out_of_memory_halves_the_batch():
    sizes = []

    def compute(batch):
        sizes.append(len(batch))
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return [-item for item in batch]

    assert map_batches(compute, range(8), [3, 4, 4, 3, 4, 4, 4, 4], budget=32) == [-item for item in range(8)]
    assert sizes == [8, 4, 2, 2, 2, 2]


def test_any_other_failed_batch_is_an_error():
    def compute(batch):
        raise RuntimeError("bad shape")

    with pytest.raises(RuntimeError, match="bad shape"):
        map_batches(compute, [1, 2], [1, 1], budget=8)


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "cuda:x"])
def test_a_missing_device_is_named(device):
    with pytest.raises(ToolkitError, match=device):
        _ = Runtime(device).torch_device


@pytest.mark.parametrize(
    ("content", "cause"), [('{"format": 3}', "Upgrade"), ("{", "damaged"), ("{}", "damaged")]
)
def test_unreadable_stored_files(content, cause):
    Path("manifest.json").write_text(content)
    with pytest.raises(ToolkitError, match=cause):
        Manifest.read(Path("manifest.json"))


def test_list_needs_no_torch_and_ignores_the_users_own_packages():
    for package in ("evaluation", "systems", "baselines", "torch"):
        Path(package).mkdir()
        Path(package, "__init__.py").write_text("raise SystemExit('imported')")
    listed = subprocess.run(
        [sys.executable, "-m", "toolkit", "list"], capture_output=True, text=True, env=os.environ
    )
    assert all(word in listed.stdout for word in ("baselines/delete", "holdout", "pan25")), listed.stderr
