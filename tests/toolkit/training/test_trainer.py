import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM

from tests.tiny import tiny_mt5, tiny_nllb, tiny_qwen2
from toolkit import Row, Runtime, ToolkitError
from toolkit.generation.rewriter import Rewriter
from toolkit.generation.text import Codec
from toolkit.models.loading import load_tokenizer
from toolkit.sources.records import DataRecord, ModelRecord
from toolkit.training import loop
from toolkit.training.batches import collate
from toolkit.training.orpo import mean_log_probabilities
from toolkit.training.preparation import prepare
from toolkit.training.record import Trained, seen_by
from toolkit.training.settings import Training
from toolkit.training.trainer import fine_tune

EXAMPLES = [{"input_ids": [10 + n] * (1 + n % 4) + [1], "labels": [10 + n, 1]} for n in range(12)]


@pytest.fixture(scope="module")
def mt5(tmp_path_factory):
    return tiny_mt5(tmp_path_factory.mktemp("models") / "mt5")


def tune(
    base, out="out/model", train=EXAMPLES, validation=EXAMPLES[:4], kind="seq2seq", record=None, **changes
):
    settings = Training(**{"epochs": 2, "batch_size": 4, "learning_rate": 1e-3, "checkpoints": 3} | changes)
    return fine_tune(str(base), kind, train, validation, settings, Path(out), Runtime("cpu"), **record or {})


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def kill_after(steps, base, **options):
    def interrupt(self, arguments, state, *_, **__):
        if state.global_step > steps:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop._Report, "on_step_end", interrupt)
        tune(base, **options)


@pytest.mark.parametrize("rank", [0, 2])
def test_a_killed_training_resumes_to_the_same_weights(mt5, rank, capsys):
    tune(mt5, "straight/model", lora_rank=rank)
    kill_after(4, mt5, lora_rank=rank)
    assert not Path("out/model").exists()
    # As if the kill had come while the second checkpoint was being written.
    next(Path("out").glob(".*/*/checkpoint-4/trainer_state.json")).write_text('{"glo')
    tune(mt5, lora_rank=rank)
    assert "Resuming the model at step 2 of 6" in capsys.readouterr().err
    [straight], [resumed] = (Path(top).glob("model/*.safetensors") for top in ("straight", "out"))
    torch.testing.assert_close(load_file(resumed), load_file(straight), rtol=0, atol=0)
    assert not list(Path("out").glob(".*"))


@pytest.mark.parametrize("change", [{"learning_rate": 2e-3}, {"train": EXAMPLES[::-1]}])
def test_other_settings_or_data_never_resume(mt5, change, capsys):
    kill_after(2, mt5)
    tune(mt5, **change)
    assert "Resuming" not in capsys.readouterr().err


def test_a_finished_model_is_skipped_and_outlives_a_failed_retraining(mt5, capsys):
    first, before = tune(mt5), contents("out/model")
    with pytest.raises(ToolkitError, match="loss became"):
        tune(mt5, learning_rate=1e30)
    assert tune(mt5, report_to=["wandb"]) == first
    assert "up to date" in capsys.readouterr().err
    assert contents("out/model") == before
    Path("out/model/model.safetensors").write_bytes(b"cut")
    assert ModelRecord.find(Path("out/model")) is None


def test_the_best_checkpoint_is_kept_with_its_own_output_head(mt5):
    # The base model writes such letters, and training teaches it to write other things.
    letters = load_tokenizer(mt5, Runtime()).convert_tokens_to_ids(list("CFJ"))
    contrary = [{**example, "labels": letters} for example in EXAMPLES[:4]]
    record = tune(
        mt5, validation=contrary, learning_rate=0.03, epochs=4, checkpoints=4, freeze_embeddings=True
    )
    losses = record.results["losses"]
    assert record.results["validation_loss"] == min(losses.values()) < losses["12"]
    base, model = (AutoModelForSeq2SeqLM.from_pretrained(folder) for folder in (mt5, "out/model"))
    assert model(**collate(contrary, 0)).loss.item() == pytest.approx(min(losses.values()), rel=1e-4)
    assert torch.equal(model.lm_head.weight, base.lm_head.weight)
    assert torch.equal(model.encoder.embed_tokens.weight, base.shared.weight)
    assert not torch.equal(model.lm_head.weight, model.shared.weight)


def test_accumulation_equals_a_larger_batch(mt5):
    same = {"train": EXAMPLES[:4], "epochs": 3, "dropout": False}
    whole, parts = tune(mt5, "a", **same), tune(mt5, "b", batch_size=1, accumulation=4, **same)
    assert parts.results["losses"] == pytest.approx(whole.results["losses"], rel=1e-3)


def test_an_nllb_adapter_moves_with_its_base_and_names_no_path(tmp_path):
    base = tiny_nllb(tmp_path / "nllb")
    codec = Codec(load_tokenizer(base, Runtime()))
    examples = [{"input_ids": codec.encode("ты", lang="ru"), "labels": codec.encode("FOX", lang="en")}] * 4
    how = {"lora_rank": 2, "learning_rate": 0.03, "checkpoints": 1}
    record = tune(base, train=examples, validation=examples, activation_checkpointing=True, **how)
    assert not any(str(tmp_path).encode() in content for content in contents("out/model").values())
    assert {key.split(".")[-3] for key in load_file("out/model/adapter_model.safetensors")} == {
        "q_proj", "k_proj", "v_proj", "out_proj"
    }  # fmt: skip
    plain = AutoModelForSeq2SeqLM.from_pretrained(base)
    shutil.rmtree(base)
    moved = Path("out").rename("moved") / "model"
    rewriter = Rewriter(record.backbone(moved), Runtime("cpu"), {"a": moved})
    with torch.inference_mode():
        tuned, untuned = (
            model(**collate(examples, 1)).loss.item() for model in (rewriter.backbone.model, plain)
        )
    assert tuned == pytest.approx(record.results["validation_loss"], rel=1e-4)
    assert tuned < untuned - 0.1


def test_a_chat_model_learns_from_the_answer_alone(tmp_path):
    examples = [{"input_ids": [20 + n, 30, 40, 2], "labels": [-100, -100, 40, 2]} for n in range(8)]
    record = tune(
        tiny_qwen2(tmp_path / "chat"), train=examples, validation=examples, kind="causal", lora_rank=2
    )
    first, *_, last = record.results["losses"].values()
    assert last < first


def test_a_model_has_seen_what_its_base_has_seen(mt5):
    source = DataRecord(source="own.tsv", rows={"en": 1})
    tune(mt5, "first", record={"data": [source], "inputs": ["Darn it!"]})
    second = tune("first", "second", record={"inputs": ["blast"]})
    assert seen_by([second], [Row(text, "en") for text in ("darn it", "BLAST", "fine")]) == [
        True,
        True,
        False,
    ]
    assert second.data == [source]
    assert b"blast" not in contents("second")["training.json"]


def test_mistakes_are_explained_and_cost_no_files(mt5):
    with pytest.raises(ToolkitError, match="tensorbord is not supported"):
        tune(mt5, report_to="tensorbord")
    with pytest.raises(ToolkitError, match="Too few"):
        tune(mt5, train=[])
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    with pytest.raises(ToolkitError, match="no training made"):
        tune(mt5, "mine")
    assert contents("mine") == {"notes.txt": b"keep"}


@pytest.mark.parametrize("rank", [0, 2])
def test_orpo_goes_on_from_an_earlier_training_and_lowers_the_rejected_outputs(mt5, rank):
    first = Trained(Path("out/first"), tune(mt5, "out/first", lora_rank=rank, epochs=1, checkpoints=1))
    preferences = [
        example | {"rejected_input_ids": example["input_ids"], "rejected_labels": [70, 71, 1]}
        for example in EXAMPLES[:4]
    ]

    def log_probabilities(folder):
        model = prepare(str(folder), "seq2seq", Training(lora_rank=rank), Runtime("cpu")).eval()
        return mean_log_probabilities(model, collate(preferences, 0), True).view(2, -1).mean(1)

    def go_on(out, beta, learning_rate):
        settings = Training(epochs=2, learning_rate=learning_rate, checkpoints=1, dropout=False)
        options = {"orpo_beta": beta, "ranked_by": ["judge"]}
        return fine_tune(
            first, "seq2seq", preferences, preferences, settings, Path(out), Runtime("cpu"), **options
        )

    go_on("out/still", 1, 1e-12)
    torch.testing.assert_close(log_probabilities("out/still"), log_probabilities("out/first"))
    go_on("out/weak", 1e-9, 1e-2)
    record = go_on("elsewhere/strong", 10, 1e-2)
    assert log_probabilities("elsewhere/strong")[1] < log_probabilities("out/weak")[1]
    assert (record.adapter, record.base, record.ranked_by) == (rank > 0, "mt5", ["judge"])


def test_a_record_holds_no_secret(mt5):
    usage = {"prompt": "Fix: ", "api_key_2": "hunter2", "server": {"credentials": "me:hunter2"}}
    record = tune(mt5, epochs=0.3, checkpoints=1, record={"usage": usage})
    assert record.usage["prompt"] == "Fix: "
    assert b"hunter2" not in contents("out/model")["training.json"]
