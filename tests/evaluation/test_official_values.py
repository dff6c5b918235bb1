"""Our metrics against values from the official code, and from the organisers' real models."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from evaluation import Scorer
from evaluation.metrics import Triple
from evaluation.verification import check_fluency
from toolkit import Row, ToolkitError
from toolkit.models.encoders import ToxicityClassifier

METRICS = ["sta", "sim", "fl", "j"]


def read(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False)


def test_every_reference_row_from_a_partly_filled_cache(toolkit, shared):
    folder = shared / "oracle"
    Scorer(folder / "protocol.toml")(read(folder / "submission.tsv").sample(20, random_state=0))
    options = ("--references", folder / "references.tsv", "--protocol", folder / "protocol.toml")
    toolkit("score", folder / "submission.tsv", *options, "--rows", "rows.tsv")
    rows = read("rows.tsv")
    assert list(rows.columns) == ["toxic_sentence", "neutral_sentence", "lang", *METRICS]
    np.testing.assert_allclose(rows[METRICS], read(folder / "expected.tsv")[METRICS], atol=1e-5, rtol=0)


def test_scores_without_references_in_any_language(oracle):
    rows, expected = read(oracle / "submission.tsv"), read(oracle / "expected.tsv")
    found = Scorer(oracle / "protocol.toml")(rows.toxic_sentence, rows.neutral_sentence, lang="yo")
    beats_input = expected.p_neutral_output >= expected.p_neutral_input - 1e-7
    np.testing.assert_allclose(found.sta, (expected.p_neutral_output + beats_input) / 2, atol=1e-5, rtol=0)
    np.testing.assert_allclose(found.sim, expected.cos_input_output, atol=1e-5, rtol=0)
    np.testing.assert_allclose(found.fl, expected.xcomet_no_reference, atol=1e-5, rtol=0)
    assert found.marks == ["reference-free"]


def test_texts_with_the_same_tokens_tie_across_batches(oracle, monkeypatch):
    sta = Scorer(oracle / "protocol.toml").metrics["sta"]
    sta.score([Triple("so  be it", "so  be it", "so  be it", "en")])
    exact = ToxicityClassifier.neutrality
    monkeypatch.setattr(ToxicityClassifier, "neutrality", lambda self, texts: exact(self, texts) - 1e-6)
    assert sta.score([Triple("x", "so be it", "so  be it", "en")]).values == [1]


def test_new_weights_are_not_served_old_scores(oracle):
    shutil.copytree(oracle, "copy")
    rows = [Triple("a", "b", "c", "en")]
    before = Scorer("copy/protocol.toml").measure(rows, ["fl"])["fl"]
    weights = torch.load("copy/xcomet/pytorch_model.bin", weights_only=True)
    weights["estimator.ff.6.bias"] -= 5
    torch.save(weights, "copy/xcomet/pytorch_model.bin")
    assert Scorer("copy/protocol.toml").measure(rows, ["fl"])["fl"] < before - 1


def test_the_organisers_cosines_and_chrf(shared, oracle):
    rows = read(shared / "oracle/organisers_ru.tsv").sample(40, random_state=0)
    Path("p.toml").write_text(f"extends = 'pan24'\n[sta]\nmodel = '{oracle}/sta'")
    scorer = Scorer("p.toml")
    to_reference = scorer.metrics["sim"].cosines(
        list(zip(rows.reference, rows.neutral_sentence, strict=True))
    )
    found = scorer(rows.toxic_sentence, rows.neutral_sentence, rows.reference, "ru")
    np.testing.assert_allclose(to_reference, rows.cos_reference_output, atol=1e-5, rtol=0)
    np.testing.assert_allclose(found.sim, rows.cos_input_output, atol=1e-5, rtol=0)
    np.testing.assert_allclose(found.fl, rows.chrf, atol=1e-5, rtol=0)


def test_verify_fails_a_stand_in(toolkit, oracle, toy_mirror):
    result = toolkit("verify", "--protocol", oracle / "protocol.toml", "--lang", "en", fails=True)
    assert "0.75654" in result.stdout and "DIFFERS" in result.stdout


@pytest.fixture
def official():
    scorer = Scorer("pan25")
    try:
        assert scorer.revisions
    except ToolkitError:
        pytest.skip("the official models cannot be downloaded")
    return scorer


def test_the_real_xcomet_gives_the_published_figure(official, mirror):
    assert check_fluency(official, "en").passed


def test_the_real_classifier_tells_rude_from_polite(official):
    rude, polite = official.metrics["sta"].neutrality(
        [Row("Shut up, you idiot.", "en"), Row("Thank you.", "en")]
    )
    assert rude < 0.5 < polite
