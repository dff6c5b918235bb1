import json
from pathlib import Path

import numpy as np
import pytest

from evaluation.metrics import Measures
from systems.consensus import risk
from toolkit import Row, load_system, read_table
from toolkit.splits import load_split


class Overlap:
    """Metrics that need no model: a text is neutral without "fool", and similar by shared words."""

    def __init__(self):
        self.measured = 0

    def neutrality(self, rows):
        return np.array([0.1 if "fool" in row.text else 0.9 for row in rows])

    def cosines(self, pairs):
        return np.array(
            [len(set(a.split()) & set(b.split())) / len(set(f"{a} {b}".split())) for a, b in pairs]
        )

    def measure(self, triples):
        self.measured += len(triples)
        sta = self.neutrality([Row(t.output, t.lang) for t in triples])
        return Measures(
            sta, self.cosines([(t.output, t.reference) for t in triples]), np.ones(len(triples)), []
        )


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
    assert metrics.measured == 24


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
    assert len(system.weights.languages) == 9 and max(system.weights.of("en")) == 1
    for split, seen in (("train", 9), ("holdout", 0)):
        assert sum(system.has_seen(load_split(split).rows)) == seen
