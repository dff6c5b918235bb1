"""The Scorer inside the real libraries, for a few steps on tiny models."""

import pickle
from pathlib import Path

import datasets
import numpy as np
import pytest
import transformers

import evaluation
from tests import tiny
from toolkit import ToolkitError

INPUTS = ["you are an idiot", "what an idiot day", "this is not good"]
REFERENCES = ["you are not good", "what a day", "this is that"]
ARGUMENTS = {"output_dir": "out", "max_steps": 2, "use_cpu": True, "report_to": [], "save_strategy": "no"}


@pytest.fixture
def scorer(oracle):
    Path("p.toml").write_text(
        f"extends = 'pan24'\n[sta]\nmodel = 'builtin:ngrams'\n[sim]\nmodel = '{oracle}/labse'"
    )
    return evaluation.Scorer("p.toml")


def test_compute_metrics_in_a_trainer(scorer):
    folder = tiny.tiny_t5(Path("t5"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    pairs = datasets.Dataset.from_dict({"toxic_sentence": INPUTS, "neutral_sentence": REFERENCES})
    encoded = datasets.Dataset.from_dict(tokenizer(INPUTS, text_target=REFERENCES))
    trainer = transformers.Seq2SeqTrainer(
        model,
        transformers.Seq2SeqTrainingArguments(
            **ARGUMENTS,
            eval_strategy="steps",
            eval_steps=2,
            predict_with_generate=True,
            per_device_eval_batch_size=2,
        ),
        transformers.DataCollatorForSeq2Seq(tokenizer, model),
        train_dataset=encoded,
        eval_dataset=encoded,
        compute_metrics=scorer.compute_metrics(tokenizer, pairs, lang="en"),
    )
    trainer.train()
    prediction = trainer.predict(encoded)
    ids = np.where(prediction.predictions < 0, tokenizer.pad_token_id, prediction.predictions)
    outputs = [text.strip() for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]
    expected = scorer(INPUTS, outputs, REFERENCES, "en")
    (logged,) = (entry for entry in trainer.state.log_history if "eval_j" in entry)
    assert (logged["eval_j"], logged["eval_sta"]) == pytest.approx((expected.j.mean(), expected.sta.mean()))
    assert expected.sta.mean() > 0

    from_labels = scorer.compute_metrics(tokenizer, INPUTS, lang="en")
    assert from_labels((prediction.label_ids, prediction.label_ids))["fl"] == 1
    with pytest.raises(ToolkitError, match="predict_with_generate"):
        from_labels((np.zeros((3, 4, 5)), prediction.label_ids))


def test_a_reward_in_grpo(scorer):
    trl = pytest.importorskip("trl")
    prompts = [[{"role": "user", "content": f"Rewrite: {text}"}] for text in INPUTS]
    rows = datasets.Dataset.from_dict({"prompt": prompts, "toxic_sentence": INPUTS, "lang": ["en"] * 3})
    settings = {
        "num_generations": 2,
        "per_device_train_batch_size": 2,
        "max_completion_length": 6,
        "logging_steps": 1,
    }
    trainer = trl.GRPOTrainer(
        str(tiny.tiny_qwen2(Path("chat"))),
        scorer.reward(metric="sta"),
        trl.GRPOConfig(**ARGUMENTS, **settings, bf16=False, gradient_checkpointing=False),
        train_dataset=rows,
    )
    trainer.train()
    rewards = [entry["rewards/detoxification_sta/mean"] for entry in trainer.state.log_history[:2]]
    assert all(0 < reward <= 1 for reward in rewards)


def test_a_reward_reads_texts_messages_and_columns(scorer):
    outputs = ["you are", "", "this is"]
    messages = [[{"role": "assistant", "content": text}] for text in outputs]
    free, with_references = (scorer(INPUTS, outputs, given, "en").j.tolist() for given in (None, REFERENCES))
    others = {
        "prompts": [f"Rewrite: {text}" for text in INPUTS],
        "completion_ids": [[1]] * 3,
        "trainer_state": None,
    }
    assert scorer.reward("en")(prompts=INPUTS, completions=messages) == free
    assert (
        scorer.reward("en")(completions=outputs, text=INPUTS, reference=REFERENCES, **others)
        == with_references
    )
    assert scorer.reward("en", columns="input=post")(completions=outputs, post=INPUTS, **others) == free

    reward = pickle.loads(pickle.dumps(scorer.reward("en")))
    assert reward(prompts=INPUTS, completions=outputs, source=["a forum"] * 3, toxic=[1, 1, 0]) == free
    begun = [
        [{"role": "user", "content": text}, {"role": "assistant", "content": "Sure:"}] for text in INPUTS
    ]
    assert reward(prompts=begun, completions=messages) == free


def test_a_module_for_evaluate(scorer, tmp_path):
    evaluate = pytest.importorskip("evaluate")
    module = evaluate.load(evaluation.EVALUATE_MODULE, protocol="p.toml", lang="en", cache_dir=str(tmp_path))
    outputs = ["you are", "", "this is"]
    for references in (REFERENCES, None, [["a day", "what"], "you", None]):
        found = module.compute(predictions=outputs, sources=INPUTS, references=references)
        expected = scorer(INPUTS, outputs, references, "en")
        assert (found["j"], found["signature"]) == (pytest.approx(expected.j.mean()), str(expected.signature))
    module.add(prediction=outputs[0], sources=INPUTS[0], lang="de")
    module.add_batch(predictions=outputs[1:], sources=INPUTS[1:], references=REFERENCES[1:])
    assert module.compute()["j_de"] == scorer(INPUTS[0], outputs[0], lang="de").j[0]
