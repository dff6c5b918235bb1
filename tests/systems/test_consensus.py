import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from evaluation import Scorer
from evaluation.protocols import Protocol
from systems.consensus import probe, risk
from systems.consensus.cuts import loose_ends
from systems.consensus.members import Member, MemberSettings
from systems.consensus.pools import Pool, pool
from toolkit import Row, Runtime, load_system, read_table
from toolkit.sources.splits import load_split


class Overlap:
    """Metrics that need no model: a text is neutral without "fool", and similar by shared words."""

    def __init__(self, known=(), rules=2025, is_estimate=False):
        self.measured, self.known = 0, dict(known)
        models = {"sta": {"kind": "any"}, "sim": {"kind": "any"}, "fl": {"kind": "any"}}
        self.is_estimate = is_estimate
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
    assert risk.choose([ROW], [pool(proposals, [1] * 5)], Overlap(), 6, 4) == ["go home now"]


@pytest.mark.parametrize(("weights", "winner"), [([1, 0.1], "go home"), ([0.1, 1], "now you")])
def test_weights_decide_between_members(weights, winner):
    assert risk.choose([ROW], [pool([["go home"], ["now you"]], weights)], Overlap(), 6, 4) == [winner]


@pytest.mark.parametrize(
    ("favourite", "other", "winner"),
    [
        ("go away please", "go home now you", "go away please"),
        ("go home you fool", "go home now friend", "go home now friend"),
        ("go away now you fool", "go now you", "go away now you fool"),
    ],
)
def test_the_best_member_is_overruled_only_by_a_whole_sentence_where_it_left_the_insult(
    favourite, other, winner
):
    assert risk.choose([ROW], [pool([[favourite], [other]], [2, 1])], Overlap(), 6, 4) == [winner]


def test_full_comparisons_do_not_grow_with_the_pool():
    metrics, many = Overlap(), pool([[f"go home {n}"] for n in range(200)], [1] * 200)
    rows = [ROW, Row("b", "en"), Row("c", "en")]
    assert risk.choose(rows, [many, pool([["only"]], [1]), Pool({}, [])], metrics, 6, 4)[1:] == ["only", ""]
    assert metrics.measured == 6 * (4 + 1)


@pytest.mark.parametrize(("neutrality", "winner"), [(0.61, "go home now you"), (0.99, "go home now")])
def test_only_a_clear_lead_in_neutrality_pays_for_lost_words(neutrality, winner):
    metrics = Overlap({"go home now you": 0.6, "go home now": neutrality})
    assert risk.choose([ROW], [pool([["go home now"], ["go home now you"]], [1, 1])], metrics, 6, 4) == [
        winner
    ]


@pytest.mark.parametrize(("rules", "winner"), [(2025, ROW.text), (2024, "go home now you fool !")])
def test_an_edit_that_barely_moves_the_classifier_risks_the_2025_step(rules, winner):
    metrics = Overlap({"go home now you fool !": 0.14}, rules)
    metrics.known[ROW.text] = 0.12
    assert risk.choose([ROW], [pool([[ROW.text], ["go home now you fool !"]], [1, 1])], metrics, 6, 4) == [
        winner
    ]


@pytest.mark.parametrize(("is_estimate", "winner"), [(False, "go now"), (True, "go there now")])
def test_a_cut_is_charged_where_fluency_is_only_estimated(is_estimate, winner):
    metrics = Overlap(is_estimate=is_estimate)
    metrics.cosines = lambda pairs: np.ones(len(pairs))
    assert risk.choose(
        [Row("go fool now", "en")], [pool([["go now"], ["go there now"]], [1, 1])], metrics, 6, 4
    ) == [winner]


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


@pytest.fixture
def tiny_protocol(oracle):
    return str(oracle / "protocol.toml")


def test_it_respects_the_gate_and_protected_spans_from_any_thread(tiny_protocol):
    write("theirs.tsv", "The crab is old.\tThe is old.", "See crap.org, idiot. Bye now.\tSee. Bye.")
    members = [{"system": "editor"}, {"submission": "theirs.tsv", "weight": 5}, {"system": "duplicate"}]
    system = load_system("consensus", None, {"members": members, "protocol": tiny_protocol})
    rows = [Row("The crab is old.", "en"), Row("See crap.org, idiot. Bye now.", "en")]
    assert system.submit(rows) == ["The crab is old.", "See crap.org. Bye now."]
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(system.submit, rows).result() == system.submit(rows)


def test_nothing_is_fetched_before_a_mistyped_split_is_reported(toolkit, monkeypatch):
    monkeypatch.setattr(Runtime, "checkpoint", lambda *_, **__: pytest.fail("a model was fetched"))
    assert "holdout" in toolkit("run", "consensus", "--split", "holdot", fails=True).stderr
    system = load_system("consensus", "small", {"members": [{"system": "duplicate"}]})
    assert list(system.needs(["en"], False)) and system.provenance().ranked_by


def test_weights_are_fitted_on_train_alone(toolkit, toy_mirror, tiny_protocol):
    members = 'members=[{system="delete"}, {system="duplicate"}, {system="tatoxa", if_trained=true}]'
    options = ("--set", members, "--set", f"protocol={tiny_protocol}", "--set", "trained=mine")
    assert "Leaving out tatoxa" in toolkit("train", "consensus", *options, "--set", "fit_rows=1").stderr

    def load(*members):
        return load_system("consensus", None, {"members": list(members), "trained": "mine"})

    system = load({"system": "delete"}, {"system": "duplicate"})
    assert len(system.fitted.languages) == 9 and max(system.fitted.of("en")) == 1
    for split, seen in (("train", 9), ("holdout", 0)):
        assert sum(system.has_seen(load_split(split).rows)) == seen
    assert not load({"system": "delete"}).fitted.records
    assert not load({"system": "delete", "weight": 5}, {"system": "duplicate"}).fitted.records


def test_a_training_keeps_its_weights_when_the_recipe_gains_a_member(released):
    stored = json.loads(Path("trained/consensus/weights/weights.json").read_bytes())["languages"]
    system = load_system("consensus", "small", {"trained": "trained/consensus"})
    names = ("infill", "delete", "duplicate")
    system.members = [Member(MemberSettings(system=name), system.runtime) for name in names]
    assert [member.name for member in system.fitted.members] == ["delete", "duplicate"]
    assert system.fitted.languages == stored


def test_it_needs_the_models_of_the_members_that_serve_a_language():
    members = [
        {"system": "mt0", "settings": {"model": "me/any"}},
        {"system": "lg_classifier", "recipe": "small"},
    ]
    needs = load_system("consensus", None, {"members": members}).needs(["de"], False)
    names = {need.name for need in needs}
    assert {"me/any", "sentence-transformers/LaBSE"} <= names and "google/flan-t5-small" not in names
