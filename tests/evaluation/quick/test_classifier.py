import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.quick import classifier
from evaluation.quick.classifier import Classifier, neutrality, pool
from evaluation.quick.features import WEIGHTS, featurise, hash_lexicon
from toolkit.base.errors import ToolkitError
from toolkit.base.files import ROOT
from toolkit.sources.splits import load_split
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import Row

rows = st.builds(Row, st.text(st.characters()), st.sampled_from(LANGUAGES))


@given(st.lists(rows, max_size=12))
def test_any_text_gets_a_probability_whatever_its_batch(batch):
    together = neutrality(batch)
    assert together.tolist() == [neutrality([row])[0] for row in batch]
    assert ((together >= 0) & (together <= 1)).all()


def test_chunks_and_order_change_no_bit(monkeypatch):
    sample = load_split("sample").rows
    whole = neutrality(sample)
    monkeypatch.setattr(classifier, "_CHUNK", 3)
    assert neutrality(sample[::-1]).tolist() == whole[::-1].tolist()


def test_white_space_ties_and_punctuation_does_not():
    texts = ["you are an idiot", " you  are\nan\u00a0idiot\t", "You are an idiot."]
    plain, spaced, punctuated = neutrality([Row(text, "en") for text in texts])
    assert plain == spaced
    assert 0 < abs(plain - punctuated) < 1e-3


@pytest.mark.parametrize("lang", LANGUAGES)
def test_rewrites_of_the_sample_are_more_neutral(lang):
    sample = load_split("sample")
    pairs = [(row, Row(text, lang)) for row, text in zip(sample.rows, sample.outputs, strict=True)]
    gains = [np.diff(neutrality(pair))[0] for pair in pairs if pair[0].lang == lang]
    assert np.mean(gains) > 0.1


def test_padding_does_not_hide_an_insult():
    padding = " We walked to the station and took the early train home." * 3
    assert neutrality([Row("You are a fucking idiot." + padding, "en")])[0] < 0.1


@pytest.mark.parametrize("text", ["ha" * 50_000, "fuck " * 20_000, "蠢" * 20_000, ""], ids=len)
def test_extreme_texts_do_not_overflow(text):
    with np.errstate(over="raise", invalid="raise"):
        assert 0 <= neutrality([Row(text, "en")])[0] <= 1


def test_lexicon_matches_whole_words_and_unspaced_terms_of_one_language():
    lexicon = np.sort(hash_lexicon(["Ass", "笨蛋", "गधा"], "en"))

    def listed(text, lang="en"):
        return featurise([text], lang, lexicon).listed.any()

    assert all(map(listed, ["an ASS!", "你这个笨蛋啊", "वह गधा है"]))
    assert not any(map(listed, ["class assets", "笨重的蛋", "गध"]))
    assert not listed("ass", "de")


def test_pool_gives_its_own_derivative():
    scores, lengths = np.random.default_rng(0).normal(size=6), np.array([1, 2, 3])
    pooled, slopes = pool(scores, lengths)
    moved = [(pool(scores + step, lengths)[0] - pooled).sum() / 1e-6 for step in np.eye(6) * 1e-6]
    assert slopes == pytest.approx(moved, abs=1e-5)


def test_a_variant_is_read_as_its_language_and_others_get_the_mean_calibration():
    assert neutrality([Row("what a moron", "en-GB")]) == neutrality([Row("what a moron", "en")])
    insult, greeting = neutrality([Row("seu idiota de merda", "pt"), Row("bom dia a todos", "pt")])
    assert insult < 0.5 < greeting


def test_unknown_language_is_refused():
    with pytest.raises(ToolkitError, match="Unknown language 'xx'"):
        neutrality([Row("text", "xx")])


def test_weights_of_another_format_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", format=99)
    with pytest.raises(ToolkitError, match="format 1"):
        Classifier.read(tmp_path / "other.npz")


def test_weights_are_small_and_hold_only_numbers():
    assert sum(file.stat().st_size for file in WEIGHTS.iterdir()) < 5_000_000
    assert all(array.dtype.kind in "iuf" for array in Classifier.read(WEIGHTS / "classifier.npz"))


def test_a_fresh_process_agrees_without_heavy_imports():
    code = (
        "import sys, evaluation.quick.fluency, evaluation.quick.classifier as c;"
        "print(c.neutrality([c.Row('what an idiot', 'en')])[0]);"
        "assert not {'torch', 'sklearn', 'scipy', 'datasets'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)
    assert float(printed) == neutrality([Row("what an idiot", "en")])[0]
