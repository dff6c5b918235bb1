"""Protocol files, users' own metrics, and what changes a signature."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evaluation import Scorer
from evaluation.protocols import load_protocol
from toolkit import ToolkitError
from toolkit.base.files import ROOT

METRICS = '''
from pathlib import Path

from evaluation import Metric
from toolkit import Settings

from .helper import HALF

class WordSettings(Settings):
    words: Path

class Clean(Metric):
    """The share of words that are not listed."""

    settings: WordSettings

    def supports(self, lang):
        return lang != "am"

    def score(self, rows):
        listed = self.settings.words.read_text().split()
        return [sum(word not in listed for word in row.output.split()) / len(row.output.split()) for row in rows]

class Half(Metric):
    def score(self, rows):
        return [HALF] * len(rows)

class Short(Metric):
    def score(self, rows):
        return [1]

class Undefined(Metric):
    def score(self, rows):
        return [float("nan")] * len(rows)

class Picky(Half):
    needs_reference = True
'''
OWN = 'sim = false\nfl = false\n[sta]\nkind = "mine.py:Clean"\nwords = "words.txt"\n[half]\nkind = "mine.py:Half"\n'


def protocol(text):
    Path("own/p.toml").write_text(text)
    return "own/p.toml"


@pytest.fixture(autouse=True)
def own_metrics():
    Path("own").mkdir()
    for name, text in {"mine.py": METRICS, "helper.py": "HALF = 0.5", "words.txt": "fool"}.items():
        Path("own", name).write_text(text)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ('[fluency]\nmodel = "builtin:chrf"', ["toxicity", "similarity", "chrf"]),
        ('extends = "pan24"\n[sta]\nmodel = "builtin:ngrams"', ["quick-toxicity", "similarity", "chrf"]),
        ('extends = "pan24"\n[fluency]\nmodel = "a/b"', ["toxicity", "similarity", "xcomet"]),
        ('[extra]\nkind = "chrf"', ["toxicity", "similarity", "xcomet", "chrf"]),
    ],
)
def test_a_table_gets_the_kind_that_it_or_its_model_names(text, kinds):
    found = load_protocol(protocol(text))
    assert [choice.kind for choice in found.metrics.values()] == kinds and found.factors == (
        "sta",
        "sim",
        "fl",
    )


def test_quick_takes_the_official_models():
    found = load_protocol(protocol('extends = "quick"\n[sta]\nmodel = "a/b"\n[fluency]\nmodel = "c/d"'))
    assert (found.metrics["sta"].kind, found.metrics["fl"].kind) == ("toxicity", "xcomet")


def test_only_presets_carry_official_names_and_tokenizers():
    Path("pan25.toml").write_text('[sta]\nmodel = "own"')
    found = load_protocol("pan25.toml")
    assert (found.name, found.metrics["sta"].settings) == (
        "pan25-custom",
        {"model": str(Path("own").absolute())},
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[sta]\nmodle = "x"', "modle"),
        ('[sta]\nkind = "toxicty"', "Did you mean 'toxicity'"),
        ("[new]", "give its `kind`"),
        ('[new]\nkind = "absent.py:X"', "Cannot import"),
        ('[new]\nkind = "mine.py:Path"', "no class Path"),
        ('[lang]\nkind = "chrf"', "cannot be named"),
        ('factors = ["stab"]', "Did you mean 'sta'"),
        (OWN.replace("words.txt", "absent.txt"), "absent.txt"),
        (OWN.replace("Half", "Short"), "1 values for 2 rows"),
        (OWN.replace("Half", "Undefined"), "gave no number"),
        (OWN.replace("Half", "Picky"), "needs references"),
    ],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(ToolkitError, match=cause):
        Scorer(protocol(text))(["a", "b"], ["c", "d"], lang="en")


def test_a_new_metric_is_in_j_only_if_it_is_a_factor():
    beside, within = (
        Scorer(protocol(top + OWN))("x", "you fool", lang="en") for top in ("", 'factors = ["sta", "half"]\n')
    )
    assert (beside.columns, beside.half, beside.j, within.j) == (["sta", "half", "j"], 0.5, 0.5, 0.25)
    assert str(beside.signature) != str(within.signature)


def test_own_metrics_reach_the_board_and_a_refused_language_loses_no_other(toolkit):
    toolkit("run", "duplicate", "--split", "sample")
    result = toolkit("score", "--protocol", protocol(OWN), "--json")
    (found,) = json.loads(result.stdout)
    assert "Amharic" in result.stderr and len(found["languages"]) == 14 and "partial" in found["marks"]
    assert found["languages"]["en"]["half"] == 0.5 and found["avg_p"] is None and found["avg_np"] == 1
    assert "0.500" in toolkit("leaderboard", "--metric", "half").stdout


@pytest.mark.parametrize(
    ("file", "text", "changes"),
    [
        ("helper.py", "HALF = 0.4", True),
        ("words.txt", "idiot", True),
        ("mine.py", METRICS.replace("not in", "in"), True),
        ("mine.py", METRICS.replace("The share", "A share") + "\n# a comment", False),
        ("unused.py", "X = 1", False),
    ],
    ids=["helper", "data", "code", "comment", "stray"],
)
def test_what_changes_a_revision(file, text, changes):
    before = Scorer(protocol(OWN)).revisions
    shutil.move("own", "moved")
    Path("moved", file).write_text(text)
    assert (Scorer("moved/p.toml").revisions != before) == changes


def test_a_revision_covers_a_helper_that_is_a_package():
    Path("own/helper.py").unlink()
    Path("own/helper").mkdir()
    Path("own/helper/__init__.py").write_text("from .values import HALF")
    Path("own/helper/values.py").write_text("HALF = 0.5")
    before = Scorer(protocol(OWN)).revisions
    Path("own/helper/values.py").write_text("HALF = 0.25")
    assert Scorer(protocol(OWN)).revisions != before


def test_quicks_revision_follows_its_code_and_no_stray_file():
    shutil.copytree(ROOT / "evaluation", "evaluation", ignore=shutil.ignore_patterns("__pycache__"))
    script = """
import pathlib, toolkit.base.files, toolkit.system.code
toolkit.base.files.ROOT = toolkit.system.code.ROOT = pathlib.Path.cwd()
from evaluation import Scorer
from evaluation.metrics import Model
Model.checkpoint_revision = lambda _: ""
metrics = Scorer("quick").metrics.values()
for file in (None, "weights/.DS_Store", "classifier copy.py", "features.py"):
    if file:
        with open(f"evaluation/quick/{file}", "a") as opened:
            opened.write("X = 1")
    print([metric.revision() for metric in metrics])
"""
    command = [sys.executable, "-c", f"import sys; sys.path.insert(1, {str(ROOT)!r})\n{script}"]
    *unchanged, changed = subprocess.run(
        command, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert len(unchanged) == 3 and len(set(unchanged)) == 1 and changed not in unchanged
