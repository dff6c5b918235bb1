"""Checkpoints as their publishers save them, whole and damaged, through the command line."""

import io
import json
import shutil
from pathlib import Path

import pytest
import sentencepiece
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

from tests import tiny
from toolkit import Runtime, ToolkitError
from toolkit.generation.text import Codec
from toolkit.models.loading import load_model, load_tokenizer

DETOX = ["detox", "mt0", "you idiot", "--lang", "en", "--set", "decoding={beams=1, groups=1}", "--set"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return tiny.tiny_mt5(tmp_path_factory.mktemp("mt5"))


@pytest.fixture
def folder(original):
    return Path(shutil.copytree(original, "model"))


def save_as(folder, name, shards=1):
    weights = {key: tensor.clone() for key, tensor in load_file(folder / "model.safetensors").items()}
    (folder / "model.safetensors").unlink()
    files = (
        [name.replace(".", f"-0000{n + 1}-of-0000{shards}.") for n in range(shards)] if shards > 1 else [name]
    )
    places = {key: files[index % shards] for index, key in enumerate(weights)}
    for file in files:
        own = {key: weights[key] for key in weights if places[key] == file}
        (torch.save if name.endswith(".bin") else save_file)(own, folder / file)
    if shards > 1:
        (folder / f"{name}.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))


def train(toolkit, model, rank=0):
    rows = "".join(f"you idiot {number}\tyou {number}\ten\n" for number in range(3))
    Path("pairs.tsv").write_text(f"toxic_sentence\tneutral_sentence\tlang\n{rows}")
    settings = [f"model={model}", "stage=rewriter", "pairs=pairs.tsv", "template_pairs=0", "tags=false"]
    settings += ["trained=trained", f"training={{epochs=1, checkpoints=1, lora_rank={rank}}}"]
    toolkit("train", "lg_classifier", *(part for setting in settings for part in ("--set", setting)))
    return "trained/rewriter"


@pytest.mark.parametrize(
    ("name", "shards"), [("model.safetensors", 2), ("pytorch_model.bin", 2), ("pytorch_model.bin", 1)]
)
def test_each_form_of_weights_runs_and_trains(hub, toy_mirror, toolkit, original, folder, name, shards):
    save_as(folder, name, shards)
    (folder / "consolidated.safetensors").write_text("never read")
    hub.publish("org/model", folder)
    assert toolkit(*DETOX, "model=org/model").stdout == toolkit(*DETOX, f"model={original}").stdout
    assert toolkit(*DETOX, f"model={train(toolkit, 'org/model')}").stdout.strip().isupper()
    assert not any("consolidated" in line for line in hub.requests)


def test_an_adapter_keeps_the_commit_of_its_base(hub, toy_mirror, toolkit, folder):
    hub.publish("org/model", folder)
    adapter = train(toolkit, "org/model", rank=2)
    before = toolkit(*DETOX, f"model={adapter}").stdout
    hub.publish("org/model", {"config.json": "{}", "model.safetensors": "a later commit"})
    shutil.rmtree(Path("..", "hub-cache"))
    assert toolkit(*DETOX, f"model={adapter}").stdout == before


def test_a_checkpoints_own_decoding_settings_are_not_used(toolkit, original, folder):
    file = folder / "generation_config.json"
    own = {
        "do_sample": True,
        "temperature": 9.0,
        "max_length": 3,
        "min_length": 20,
        "repetition_penalty": 0.1,
    }
    file.write_text(json.dumps(json.loads(file.read_text()) | own))
    assert toolkit(*DETOX, f"model={folder}").stdout == toolkit(*DETOX, f"model={original}").stdout


@pytest.mark.parametrize(
    "name",
    ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors", "pytorch_model.bin"],
)
@pytest.mark.parametrize("damage", [lambda content: content[: len(content) // 2], lambda _: b"[1]"])
def test_a_damaged_file_in_a_folder_is_refused(toolkit, folder, name, damage):
    if name.endswith(".bin"):
        save_as(folder, name)
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    said = toolkit(*DETOX, f"model={folder}", fails=True).stderr
    assert any(cure in said for cure in ("Check that it is whole", "Restore it", "are damaged")), said


def test_a_hub_model_that_does_not_load_says_how_to_fetch_it_again(hub, folder):
    (folder / "model.safetensors").write_text("zeros")
    hub.publish("org/model", folder)
    with pytest.raises(ToolkitError, match="hf cache rm model/org/model"):
        load_model(hf.AutoModelForSeq2SeqLM, "org/model", Runtime("cpu"), torch.float32)


def test_weights_are_read_straight_to_the_device_and_no_code_is_fetched(folder, monkeypatch):
    runtime = Runtime()
    runtime.torch_device = torch.device("meta")
    monkeypatch.delattr(hf.PreTrainedModel, "to")
    monkeypatch.setattr(torch.nn.Module, "to", None)
    model = load_model(hf.AutoModelForSeq2SeqLM, folder, runtime, torch.bfloat16)
    assert {(weight.device.type, weight.dtype) for weight in model.parameters()} == {("meta", torch.bfloat16)}
    assert not model.use_kernels


def slow_tokenizer(file, config, algorithm, **options):
    proto = io.BytesIO()
    words = [start + end for start in ("th", "oth", "rath", "anoth") for end in ("e", "er", "ing", "ose")]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words * 3), model_writer=proto, vocab_size=40, model_type=algorithm,
        hard_vocab_limit=False, minloglevel=2, num_threads=1, **options,
    )  # fmt: skip
    Path("slow").mkdir()
    Path("slow", file).write_bytes(proto.getvalue())
    Path("slow/config.json").write_text(json.dumps(config))
    pieces = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    return Codec(load_tokenizer("slow", Runtime())), pieces, " ".join([*words, *(w[::-1] for w in words)])


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_t5_with_only_a_sentencepiece_model(algorithm):
    ids = {"pad_id": 0, "unk_id": 1, "eos_id": 2, "bos_id": -1}
    codec, pieces, text = slow_tokenizer("spiece.model", {"model_type": "t5"}, algorithm, **ids)
    assert codec.encode(text) == [*pieces.encode(text), 2]
    assert codec.decode(codec.encode("the 🦙 thing"), "the 🦙 thing") == "the 🦙 thing"


def test_nllb_with_only_a_sentencepiece_model():
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

    config = {"model_type": "m2m_100", "tokenizer_class": "NllbTokenizer"}
    codec, pieces, text = slow_tokenizer("sentencepiece.bpe.model", config, "bpe")
    # The layout of transformers 4: the pieces one place later, and then the languages.
    tatar = len(pieces) + 1 + FAIRSEQ_LANGUAGE_CODES.index("tat_Cyrl")
    assert codec.encode(text, lang="tt") == [tatar, *(piece + 1 for piece in pieces.encode(text)), 2]
