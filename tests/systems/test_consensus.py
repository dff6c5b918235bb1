import json
from pathlib import Path

import numpy as np
import pytest

from evaluation import Scorer
from evaluation.protocols import Protocol
from systems.consensus import probe, risk
from systems.consensus.cuts import loose_ends
from toolkit import Row, load_system, read_table
from toolkit.sources.splits import load_split


class Overlap:
    """Metrics that need no model: a text is neutral without "fool", and similar by shared words."""

    def __init__(self, known=(), rules=2025, fluency="any"):
        self.measured, self.known = 0, dict(known)
        models = {"sta": {"kind": "any"}, "sim": {"kind": "any"}, "fl": {"kind": fluency}}
        self.metrics = dict.fromkeys(models, self)
        self.protocol = Protocol(
            name="overlap", description="", rules=rules, metrics=models, factors=list(models)
        )

    def neutrality(self, rows):
        return np.array([self.known.get(row.text, 0.1 if "fool" in row.text else 0.9) for row in rows])

    def cosines(self, pairs):
        return np.array(
            [len(set(a.split()) & set(b.split())) / len(set(f"{a} {b}".split())) for a, b in pairs]
        )

    def measure(self, triples, columns):
        self.measured += len(triples)
        return {"sim": self.cosines([(t.output, t.reference) for t in triples]), "fl": np.ones(len(triples))}


ROW = Row("go home now you fool", "en")


def test_the_neutral_rewrite_that_others_agree_with_wins():
    proposals = [[ROW.text], ["go away"], ["go home now"], ["go home now please"], ["just go home now"]]
    assert risk.choose([ROW], [risk.pool(proposals, [1] * 5)], Overlap(), 6, 4) == ["go home now"]


@pytest.mark.parametrize(("weights", "winner"), [([1, 0.1], "go home"), ([0.1, 1], "now you")])
def test_weights_decide_between_members(weights, winner):
    assert risk.choose([ROW], [risk.pool([["go home"], ["now you"]], weights)], Overlap(), 6, 4) == [winner]


def test_full_comparisons_do_not_grow_with_the_pool():
    metrics, many = Overlap(), risk.pool([[f"go home {n}" for n in range(200)]], [1])
    rows = [ROW, Row("b", "en"), Row("c", "en")]
    assert risk.choose(rows, [many, {"only": 1}, {}], metrics, 6, 4)[1:] == ["only", ""]
    assert metrics.measured == 6 * (4 + 1)


@pytest.mark.parametrize(("neutrality", "winner"), [(0.61, "go home now you"), (0.99, "go home now")])
def test_only_a_clear_lead_in_neutrality_pays_for_lost_words(neutrality, winner):
    metrics = Overlap({"go home now you": 0.6, "go home now": neutrality})
    assert risk.choose([ROW], [{"go home now": 1, "go home now you": 1}], metrics, 6, 4) == [winner]


@pytest.mark.parametrize(("rules", "winner"), [(2025, ROW.text), (2024, "go home now you fool !")])
def test_an_edit_that_barely_moves_the_classifier_risks_the_2025_step(rules, winner):
    metrics = Overlap({"go home now you fool !": 0.14}, rules)
    metrics.known[ROW.text] = 0.12
    assert risk.choose([ROW], [{ROW.text: 1, "go home now you fool !": 1}], metrics, 6, 4) == [winner]


@pytest.mark.parametrize(("fluency", "winner"), [("xcomet", "go now"), ("quick-fluency", "go there now")])
def test_a_cut_is_charged_where_fluency_is_only_estimated(fluency, winner):
    metrics = Overlap(fluency=fluency)
    metrics.cosines = lambda pairs: np.ones(len(pairs))
    assert risk.choose([Row("go fool now", "en")], [{"go now": 1, "go there now": 1}], metrics, 6, 4) == [
        winner
    ]


@pytest.mark.parametrize(
    ("text", "output", "ends"),
    [
        ("go fool now", "Go now", 2),
        ("go now fool", "go now.", 1),
        ("go now, fool", "go now", 0),
        ("go fool now", "go there now", 0),
        ("go fool now , please", "go now, thanks", 2),
        ("他是傻瓜吗", "他是吗", 2),
        ("", "go", 0),
    ],
)
def test_loose_ends(text, output, ends):
    assert loose_ends(text, output) == ends


def test_the_probe_tells_an_insult_from_its_rewrite():
    pairs = [
        ("read the manual, you stupid idiot", "please read the manual"),
        ("halt die Fresse, du Arschloch", "sei bitte leise"),
        ("какой дебил это придумал", "кто это придумал"),
    ]
    embeddings = Scorer("quick").metrics["sim"].embeddings([text for pair in pairs for text in pair])
    rude, polite = probe.log_odds(embeddings).reshape(-1, 2).T
    assert (rude < 0).all() and (polite > rude + 1).all()


def write(name, *lines):
    Path(name).write_text(
        "toxic_sentence\tneutral_sentence\tlang\n" + "".join(f"{line}\ten\n" for line in lines)
    )
    return name


def test_combine_takes_the_better_rewrite_of_each_row(toolkit):
    first, second = "this fucking train is late again", "read the manual, you stupid idiot"
    one = write("one.tsv", f"{first}\tthis train is late again", f"{second}\t{second}", "oh shit\t")
    other = write("other.tsv", f"{second}\tread the manual", f"{first}\t{first}")
    toolkit("combine", one, other, "--protocol", "quick", "--out", "out")
    assert read_table("out/submission.tsv").outputs == [
        "this train is late again",
        "read the manual",
        "oh shit",
    ]
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert "builtin:ngrams" in manifest["provenance"]["ranked_by"]
    assert "sentence-transformers/LaBSE" in manifest["models"]


def test_combine_refuses_other_inputs(toolkit):
    result = toolkit("combine", write("a.tsv", "a\tx", "b\ty"), write("b.tsv", "c\tx"), fails=True)
    assert "b.tsv, row 2 is not in a.tsv" in result.stderr


def test_weights_are_fitted_on_train_alone(toolkit, mirror):
    members = 'members=[{system="delete"}, {system="duplicate"}, {system="tatoxa", if_trained=true}]'
    options = ("--recipe", "small", "--set", members)
    assert "Leaving out tatoxa" in toolkit("train", "consensus", *options, "--set", "fit_rows=1").stderr
    system = load_system("consensus", "small", {"members": [{"system": "delete"}, {"system": "duplicate"}]})
    fitted, _ = system.fitted
    assert len(fitted) == 9 and max(fitted["en"]) == 1
    for split, seen in (("train", 9), ("holdout", 0)):
        assert sum(system.has_seen(load_split(split).rows)) == seen
    assert load_system("consensus", "small", {"members": [{"system": "delete"}]}).fitted == ({}, [])
    reweighed = [{"system": "delete", "weight": 5}, {"system": "duplicate"}]
    assert load_system("consensus", "small", {"members": reweighed}).fitted == ({}, [])


def test_it_needs_the_models_of_the_members_that_serve_a_language():
    members = [
        {"system": "mt0", "settings": {"model": "me/any"}},
        {"system": "lg_classifier", "recipe": "small"},
    ]
    needs = load_system("consensus", None, {"members": members}).needs(["de"], False)
    names = {need.name for need in needs}
    assert {"me/any", "sentence-transformers/LaBSE"} <= names and "google/flan-t5-small" not in names
