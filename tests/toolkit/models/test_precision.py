"""int8 and bf16, the code that only a GPU runs, and the benchmark for one."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from click.testing import CliRunner

from benchmarks import gpu
from benchmarks.random_models import RandomModels
from evaluation.xcomet import XComet
from tests import devices, tiny
from toolkit import Runtime, ToolkitError
from toolkit.generation import next_tokens
from toolkit.generation.backbone import Backbone
from toolkit.generation.rewriter import Rewriter
from toolkit.generation.settings import Decoding
from toolkit.models import packed
from toolkit.models.encoders import Embedder, ToxicityClassifier
from toolkit.models.int8 import quantise
from toolkit.runtime import X86

on_x86 = pytest.mark.skipif(platform.machine() not in X86, reason="int8 needs an x86 CPU")
SEARCHES = [
    Decoding(max_new_tokens=6),
    Decoding(
        max_new_tokens=6, beams=4, groups=2, diversity_penalty=1, repetition_penalty=1.2, no_repeat_ngram=2
    ),
    Decoding(max_new_tokens=6, samples=3, top_k=5, top_p=0.9),
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    built = RandomModels(tmp_path_factory.mktemp("random") / "tiny", real_size=False)
    built.build(torch.device("cpu"))
    config = hf.DistilBertConfig(
        vocab_size=1024, dim=32, hidden_dim=64, n_layers=2, n_heads=4, initializer_range=0.15
    )
    hf.DistilBertForSequenceClassification(config).save_pretrained(built.folder / "gate")
    return built


def scorer(kind, models, runtime, monkeypatch):
    """A model, and a function from texts to its values."""
    folder = models.folder
    if kind == "xcomet":
        model = XComet(str(folder / "xcomet"), str(folder / "encoder"), runtime)
        return model, lambda texts: np.array(
            [found.passes for found in model.judge([(t, t[5:], t) for t in texts])]
        )
    if kind in ("sta", "gate"):
        model = ToxicityClassifier(folder / kind, runtime, folder / "labse" if kind == "gate" else None)
        return model, model.neutrality
    monkeypatch.setattr("toolkit.models.encoders._is_like_labse", lambda _: kind == "labse")
    model = Embedder(folder / "labse", runtime)
    return model, model.embed


@on_x86
@pytest.mark.parametrize("kind", ["sta", "gate", "labse", "other embedder", "xcomet"])
def test_int8_is_close_to_fp32_and_ignores_the_batch(models, monkeypatch, kind):
    texts = models.texts(24, seed=0)
    exact = scorer(kind, models, Runtime("cpu"), monkeypatch)[1](texts)
    score = scorer(kind, models, Runtime("cpu", "int8"), monkeypatch)[1]
    together = score(texts)
    assert 1e-5 < abs(together - exact).mean() < 0.02
    np.testing.assert_allclose(np.concatenate([score([text]) for text in texts]), together, atol=1e-6, rtol=0)


@on_x86
def test_int8_copes_with_outlier_channels():
    generator = torch.Generator().manual_seed(0)
    layer, rows = torch.nn.Linear(256, 64), torch.randn(400, 256, generator=generator)
    layer.weight.data.normal_(generator=generator)
    rows[:, 7] = 300 + 40 * rows[:, 7]
    layer.weight.data[:, 7] /= 40
    with torch.inference_mode():
        exact = layer(rows[200:])
        quantise(layer, lambda _: layer(rows[:200]))
        assert 0 < (layer(rows[200:]) - exact).std() < 0.03 * exact.std(0).mean()
        assert layer(torch.full((1, 256), torch.nan)).isnan().all()


@on_x86
def test_int8_does_not_saturate_without_vnni():
    """One channel in each block mixes into the largest integers everywhere."""
    script = """
import torch
from toolkit.models.int8 import Int8Linear
torch.set_grad_enabled(False)
layer, rows = torch.nn.Linear(128, 16), torch.zeros(8, 128)
layer.weight.zero_()[:, ::64] = rows[:, ::64] = 1
torch.testing.assert_close(Int8Linear(layer, torch.zeros(128), torch.ones(128))(rows), layer(rows), atol=0.01, rtol=0)
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, check=True
    )


@on_x86
def test_int8_generates_with_adapters_and_says_so(toolkit, models, tmp_path):
    base, texts = models.folder / "tatoxa" / "base", models.texts(8, seed=0)
    adapters = {"strong": tiny.tiny_lora(base, tmp_path / "lora")}
    exact, rounded = (Rewriter(base, Runtime("cpu", precision), adapters) for precision in ("fp32", "int8"))
    states = torch.randn(4, 32, generator=torch.Generator().manual_seed(0))
    assert not torch.equal(*(one.backbone.model.lm_head(states) for one in (exact, rounded)))
    for adapter in (None, "strong"):
        expected, found = (one.rewrite(texts, Decoding(), adapter=adapter) for one in (exact, rounded))
        assert sum(a[0][:4] == b[0][:4] for a, b in zip(expected, found, strict=True)) >= 6

    options = ("--split", "sample", "--lang", "en", "--limit", 1, "--device", "cpu", "--out", "result")
    toolkit("run", "mt0", "--set", f"model={base}", "--precision", "int8", *options)
    assert json.loads(Path("result/manifest.json").read_bytes())["precision"] == "int8"


@pytest.mark.parametrize(
    ("machine", "cuda", "cause"), [("arm64", False, "x86"), ("x86_64", True, "--device cpu")]
)
def test_int8_is_refused_where_it_cannot_run(monkeypatch, machine, cuda, cause):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    with pytest.raises(ToolkitError, match=cause):
        _ = Runtime("auto", "int8").torch_device


@pytest.mark.parametrize("kind", ["sta", "gate", "other embedder", "xcomet"])
def test_bf16_does_not_round_the_scores_themselves(models, monkeypatch, kind):
    texts = models.texts(24, seed=0)
    exact, found = (scorer(kind, models, Runtime("cpu", p), monkeypatch)[1](texts) for p in ("fp32", "bf16"))
    assert 0 < abs(found - exact).mean() < 0.02
    if kind == "other embedder":
        np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, atol=1e-6)
    else:
        assert len(np.unique(found, axis=0)) == len(texts)
        assert not np.array_equal(found, torch.tensor(found).bfloat16().double())


def test_any_embedder_halves_its_batch(models, monkeypatch):
    model, embed = scorer("other embedder", models, Runtime("cpu"), monkeypatch)
    texts = models.texts(8, seed=0)
    expected = embed(texts)

    def cramp(_, inputs):
        if len(inputs[0]) > 2:
            raise torch.OutOfMemoryError

    next(
        m for m in model.sentence_transformer.modules() if type(m) is torch.nn.Embedding
    ).register_forward_pre_hook(cramp)
    np.testing.assert_allclose(embed(texts), expected, atol=1e-6)


@pytest.mark.parametrize(("kind", "waits"), [("sta", 1), ("labse", 1), ("xcomet", 2)])
def test_scoring_waits_for_a_device_only_after_its_last_batch(models, monkeypatch, kind, waits):
    runtime, texts = Runtime("cpu"), models.texts(6, seed=0)
    model, score = scorer(kind, models, runtime, monkeypatch)
    expected = score(texts)
    runtime.torch_device = devices.DEVICE
    devices.move(model.network if kind == "xcomet" else model.model)
    if kind == "labse":
        model.dense = list(map(devices.OnDevice, model.dense))
    monkeypatch.setattr(packed, "token_budget", lambda _: 100 if kind == "xcomet" else 20)
    with devices.Simulation() as simulation:
        if kind == "xcomet":
            model.network.project_positions()
            simulation.waits.clear()
        np.testing.assert_allclose(score(texts), expected, atol=1e-5)
    assert len(simulation.waits) == waits


@pytest.mark.parametrize(("name", "waits"), [("mt5", 1), ("nllb", 3), ("qwen2", 2)])
def test_the_waits_of_a_decoding_step(tmp_path, monkeypatch, name, waits):
    """transformers' forward pass adds waits of its own, before its first layer, as it builds its masks."""
    auto = hf.AutoModelForCausalLM if name == "qwen2" else hf.AutoModelForSeq2SeqLM
    backbone = Backbone(auto, getattr(tiny, f"tiny_{name}")(tmp_path / name), Runtime("cpu"), {})
    inputs = backbone.tokenizer(["you are an idiot", "это ты", "no no no"])["input_ids"]
    expected = [backbone.generate(inputs, decoding) for decoding in SEARCHES]
    devices.move(backbone.model)
    steps, fetch = [], next_tokens._fetch
    monkeypatch.setattr(next_tokens, "_fetch", lambda found: steps.append(1) or fetch(found))
    with devices.Simulation() as simulation:
        assert [backbone.generate(inputs, decoding) for decoding in SEARCHES] == expected
    encodings = len(SEARCHES) * (name != "mt5")
    assert len(steps) <= len(simulation.waits) <= waits * len(steps) + encodings


@pytest.mark.parametrize(("free", "tokens"), [(78, 32768), (2, 8192)])
def test_a_batch_shrinks_with_the_memory_that_a_gpu_has_free(monkeypatch, free, tokens):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free * 2**30, 80 * 2**30))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 2**30)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 2**30)
    assert packed.token_budget(torch.device("cuda")) == tokens


def test_the_gpu_benchmark_runs_on_the_cpu(models):
    arguments = [str(models.folder.parent), "--device", "cpu", "--tiny"]
    result = CliRunner().invoke(gpu.main, arguments, catch_exceptions=False)
    assert result.exit_code == 0 and "8 of 8 outputs are the same" in result.stdout
    assert all(f"{job}, fp32: 6 rows" in result.stdout for job in gpu.ROWS)
    assert "unchanged" not in result.stderr, "the random generator should end its texts"
