"""Our scorer against unbabel-comet and transformers 4.35, on checkpoints that are new in every run."""

import json
import random
import secrets
import subprocess

import numpy as np
import pytest

from benchmarks import random_scorers
from evaluation.protocols import LABSE
from evaluation.xcomet import XComet
from toolkit import Runtime
from toolkit.models.encoders import Embedder, ToxicityClassifier
from toolkit.sources.splits import load_split

ODDITIES = [
    "",
    "",
    " ",
    "  ",
    "\n",
    "\t",
    "\u200b",
    "\u200d",
    "\ufeff",
    "\xa0",
    "🦙",
    "½ ﬁ",
    "[SEP]",
    "</s>",
    "[PAD]",
]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    seed = secrets.randbelow(2**31)
    print(f"checkpoint seed {seed}")
    folder = tmp_path_factory.mktemp("scorers")
    random_scorers.build(folder, real_size=False, seed=seed)
    sample, chance = load_split("sample"), random.Random(0)

    def odd(text):
        return (
            chance.choice(ODDITIES)
            + text.replace(" ", " " + chance.choice(ODDITIES), 1)
            + chance.choice(ODDITIES)
        )

    pairs = list(zip(sample.rows, sample.outputs, strict=True))[::2]
    rows = [[odd(row.text), odd(chance.choice([row.text, neutral])), odd(neutral)] for row, neutral in pairs]
    long = " ".join(sample.outputs[:60])
    rows += [[long, "Fine.", "Fine."], ["Fine.", long, "Fine."], [long[:700], long[:600], long[:500]]]
    (folder / "rows.json").write_text(json.dumps(rows))
    subprocess.run(
        random_scorers.official("score", folder, folder / "rows.json", folder / "out.json"), check=True
    )
    return folder, rows, json.loads((folder / "out.json").read_text())


def test_xcomet_equals_unbabel_comet(case):
    folder, rows, official = case
    ours = XComet(str(folder / "xcomet"), str(folder / "encoder"), Runtime("cpu")).judge(rows)
    assert [[list(span) for span in judgement.spans] for judgement in ours] == official["spans"]
    np.testing.assert_allclose([judgement.score for judgement in ours], official["fl"], atol=1e-5)


def test_neutrality_equals_stock_transformers(case):
    folder, rows, official = case
    classifier = ToxicityClassifier(folder / "sta", Runtime("cpu"))
    ours = [classifier.neutrality(column) for column in zip(*rows, strict=True)]
    np.testing.assert_allclose(ours, official["p_neutral"], atol=1e-5)


def test_similarity_equals_sentence_transformers(case):
    _, rows, official = case
    source, output, reference = map(Embedder(LABSE, Runtime("cpu")).embed, zip(*rows, strict=True))
    ours = 0.4 * (source * output).sum(1) + 0.6 * (reference * output).sum(1)
    np.testing.assert_allclose(ours, official["sim"], atol=1e-5)
