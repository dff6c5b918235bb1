import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import torch

import evaluation
from evaluation import Scorer
from tests.evaluation.scoring.conftest import report, write
from toolkit import ToolkitError, read_table
from toolkit.base.files import cache_dir

INPUTS = ["you fool", "shut up, idiot", "what a damn mess"]
OUTPUTS = ["you there", "be quiet", "what a mess"]
REFERENCES = ["my friend", ["hush", "be still"], "what a mess"]


@pytest.fixture
def scorer():
    return Scorer("light.toml")


def test_it_gives_the_commands_values_and_signature(scorer, score):
    found = scorer(INPUTS, OUTPUTS, REFERENCES, lang="en")
    assert not Path("submissions").exists()
    gold = write(
        "gold.tsv",
        "you fool\tmy friend",
        "shut up, idiot\thush",
        "shut up, idiot\tbe still",
        "what a damn mess\twhat a mess",
    )
    table = write("s.tsv", *map("\t".join, zip(INPUTS, OUTPUTS, strict=True)))
    for mine, option in ((found, []), (scorer(INPUTS, OUTPUTS, lang="en"), ["--reference-free"])):
        (command,) = report(score(table, "--references", gold, *option, "--json", "--rows", "rows.tsv"))
        assert (str(mine.signature), mine.marks) == (command["signature"], command["marks"])
        assert mine.languages["en"].model_dump() == command["languages"]["en"]
        for column, cells in read_table("rows.tsv").extras.items():
            assert getattr(mine, column).tolist() == list(map(float, cells))


def test_every_container_gives_the_same_scores(scorer):
    expected = scorer(INPUTS, OUTPUTS, REFERENCES, lang="en").j.tolist()
    lists = [[texts] if isinstance(texts, str) else texts for texts in REFERENCES]
    cells = {"source": INPUTS, "prediction": OUTPUTS, "references": lists, "lang": ["en"] * 3}
    frame, split = pd.DataFrame(cells, index=[7, 2, 5]), datasets.Dataset.from_dict(cells)
    pairs = datasets.Dataset.from_dict({"toxic_sentence": INPUTS, "neutral_sentence": lists})
    odd = split.to_pandas().set_axis(list("abcd"), axis=1)
    for found in (
        scorer(frame.source, frame.prediction, frame.references, frame.lang),
        scorer(*(split[name] for name in cells)),
        scorer(np.array(INPUTS), iter(OUTPUTS), tuple(REFERENCES), "English"),
        scorer(frame),
        scorer(split),
        scorer(pairs, OUTPUTS, lang="en"),
        scorer(odd, columns="input=a,output=b,reference=c,lang=d"),
        pickle.loads(pickle.dumps(scorer))(cells),
    ):
        assert found.j.tolist() == expected
    assert scorer(INPUTS[1], OUTPUTS[1], REFERENCES[1], "en").j.tolist() == expected[1:2]


def test_an_empty_output_scores_0(scorer):
    outputs = ["", " \n", None, float("nan"), pd.NA, "NA", "half \ud83d"]
    found = scorer(["you fool"] * 7, outputs, lang="en")
    assert all((found[column] > 0).tolist() == [False] * 5 + [True] * 2 for column in found.columns)
    assert scorer({"text": INPUTS, "prediction": [""] * 3}, lang="en").j.tolist() == [0] * 3
    assert scorer([], [], lang="en").j.shape == (0,)


def test_a_row_without_a_reference_is_scored_without(scorer):
    mixed = scorer(INPUTS[:2], OUTPUTS[:2], ["my friend", None], ["en", "de"])
    alone = scorer(INPUTS[0], OUTPUTS[0], "my friend", "en"), scorer(INPUTS[1], OUTPUTS[1], lang="de")
    assert mixed.j.tolist() == [found.j[0] for found in alone] and "reference-free" in mixed.marks


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((INPUTS, OUTPUTS[:2], None, "en"), "3 inputs and 2"),
        ((INPUTS, "abc", None, "en"), "an item for each row"),
        ((INPUTS, [1, 0, 1], None, "en"), "must hold texts"),
        ((INPUTS, OUTPUTS), "language is not given"),
        ((INPUTS, OUTPUTS, None, "englsh"), "Did you mean"),
        (({"text": INPUTS}, OUTPUTS), "Pass `lang`"),
    ],
)
def test_mistakes_are_named(scorer, arguments, cause):
    with pytest.raises(ToolkitError, match=cause):
        scorer(*arguments)


def test_threads_share_one_loaded_model(scorer, embedded):
    def j(number):
        return scorer([f"fool {number}"], [f"friend {number}"], lang="en").j[0]

    first = j(0)
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(j, range(12)))
    assert found[0] == first and found == list(map(j, range(12)))
    assert embedded.count(None) == 1 and len(embedded) == 25


def test_the_disk_cache_can_be_left_alone():
    evaluation.Scorer("light.toml", cache=False)(INPUTS, OUTPUTS, lang="en")
    assert not list(cache_dir().glob("*.sqlite"))


def test_a_frame_of_references_is_read_by_row(scorer):
    rows = [["my friend", "you", None], ["hush", "be still", "quiet"], ["what a mess", None, None]]
    frame = pd.DataFrame(rows, columns=["first", "second", "third"])
    found = scorer(INPUTS, pd.DataFrame({"output": OUTPUTS}), frame, "en")
    assert found.j.tolist() == scorer(INPUTS, OUTPUTS, rows, "en").j.tolist()


def test_texts_that_cannot_be_paired_are_refused(scorer):
    with pytest.raises(ToolkitError, match="input has 3, output has 2"):
        scorer({"input": INPUTS, "output": OUTPUTS[:2]}, lang="en")
    with pytest.raises(ToolkitError, match="not be one set"):
        scorer(INPUTS, set(OUTPUTS), lang="en")


def test_a_callers_mixed_precision_changes_no_score(oracle):
    def scores():
        return Scorer(oracle / "protocol.toml", cache=False)(INPUTS, OUTPUTS, lang="en").j.tolist()

    with torch.autocast("cpu", torch.bfloat16):
        within = scores()
    assert within == scores()
