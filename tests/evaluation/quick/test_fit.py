from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

from evaluation.quick import calibration, evidence, fit, training
from evaluation.quick.calibration import fit_fluency
from evaluation.quick.classifier import Classifier, neutrality
from evaluation.quick.evidence import DELETE, DUPLICATE, Figures, sta
from evaluation.quick.features import hash_lexicon
from evaluation.quick.fluency import Fluency, estimate
from toolkit.sources.splits import load_split
from toolkit.task.languages import LANGUAGES, PARALLEL
from toolkit.task.rows import Pair, Row, normalise


def test_training_finds_the_word_that_differs():
    frames = [f"{who} {verb} the" for who in ("we", "they", "you") for verb in ("saw", "lost", "took")]
    pairs = [Pair(f"{frame} blorg", f"{frame} box", "de") for frame in frames]
    model = training.train(training.from_pairs(pairs, 5), hash_lexicon(["unused"], "de"))
    toxic, neutral = model.logits([Row("she took the blorgs", "de"), Row("she took the box", "de")])
    assert toxic > 0 > neutral


def test_fluency_fit_recovers_a_linear_law():
    random = np.random.default_rng(0)
    law = [0.2, 0.7, -0.1, -0.2]
    means = {(str(run), lang): np.r_[1, random.random(3)] for run in range(5) for lang in LANGUAGES}
    published = {key: Figures(0, 0, found @ law, 0) for key, found in means.items()}
    assert fit_fluency(means, published).coefficients["tt"] == pytest.approx(law, abs=1e-3)


def test_no_protected_text_is_learned_from(mirror, shared):
    holdout = load_split("holdout")
    protected = [row.text for row in holdout.rows + load_split("test").rows] + holdout.outputs
    learned = [
        each.text for each in training.public_examples() + evidence.read_russian(shared, "train").texts.rows
    ]
    assert not set(map(normalise, protected)) & set(map(normalise, learned))


def test_the_command_rebuilds_usable_weights(mirror, shared, tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "public_examples", list)
    monkeypatch.setattr(fit, "FOLDS", 2)
    monkeypatch.setattr(training, "STEPS", 5)
    monkeypatch.setattr(calibration, "least_squares", partial(calibration.least_squares, max_nfev=2))
    result = CliRunner().invoke(fit.main, ["--evidence", shared, "--out", tmp_path], catch_exceptions=False)
    assert result.exit_code == 0
    logits = Classifier.read(tmp_path / "classifier.npz").logits([Row("fuck", "en"), Row("fine", "en")])
    assert logits[0] > logits[1]
    assert Fluency.read(tmp_path / "fluency.json") == Fluency.read(fit.WEIGHTS / "fluency.json")


def test_missing_evidence_is_named(tmp_path):
    result = CliRunner().invoke(fit.main, ["--evidence", tmp_path, "--out", tmp_path])
    assert result.exit_code == 1
    assert "2025_codalab_runs.tsv" in result.output


def test_shipped_weights_stay_near_the_official_figures_on_holdout(mirror, shared):
    published, texts = evidence.read_published(shared), evidence.deleted("holdout")
    p_input, p_deleted, p_reference = neutrality(texts.sides()).reshape(3, -1)
    for run, p in ((DUPLICATE, p_input), (DELETE, p_deleted)):
        scores = sta(p_input, p, p_reference)
        errors = [scores[texts.langs() == lang].mean() - published[run, lang].sta for lang in PARALLEL]
        assert np.abs(errors).mean() < 0.04
    judged = evidence.read_russian(shared, "holdout")
    assert estimate(*judged.texts, *judged.cosines).mean() == pytest.approx(judged.fl.mean(), abs=0.02)
