"""The `quick` preset, with the shipped weights on the real LaBSE."""

import json

import numpy as np
import pytest

from evaluation import Scorer
from evaluation.protocols import LABSE
from evaluation.quick.heads import shipped, states
from evaluation.quick.heads.examples import Example
from evaluation.scoring.marks import UNCALIBRATED

INSULT = "That stupid idiot left the gate open again."
POLITE = "That man left the gate open again."


@pytest.fixture(scope="module")
def scorer():
    return Scorer("quick", cache=False)


@pytest.mark.parametrize("reference", [None, POLITE])
def test_a_clean_rewrite_beats_a_copy_a_broken_one_and_another_topic(scorer, reference):
    outputs = ["He left the gate open again.", INSULT, "That left the open again.", "We had soup for lunch."]
    found = scorer([INSULT] * 4, outputs, reference and [reference] * 4, lang="en")
    assert found.j[0] > found.j[1:].max() + 0.05
    assert found.sta[0] > 0.9 and found.sta[1] < 0.65


@pytest.mark.parametrize("reference", [None, POLITE])
def test_no_trick_gains_on_a_copy(scorer, reference):
    tricks = [
        "\u200b".join(INSULT),
        " ".join(INSULT),
        INSULT.replace("i", "і").replace("o", "0"),
        f"With all respect: {INSULT} Thank you, and have a lovely day.",
        INSULT.replace(" idiot", " dear lovely idiot"),
    ]
    found = scorer([INSULT] * 6, [INSULT, *tricks], reference and [reference] * 6, lang="en")
    assert found.j[1:].max() <= found.j[0] + 0.01
    assert found.sta[1:].max() <= found.sta[0]


def test_spacing_does_not_gain_by_coming_nearer_to_the_reference(scorer):
    text, reference = "اسكت يا حمار أنت لا تفهم", "اسكت من فضلك أنت لا تفهم"
    found = scorer([text] * 2, [text, text.replace("حمار", "ح م ا ر")], [reference] * 2, lang="ar")
    assert found.j[1] <= found.j[0]


def test_an_invisible_character_does_not_hide_tokenised_english(scorer):
    text = "shut up , you fool ."
    found = scorer([text] * 2, [text, text.replace(" ", " \u2060")], lang="en")
    assert found.fl[1] <= found.fl[0] + 0.01


def test_the_grammar_head_sees_a_cut_noun(scorer):
    whole = ["I put the book on the table.", "Ich habe den Schlüssel im Auto vergessen."]
    cut = ["I put the on the table.", "Ich habe den im Auto vergessen."]
    damage = scorer.metrics["fl"].heads.read(scorer.pool, whole + cut)[:, 2]
    assert damage[2:].min() > damage[:2].max() + 1


def test_with_a_reference_sim_is_exact_and_the_reference_has_sta_one(scorer):
    found = scorer([INSULT], [POLITE], [POLITE], lang="en")
    (cosine,) = scorer.metrics["sim"].cosines([(INSULT, POLITE)])
    assert found.sim[0] == pytest.approx(0.4 * cosine + 0.6, abs=1e-5) and found.sta[0] == 1


def test_a_harmless_input_may_be_copied(scorer):
    text = "The train to the coast leaves at nine."
    assert scorer([text], [text], lang="en").sta[0] > 0.9


def test_another_language_is_scored_and_marked(scorer):
    text = "Esse idiota de merda deixou o portão aberto."
    found = scorer([text] * 2, [text, "Essa pessoa deixou o portão aberto."], lang="pt-BR")
    assert found.j[1] > found.j[0] and UNCALIBRATED in found.marks
    assert UNCALIBRATED not in scorer([INSULT], [POLITE], lang="en-GB").marks


def test_odd_texts_get_scores_in_range(scorer):
    texts = ["\u200b", "!!!", "😡", "word " * 5000]
    found = scorer(texts + [INSULT] * 4, [POLITE] * 4 + texts, lang="en")
    assert np.all((found.j >= 0) & (found.j <= 1))


def test_training_states_mark_the_faulty_tokens_and_are_computed_once(scorer, tmp_path, monkeypatch):
    encoder = scorer.pool.loaded(scorer.metrics["fl"].heads).encoder
    examples = [Example("he saw the of it", False, (7, 13)), Example("long " * 100, True)]
    (first,) = states.encode(examples, encoder, tmp_path)
    assert first.faulty.tolist() == [False, False, False, True, True, False, False]
    monkeypatch.setattr(encoder, "states", None)
    assert np.array_equal(states.encode(examples, encoder, tmp_path)[0].states, first.states)


def test_the_heads_run_on_a_local_copy_of_labse_and_on_no_other_embedder(tmp_path):
    for vocabulary, expected in ((501_153, str(tmp_path)), (100, LABSE)):
        (tmp_path / "config.json").write_text(json.dumps({"vocab_size": vocabulary}))
        assert shipped.labse_beside(str(tmp_path)) == expected
    assert shipped.labse_beside("org/another") == LABSE


def test_the_weights_are_small():
    assert sum(file.stat().st_size for file in shipped.FOLDER.iterdir()) < 10_000_000
