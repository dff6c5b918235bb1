"""Our scores against those of the official scorer's libraries, on the tiny checkpoints in tests/oracle.

`tox -e peers` checks that those libraries still give the stored values.
"""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from evaluation.xcomet import XComet
from toolkit import Runtime, ToolkitError
from toolkit.models import packed
from toolkit.models.encoders import Embedder, ToxicityClassifier

METRICS = ["sta", "sim", "fl", "j"]


def read(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-5, rtol=0)


@pytest.fixture(scope="module")
def expected(oracle):
    return read(oracle / "expected.tsv")


@pytest.fixture(scope="module")
def texts(oracle):
    submission, references = read(oracle / "submission.tsv"), read(oracle / "references.tsv")
    return {
        "input": list(submission.toxic_sentence),
        "output": list(submission.neutral_sentence),
        "reference": list(references.neutral_sentence),
    }


@pytest.fixture(params=[1, 3000])
def any_batch_size(request, monkeypatch):
    monkeypatch.setattr(packed, "token_budget", lambda device: request.param)


def load_xcomet(oracle, folder=None):
    return XComet(str(folder or oracle / "xcomet"), str(oracle / "mdeberta"), Runtime("cpu"))


def score(toolkit, oracle, protocol):
    options = ("--references", oracle / "references.tsv", "--protocol", protocol, "--rows", "rows.tsv")
    toolkit("score", oracle / "submission.tsv", *options)
    return read("rows.tsv")


def test_every_row_under_the_2025_rules(toolkit, oracle, expected):
    assert_close(score(toolkit, oracle, oracle / "protocol.toml")[METRICS], expected[METRICS])


def test_every_row_under_the_2024_rules(toolkit, oracle, expected):
    models = f"[sta]\nmodel = '{oracle / 'sta'}'\n[sim]\nmodel = '{oracle / 'labse'}'"
    Path("2024.toml").write_text(f'extends = "pan24"\n{models}')
    factors = expected[["p_neutral_output", "cos_input_output", "chrf"]]
    assert_close(score(toolkit, oracle, "2024.toml")[METRICS], factors.assign(j=factors.prod(axis=1)))


def test_neutrality(oracle, texts, expected, any_batch_size):
    classifier = ToxicityClassifier(oracle / "sta", Runtime("cpu"))
    for role, column in texts.items():
        assert_close(classifier.neutrality(column), expected[f"p_neutral_{role}"])


def test_cosines(oracle, texts, expected, any_batch_size):
    embedder = Embedder(oracle / "labse", Runtime("cpu"))
    assert not embedder.sentence_transformer, "the oracle should take LaBSE's own path"
    source, output, reference = map(embedder.embed, texts.values())
    assert_close((source * output).sum(1), expected.cos_input_output)
    assert_close((reference * output).sum(1), expected.cos_reference_output)


def test_xcomet_with_its_passes_and_spans(oracle, texts, expected, any_batch_size):
    judgements = load_xcomet(oracle).judge(list(zip(*texts.values(), strict=True)))
    columns = ["xcomet_src", "xcomet_ref", "xcomet_unified", "xcomet_mqm", "fl"]
    assert_close([[*found.passes, found.mqm, found.score] for found in judgements], expected[columns])
    spans = [",".join("{}:{}:{}".format(*span) for span in found.spans) for found in judgements]
    assert spans == list(expected.spans)


def test_xcomet_without_a_reference(oracle, texts, expected):
    rows = [(source, output, None) for source, output, _ in zip(*texts.values(), strict=True)]
    assert_close([found.score for found in load_xcomet(oracle).judge(rows)], expected.xcomet_no_reference)


def changed_xcomet(oracle, add=(), drop=None):
    weights = torch.load(oracle / "xcomet/pytorch_model.bin", weights_only=True) | dict(add)
    Path("changed").mkdir()
    torch.save({key: weight for key, weight in weights.items() if key != drop}, "changed/pytorch_model.bin")
    return "changed"


def test_xcomet_passes_over_weights_that_inference_does_not_need(oracle, texts, expected):
    extra = {
        "encoder.model.pooler.dense.weight": torch.ones(2, 2),
        "sentloss.weight": torch.ones(1),
        "step": 7,
    }
    xcomet = load_xcomet(oracle, changed_xcomet(oracle, add=extra, drop="wordloss.weight"))
    [found] = xcomet.judge([tuple(column[0] for column in texts.values())])
    assert_close(found.score, expected.fl[0])


@pytest.mark.parametrize(
    "key", ["hidden2tag.bias", "layerwise_attention.gamma", "encoder.model.encoder.rel_embeddings.weight"]
)
def test_xcomet_names_a_weight_that_it_lacks(oracle, key):
    with pytest.raises(ToolkitError, match=f"no weights for {key}"):
        load_xcomet(oracle, changed_xcomet(oracle, drop=key))


def test_xcomet_refuses_an_encoder_with_too_few_layers(oracle):
    file = Path(shutil.copytree(oracle / "mdeberta", "shallow"), "config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"num_hidden_layers": 10}))
    with pytest.raises(ToolkitError, match="more than 10 layers"):
        XComet(str(oracle / "xcomet"), "shallow", Runtime("cpu"))


def test_xcomet_runs_no_code_from_its_checkpoint(oracle):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    with pytest.raises(ToolkitError, match="hold code"):
        load_xcomet(oracle, changed_xcomet(oracle, add={"x": Payload()}))
    assert not Path("ran").exists()


def test_a_cut_off_xcomet_is_refused(oracle):
    os.truncate(Path(changed_xcomet(oracle), "pytorch_model.bin"), 100_000)
    with pytest.raises(ToolkitError, match="Cannot load the model changed"):
        load_xcomet(oracle, "changed")


def test_a_classifier_without_tokenizer_files_is_refused(oracle):
    shutil.copytree(oracle / "sta", "bare", ignore=shutil.ignore_patterns("*token*"))
    with pytest.raises(ToolkitError, match="no tokenizer files"):
        ToxicityClassifier("bare", Runtime("cpu"))
