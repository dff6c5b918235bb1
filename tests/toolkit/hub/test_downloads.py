"""Models and data sets from the stand-in, through cut-off downloads, damage and lost networks."""

import errno
import json
import os
import shutil
from pathlib import Path

import datasets
import pytest
from huggingface_hub import constants, hf_hub_download

from systems.tatoxa.corpus import load_corpus
from toolkit import ToolkitError, load_system
from toolkit.base.files import cache_dir, remember
from toolkit.sources import datasets as data
from toolkit.sources import downloads
from toolkit.sources.checkpoints import resolve
from toolkit.sources.model_files import needed_files

SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
INDEX = "model.safetensors.index.json"
FILES = {
    "config.json": "{}",
    "tokenizer.json": "{ }",
    INDEX: json.dumps({"weight_map": dict(enumerate(SHARDS))}),
}
FILES |= {shard: shard * 100 for shard in SHARDS}


@pytest.fixture
def model(hub):
    hub.publish("org/model", FILES)
    return "org/model"


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def fetched(hub):
    return [line for line in hub.requests if line.startswith("GET") and "/api/" not in line]


def disconnect(hub, monkeypatch, how):
    if how == "offline":
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    elif how == "failing":
        hub.faults[""] = 503
    else:
        hub.shutdown()  # the port stays open, and says nothing
        monkeypatch.setattr(downloads, "_TIMEOUT_SECONDS", 0.05)
        monkeypatch.setattr(downloads, "_timed_out", {})
        if how == "closed":
            hub.server_close()


def lose_cache(monkeypatch, how):
    if how != "kept":
        shutil.rmtree(cache_dir())
    if how == "unwritable":  # permissions would not stop root
        Path("file").touch()
        monkeypatch.setenv("TOOLKIT_CACHE", "file/cache")


@pytest.mark.parametrize(
    ("wanted", "extra"),
    [
        (["model.safetensors"], ["consolidated.safetensors", "model.fp16.safetensors", *SHARDS]),
        ([INDEX, *SHARDS], ["consolidated-1.safetensors", "model.fp16-00001-of-00001.safetensors"]),
        ([INDEX, *SHARDS], ["pytorch_model.bin", "pytorch_model-00001-of-00001.bin"]),
        (["pytorch_model.bin"], ["other.safetensors", "optimizer.bin", "checkpoint-5/model.safetensors"]),
        (["pytorch_model.bin.index.json", "pytorch_model-00001-of-00001.bin"], ["training_args.bin"]),
        (["adapter_model.safetensors"], ["adapter_model.bin"]),
        (["weights.safetensors"], ["weights.pkl"]),
    ],
)
def test_only_the_weights_that_load_are_fetched(wanted, extra):
    assert sorted(needed_files(wanted + extra, True)) == sorted(wanted)


def test_a_cut_off_download_is_never_used_and_goes_on_where_it_stopped(hub, model):
    blob = next(oid for oid, content in hub.blobs.items() if content == FILES[SHARDS[1]].encode())
    hub.faults[blob] = "cut"
    with pytest.raises(ToolkitError, match=r"org/model.*same command again"):
        resolve(model)
    hub.faults = {"": "drop"}
    with pytest.raises(ToolkitError, match="Check your connection"):
        resolve(model)
    hub.faults, hub.requests = {}, []
    assert contents(resolve(model).path) == FILES
    assert [line for line in fetched(hub) if "/storage/" in line] == [f"GET /storage/{blob}"]


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", SHARDS[0]])
@pytest.mark.parametrize("damage", ["cut", "deleted"])
def test_a_damaged_file_in_the_cache_is_fetched_again(hub, model, file, damage):
    blob = (resolve(model).path / file).resolve()
    blob.write_text("x")
    if damage == "deleted":
        blob.unlink()
    hub.faults = {"": "drop"}
    with pytest.raises(ToolkitError, match="Cannot fetch"):
        resolve(model)
    hub.faults, hub.requests = {}, []
    assert contents(resolve(model).path) == FILES
    assert {line.rpartition("/")[2] for line in fetched(hub) if "/resolve/" in line} == {file}


@pytest.mark.parametrize("cache", ["kept", "deleted", "unwritable"])
def test_a_cached_model_asks_nothing_of_the_hub(hub, model, monkeypatch, cache):
    first = resolve(model)
    os.utime(first.path / SHARDS[0], (0, 0))  # as a copy from another machine leaves it
    lose_cache(monkeypatch, cache)
    hub.requests.clear()
    assert resolve(model) == first
    assert resolve(f"{model}@{first.revision}").path == resolve(model, weights=False).path == first.path
    assert not hub.requests


@pytest.mark.parametrize("network", ["closed", "silent", "failing", "offline"])
def test_another_programs_download_serves_without_the_hub_if_it_has_weights(hub, model, monkeypatch, network):
    [folder] = {Path(hf_hub_download(model, file)).parent for file in FILES}
    disconnect(hub, monkeypatch, network)
    assert resolve(model).path == folder
    for shard in SHARDS:
        (folder / shard).unlink()
    with pytest.raises(ToolkitError, match="Cannot fetch the model org/model"):
        resolve(model)


@pytest.fixture
def dataset(hub, monkeypatch):
    monkeypatch.delenv("TOOLKIT_DATA")
    card = "---\nconfigs:\n- config_name: default\n  data_files:\n  - split: hin\n    path: data/hin-*\n---\n"

    def publish(text):
        hub.publish("org/data", {"README.md": card, "data/hin-0.csv": f"text\n{text}\n"}, "dataset")

    publish("first")
    return publish


def load_as_a_new_command():
    data._from_hub.cache_clear()
    data._from_folder.cache_clear()
    return data.load_splits("org/data")["hin"]["text"]


def test_a_data_set_is_checked_for_changes_once_a_day(hub, dataset):
    assert load_as_a_new_command() == ["first"]
    dataset("second")
    hub.requests.clear()
    assert load_as_a_new_command() == ["first"] and not hub.requests
    remember("checked org/data", 0.0)
    assert load_as_a_new_command() == ["second"]


@pytest.mark.parametrize(
    ("network", "cache"),
    [("closed", "kept"), ("silent", "kept"), ("failing", "deleted"), ("offline", "unwritable")],
)
def test_an_old_data_set_loads_without_the_hub(hub, dataset, monkeypatch, network, cache):
    load_as_a_new_command()
    remember("checked org/data", 0.0)
    lose_cache(monkeypatch, cache)
    disconnect(hub, monkeypatch, network)
    hub.requests.clear()
    assert load_as_a_new_command() == ["first"]
    assert len(hub.requests) <= 1
    with pytest.raises(ToolkitError, match=r"data set org/other.*TOOLKIT_DATA"):
        data.load_splits("org/other")


def test_a_cut_off_update_leaves_the_old_data_set_in_use(hub, dataset):
    load_as_a_new_command()
    dataset("second")
    remember("checked org/data", 0.0)
    hub.faults["GET .*csv"] = "cut"
    assert load_as_a_new_command() == load_as_a_new_command() == ["first"]
    hub.faults.clear()
    remember("checked org/data", 0.0)
    assert load_as_a_new_command() == ["second"]


def test_a_cached_corpus_loads_without_the_hub(hub, monkeypatch):
    monkeypatch.delenv("TOOLKIT_DATA")
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", hub.url)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("arrow").absolute())
    Path("corpus").mkdir()
    Path("corpus/train.csv").write_text("ru,tt\nда,әйе\n", encoding="utf-8")
    datasets.load_dataset("./corpus")
    Path("arrow/corpus").rename("arrow/org___corpus")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    assert load_corpus(load_system("tatoxa", settings={"corpus": "org/corpus"}).settings)[1] == [
        ("да", "әйе")
    ]


def test_a_disk_that_fills_during_a_download_is_named(hub, model, monkeypatch):
    def write(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(ToolkitError, match=r"No space left.*Make room"):
        patch.setattr("huggingface_hub.file_download.http_get", write)
        resolve(model)
    assert contents(resolve(model).path) == FILES


def test_a_tokenizer_is_of_the_same_commit_as_its_weights(hub, model):
    resolve(model, weights=False)
    commit = hub.publish(model, FILES | {"tokenizer.json": "{  }"})
    assert resolve(model).revision == resolve(model, weights=False).revision == commit
