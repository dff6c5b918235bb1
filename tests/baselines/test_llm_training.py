import json
from pathlib import Path

import pytest

from baselines.llm.system import example
from tests.tiny import tiny_gemma, tiny_qwen2
from toolkit import Runtime, load_system
from toolkit.generation.chat import ChatFormat
from toolkit.models.loading import load_tokenizer


@pytest.mark.parametrize("build", [tiny_qwen2, tiny_gemma])
def test_only_the_last_answer_and_its_end_are_learnt(build, tmp_path):
    tokenizer = load_tokenizer(build(tmp_path / "model"), Runtime())
    turns = [("user", "one"), ("assistant", "two"), ("user", "three")]
    question = [{"role": role, "content": text} for role, text in turns]
    made = example(ChatFormat(tokenizer, "model"), question, "four")
    learnt = [token for token in made["labels"] if token != -100]
    assert len(made["labels"]) == len(made["input_ids"])
    assert tokenizer.decode(learnt, skip_special_tokens=True).strip() == "four"
    assert any(tokenizer.added_tokens_decoder.get(token) for token in learnt)


def test_a_run_uses_the_adapter_and_says_what_it_saw(toolkit, toy_mirror, tmp_path):
    settings = [
        f"model={tiny_qwen2(tmp_path / 'model')}",
        "examples=fixed",
        "shots=1",
        "hints=false",
        "max_pairs=6",
    ]
    options = ["--recipe", "small", *(part for setting in settings for part in ("--set", setting))]
    toolkit("train", "baselines/llm", *options)
    options += ["--split", "train", "--lang", "en", "--set", "decoding.max_new_tokens=1"]
    toolkit("run", "llm", *options, "--out", "tuned")
    toolkit("run", "llm", *options, "--limit", 1, "--set", "use_trained=false", "--out", "plain")
    tuned, plain = (json.loads(Path(name, "manifest.json").read_text()) for name in ("tuned", "plain"))
    assert "cache:trained/llm/small/chat" in tuned["models"].keys() - plain["models"].keys()
    assert sum(stop - start for start, stop in tuned["seen_rows"]) == 6
    assert load_system("llm", "small").prompting.examples == "fixed"


def test_an_endpoint_cannot_be_trained(toolkit):
    assert "endpoint" in toolkit("train", "llm", "--recipe", "openai", fails=True).stderr
