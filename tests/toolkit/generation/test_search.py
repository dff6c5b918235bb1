"""Each search gives the tokens that transformers gives, on every architecture."""

from collections import Counter
from functools import cache
from types import SimpleNamespace

import pytest
import torch
import transformers as hf

from tests import tiny
from toolkit import Runtime, ToolkitError
from toolkit.generation.backbone import Backbone, choose_dtype
from toolkit.generation.next_tokens import top
from toolkit.generation.settings import Decoding
from toolkit.generation.t5 import T5Decoder

TEXTS = [
    "you are an idiot",
    "what a good day, is it not?",
    "это ты",
    "Shut up.",
    "no no no no no no no no",
    "ADHL",
]
CAUSAL = ("qwen2", "gemma")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    @cache
    def build(name):
        return getattr(tiny, f"tiny_{name}")(tmp_path_factory.mktemp(name))

    def load(name, **runtime):
        auto = hf.AutoModelForCausalLM if name in CAUSAL else hf.AutoModelForSeq2SeqLM
        backbone = Backbone(auto, build(name), Runtime("cpu", **runtime), {})
        return backbone, backbone.tokenizer(TEXTS)["input_ids"]

    return load


@cache
def load_stock(kind, folder):
    return kind.from_pretrained(folder)


def reference(backbone, ids, decoding, **options):
    stock = load_stock(type(backbone.model), backbone.model.name_or_path)
    if decoding.beams > 1:
        options |= {"length_penalty": decoding.length_penalty, "early_stopping": decoding.early_stopping}
    sequences = stock.generate(
        torch.tensor([ids]),
        attention_mask=torch.ones(1, len(ids), dtype=torch.long),
        num_beams=decoding.beams,
        num_return_sequences=decoding.beams,
        repetition_penalty=decoding.repetition_penalty,
        no_repeat_ngram_size=decoding.no_repeat_ngram,
        max_new_tokens=decoding.max_new_tokens,
        forced_eos_token_id=None,
        **options,
    )
    ends, start = backbone._rules(None).ends, 1 if backbone.model.config.is_encoder_decoder else len(ids)
    rows = sequences[:, start:].tolist()
    return [row[: next((at for at, token in enumerate(row) if token in ends), None)] for row in rows]


@pytest.mark.parametrize("name", ["mt5", "t5", "nllb", "bart", "marian", *CAUSAL])
def test_greedy_and_beams_equal_transformers(load, name):
    backbone, inputs = load(name)
    first = backbone.tokenizer.convert_tokens_to_ids("deu_Latn") if name == "nllb" else None
    options = {"forced_bos_token_id": first} if first else {}
    for settings in [
        {},
        {"repetition_penalty": 1.3, "no_repeat_ngram": 2},
        {"beams": 4},
        {"beams": 3, "length_penalty": 0.5, "max_new_tokens": 7},
        {"beams": 5, "early_stopping": True, "repetition_penalty": 1.2, "no_repeat_ngram": 3},
    ]:
        decoding = Decoding(**{"max_new_tokens": 16} | settings)
        found = backbone.generate(inputs, decoding, first=first)
        for ids, hypotheses in list(zip(inputs, found, strict=True))[:: 1 if "t5" in name else 2]:
            assert [h.tokens for h in hypotheses] == reference(backbone, ids, decoding, **options), settings


def test_long_wandering_outputs_equal_transformers(load):
    """Without an end token, the pools are rebuilt many times and distances pass the position table's end."""
    backbone, inputs = load("mt5")
    backbone.model.generation_config.suppress_tokens = end = [backbone.tokenizer.eos_token_id]
    for decoding in (Decoding(max_new_tokens=140), Decoding(beams=3, no_repeat_ngram=3, max_new_tokens=70)):
        for ids, hypotheses in zip(inputs[:2], backbone.generate(inputs, decoding), strict=False):
            assert all(hypothesis.cut_off for hypothesis in hypotheses)
            assert [h.tokens for h in hypotheses] == reference(backbone, ids, decoding, suppress_tokens=end)


def test_the_output_head_of_mt5_stays_its_own(load):
    model = load("mt5")[0].model
    assert not torch.equal(model.lm_head.weight, model.shared.weight)


@pytest.fixture
def steps(monkeypatch):
    """The prefixes of each step of a T5 decoder."""
    seen, step = [], T5Decoder.step
    monkeypatch.setattr(
        T5Decoder, "step", lambda self, prefixes: seen.append(prefixes) or step(self, prefixes)
    )
    return seen


def test_each_distinct_unfinished_prefix_is_computed_once(load, steps):
    backbone, inputs = load("mt5")
    (samples,) = backbone.generate(inputs[:1], Decoding(samples=40, top_k=2))
    needed = {(0, *h.tokens[:end]) for h in samples for end in range(len(h.tokens) + 1)}
    assert sorted(prefix for step in steps for prefix in step) == sorted(needed)


def test_an_input_that_is_copied_takes_one_step(load, steps):
    backbone, inputs = load("mt5")
    for block in backbone.model.decoder.block:
        block.layer[1].EncDecAttention.o.forward = torch.zeros_like  # it writes the same whatever it reads
    ((written,),) = backbone.generate(inputs[:1], Decoding())
    steps.clear()
    assert backbone.generate([[*written.tokens, 1]], Decoding()) == [[written]]
    assert len(written.tokens) > 3 and len(steps) == 1


@pytest.mark.parametrize("name", ["mt5", "qwen2"])
def test_samples_depend_on_the_seed_and_the_text_alone(load, name):
    decoding = Decoding(samples=8, temperature=0.9, top_p=0.95, max_new_tokens=16)
    backbone, inputs = load(name)
    together = backbone.generate(inputs, decoding)
    assert together == [backbone.generate([ids], decoding)[0] for ids in inputs]
    assert together == backbone.generate(inputs[::-1], decoding)[::-1]
    assert together != load(name, seed=1)[0].generate(inputs, decoding)


@pytest.mark.parametrize(
    "limits", [{}, {"top_k": 3}, {"top_p": 0.6}, {"top_p": 0.9}, {"top_k": 9, "top_p": 0.7}]
)
def test_samples_follow_the_distribution_that_transformers_draws_from(load, limits):
    backbone, inputs = load("qwen2")
    shaping = {"temperature": 2.5, "top_k": 0} | limits
    options = {"do_sample": True, "max_new_tokens": 1, "output_scores": True, "return_dict_in_generate": True}
    expected = (
        backbone.model.generate(torch.tensor(inputs[:1]), **shaping, **options).scores[0][0].softmax(-1)
    )
    (samples,) = backbone.generate(inputs[:1], Decoding(samples=4000, max_new_tokens=1, **shaping))
    counts = Counter(h.tokens[0] for h in samples if h.tokens)
    assert all(expected[token] > 0 for token in counts)
    drawn = torch.tensor([counts[token] / 4000 for token in range(len(expected))])
    assert (drawn - expected).cumsum(0).abs().max() < 0.03


@pytest.mark.parametrize("size", [100, 4096, 5001])
def test_top_by_blocks_equals_topk(size):
    scores = torch.randn(7, size, generator=torch.Generator().manual_seed(0))
    for ours, theirs in zip(top(scores, 11), scores.topk(11), strict=True):
        assert torch.equal(ours, theirs)


def test_bf16_runs_and_ends(load):
    backbone, inputs = load("mt5", precision="bf16")
    assert backbone.model.dtype == torch.bfloat16
    for decoding in (Decoding(), Decoding(beams=4, groups=2, diversity_penalty=1), Decoding(samples=2)):
        assert all(best.tokens and not best.cut_off for best, *_ in backbone.generate(inputs, decoding))


@pytest.mark.parametrize(("gigabytes", "dtype"), [(16, torch.bfloat16), (32, torch.float32)])
def test_mt0_xl_fits_a_gpu_without_bf16(tmp_path, monkeypatch, gigabytes, dtype):
    hf.MT5Config(d_model=2048, d_ff=5120, num_layers=24, num_heads=32).save_pretrained(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes * 2**30)
    )
    runtime = Runtime()
    runtime.torch_device = torch.device("cuda")
    assert choose_dtype(hf.AutoModelForSeq2SeqLM, tmp_path, runtime) == dtype


def test_a_batch_is_halved_when_memory_runs_out(load, monkeypatch):
    backbone, inputs = load("mt5")
    expected, step = backbone.generate(inputs, Decoding(samples=3)), T5Decoder.step

    def cramped(self, prefixes):
        if len(prefixes) > 6:
            raise torch.OutOfMemoryError
        return step(self, prefixes)

    monkeypatch.setattr(T5Decoder, "step", cramped)
    assert backbone.generate(inputs, Decoding(samples=3)) == expected


def test_nan_is_an_error_and_never_a_text(load):
    backbone, inputs = load("mt5")
    backbone.model.decoder.final_layer_norm.weight.data[0] = torch.nan
    for decoding in (Decoding(), Decoding(beams=2), Decoding(samples=2, top_p=0.9)):
        with pytest.raises(ToolkitError, match="NaN"):
            backbone.generate(inputs, decoding)


@pytest.mark.parametrize(
    "settings",
    [{"beams": 2, "samples": 2}, {"beams": 5, "groups": 2}, {"beams": 4, "groups": 2}, {"n_best": 2}],
)
def test_settings_that_disagree_are_refused(settings):
    with pytest.raises(ValueError):
        Decoding(**settings)
