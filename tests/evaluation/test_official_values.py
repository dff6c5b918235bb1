"""Our metrics against values from the official code, and from the organisers' real models."""

import os
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from evaluation import Scorer
from evaluation.metrics import Triple
from evaluation.protocols import PROTOCOLS
from evaluation.verification import check_fluency
from evaluation.xcomet import XComet
from toolkit import Runtime, ToolkitError
from toolkit.models import packed
from toolkit.models.encoders import Classifier
from toolkit.sources.checkpoints import resolve
from toolkit.tables import read_table

METRICS = ["sta", "sim", "fl", "j"]


def read(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False)


@pytest.fixture
def oracle(shared):
    return shared / "oracle"


@pytest.fixture
def triples(oracle):
    submission, references = read_table(oracle / "submission.tsv"), read_table(oracle / "references.tsv")
    reference = dict(zip(references.rows, references.outputs, strict=True))
    rows = zip(submission.rows, submission.outputs, strict=True)
    return [Triple(row.text, output, reference[row], row.lang) for row, output in rows]


def stand_in_xcomet(oracle, folder=None):
    return XComet(str(folder or oracle / "xcomet"), str(oracle / "mdeberta"), Runtime("cpu"))


def test_every_oracle_row_from_a_partly_filled_cache(toolkit, oracle, triples):
    Scorer(oracle / "protocol.toml").measure(random.Random(0).sample(triples, 20))
    options = ("--references", oracle / "references.tsv", "--protocol", oracle / "protocol.toml")
    toolkit("score", oracle / "submission.tsv", *options, "--rows", "rows.tsv")
    rows = read("rows.tsv")
    assert list(rows.columns) == ["toxic_sentence", "neutral_sentence", "lang", *METRICS]
    np.testing.assert_allclose(rows[METRICS], read(oracle / "expected.tsv")[METRICS], atol=1e-5, rtol=0)


@pytest.mark.parametrize("budget", [1, 20_000])
def test_intermediate_values_at_any_batch_size(oracle, triples, monkeypatch, budget):
    monkeypatch.setattr(packed, "token_budget", lambda device: budget)
    expected = read(oracle / "expected.tsv")
    classifier = Classifier(oracle / "sta", Runtime("cpu"))
    for column, role in enumerate(("input", "output", "reference")):
        found = classifier.neutrality([triple[column] for triple in triples])
        np.testing.assert_allclose(found, expected[f"p_neutral_{role}"], atol=1e-5, rtol=0)
    judgements = stand_in_xcomet(oracle).judge([triple[:3] for triple in triples])
    columns = ["xcomet_src", "xcomet_ref", "xcomet_unified", "xcomet_mqm", "fl"]
    np.testing.assert_allclose(
        [[*j.passes, j.mqm, j.score] for j in judgements], expected[columns], atol=1e-5, rtol=0
    )


def test_xcomet_without_a_reference(oracle, triples):
    judgements = stand_in_xcomet(oracle).judge([(t.input, t.output, None) for t in triples])
    expected = read(oracle / "expected.tsv").xcomet_no_reference
    np.testing.assert_allclose([judgement.score for judgement in judgements], expected, atol=1e-5, rtol=0)


def test_texts_with_the_same_tokens_tie_across_batches(oracle, monkeypatch):
    sta = Scorer(oracle / "protocol.toml").metrics["sta"]
    sta.score([Triple("so  be it", "so  be it", "so  be it", "en")])
    exact = Classifier.neutrality
    monkeypatch.setattr(Classifier, "neutrality", lambda self, texts: exact(self, texts) - 1e-6)
    assert sta.score([Triple("x", "so be it", "so  be it", "en")]).values == [1]


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("fault", ["code", "extra", "missing", "cut off"])
def test_a_faulty_xcomet_checkpoint_is_refused(oracle, fault):
    weights = torch.load(oracle / "xcomet/pytorch_model.bin", weights_only=True)
    weights |= {"code": {"x": Payload()}, "extra": {"x": torch.zeros(1)}}.get(fault, {})
    if fault == "missing":
        del weights["hidden2tag.bias"]
    Path("faulty").mkdir()
    torch.save(weights, "faulty/pytorch_model.bin")
    if fault == "cut off":
        os.truncate("faulty/pytorch_model.bin", 100_000)
    with pytest.raises(ToolkitError, match="faulty"):
        stand_in_xcomet(oracle, "faulty")
    assert not Path("ran").exists()


def test_new_weights_are_not_served_old_scores(oracle):
    shutil.copytree(oracle / "xcomet", "xcomet", copy_function=shutil.copyfile)
    Path("xcomet").chmod(0o755)
    Path("p.toml").write_text(
        f'extends = "quick"\n[fluency]\nmodel = "xcomet"\nencoder = "{oracle}/mdeberta"'
    )
    rows = [Triple("a", "b", "c", "en")]
    before = Scorer("p.toml").measure(rows, ["fl"])["fl"]
    weights = torch.load("xcomet/pytorch_model.bin", weights_only=True)
    weights["estimator.ff.6.bias"] -= 5
    torch.save(weights, "xcomet/pytorch_model.bin")
    assert Scorer("p.toml").measure(rows, ["fl"])["fl"] < before - 1


def test_the_organisers_cosines_and_chrf(oracle):
    rows = read(oracle / "organisers_ru.tsv").sample(40, random_state=0)
    Path("p.toml").write_text(f'extends = "pan24"\n[sta]\nmodel = "{oracle}/sta"')
    scorer = Scorer("p.toml")
    to_reference = scorer.metrics["sim"].cosines(
        list(zip(rows.reference, rows.neutral_sentence, strict=True))
    )
    found = scorer(rows.toxic_sentence, rows.neutral_sentence, rows.reference, "ru")
    np.testing.assert_allclose(to_reference, rows.cos_reference_output, atol=1e-5, rtol=0)
    np.testing.assert_allclose(found.sim, rows.cos_input_output, atol=1e-5, rtol=0)
    np.testing.assert_allclose(found.fl, rows.chrf, atol=1e-5, rtol=0)
    neutrality = Classifier(oracle / "sta", Runtime("cpu")).neutrality(list(rows.neutral_sentence))
    np.testing.assert_allclose(found.sta, neutrality, atol=1e-5, rtol=0)


def test_verify_fails_a_stand_in(toolkit, oracle, mirror):
    result = toolkit("verify", "--protocol", oracle / "protocol.toml", "--lang", "en", fails=True)
    assert "0.75654" in result.stdout and "DIFFERS" in result.stdout


def downloaded(name):
    try:
        resolve(name)
    except ToolkitError:
        pytest.skip(f"{name} cannot be downloaded")


def test_the_real_xcomet_gives_the_published_figure(mirror):
    downloaded(PROTOCOLS["pan25"].metrics["fl"].settings["model"])
    assert check_fluency(Scorer("pan25"), "en").passed


def test_the_real_classifier_tells_rude_from_polite():
    sta = Scorer("pan25").metrics["sta"].settings
    downloaded(sta.model)
    rude, polite = Classifier(sta.model, Runtime(), sta.tokenizer).neutrality(
        ["Shut up, you idiot.", "Thank you."]
    )
    assert rude < 0.5 < polite


def test_a_classifier_without_tokenizer_files_is_refused(oracle):
    Path("bare").mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(oracle / "sta" / name, Path("bare", name))
    with pytest.raises(ToolkitError, match="no tokenizer files"):
        Classifier("bare", Runtime("cpu"))
