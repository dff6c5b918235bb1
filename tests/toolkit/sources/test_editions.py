from pathlib import Path

import pytest

from toolkit import ToolkitError, validate
from toolkit.sources.editions import current_edition, load_edition, use_edition
from toolkit.sources.splits import load_inputs, load_split
from toolkit.tables import use_hints
from toolkit.training.pairs import load_pairs

EDITION = """
name = "Lusophone"
[splits.train]
inputs = "train.csv"
lang = "pt"
columns = { input = "frase", reference = ["uma", "outra"] }
[splits.dev]
inputs = "dev.csv"
[splits.test]
inputs = "test.jsonl"
references = "gold.jsonl"
lang = "gl"
"""
FILES = {
    "edition.toml": EDITION,
    "train.csv": "frase,uma,outra\nque ideia burra,que ideia má,má ideia\nMaldito tren!,tren,\nseu tolo,você,\n",
    "dev.csv": "toxic,neutral,lang\nseu tolo,meu caro,pt\n",
    "test.jsonl": '{"id": 1, "text": "maldito tren"}\n{"id": 2, "text": "que parvada"}\n',
    "gold.jsonl": '{"id": 2, "text": ["que erro", "que mal"]}\n{"id": 1, "text": "ese tren"}\n',
}


@pytest.fixture
def corpus():
    """A user's own edition. No data set of PAN's is in reach."""
    Path("corpus").mkdir()
    for name, content in FILES.items():
        Path("corpus", name).write_bytes(content.encode())
    return Path("corpus/edition.toml")


def test_an_edition_needs_only_its_splits(corpus):
    edition = load_edition(corpus)
    assert (edition.languages, edition.groups) == (("pt", "gl"), {"Avg": ("pt", "gl")})
    assert (edition.default_split, edition.protected, edition.protocol) == ("dev", ("dev", "test"), "pan25")


def test_the_presets():
    assert list(current_edition().groups) == ["AvgP", "AvgNP"]
    with use_edition("pan24") as edition:
        assert (current_edition().protocol, len(edition.languages)) == ("pan24", 9)
    assert current_edition().name == "PAN 2025"


def test_a_split_has_its_references_whatever_the_options_say(corpus):
    with use_edition(corpus), use_hints("input=other", "de"):
        test = load_split("test")
        assert load_split("train").references[0] == ["que ideia má", "má ideia"]
    assert (test.rows, test.ids) == ([("maldito tren", "gl"), ("que parvada", "gl")], ["1", "2"])
    assert test.references == [["ese tren"], ["que erro", "que mal"]]


def test_training_is_guarded_by_the_editions_own_splits(corpus, capsys):
    Path("corpus/gold.jsonl").unlink()  # participants do not have it
    with use_edition(corpus):
        pairs, _ = load_pairs(["train"])
        assert [pair.neutral for pair in pairs] == ["que ideia má", "má ideia"]
        assert "dropped 2 that are dev or test inputs" in capsys.readouterr().err
        pairs, _ = load_pairs(["train"], all_of_dev=True)
        assert [pair.neutral for pair in pairs[2:]] == ["você", "meu caro"]
        assert load_inputs("test").references is None


def test_pairs_in_another_language_need_no_data_of_pans(corpus):
    with use_hints("input=frase,reference=uma", "pt"):
        assert len(load_pairs(["corpus/train.csv"])[0]) == 3
    with use_hints("input=frase,reference=uma", "es"), pytest.raises(ToolkitError, match="TOOLKIT_DATA"):
        load_pairs(["corpus/train.csv"])


def test_validate_finds_the_editions_split(corpus):
    Path("run.csv").write_text("text,output,lang\nmaldito tren,tren,gl\nque parvada,vaia,pt\n")
    report = validate("run.csv", edition=corpus)
    assert (report.against, report.warnings) == ("the test split", [])
    assert "Set its language to gl" in report.errors[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (EDITION, 'name = "x"', "has no splits"),
        ('lang = "gl"', "", "The split test: .* Set the split's `lang`"),
        ('lang = "gl"', 'lang = "Galcian"', "splits.test.lang: .*Did you mean 'gl'"),
        ('"gold.jsonl"', '"absent.jsonl"', "The split test: Cannot read .*absent.jsonl"),
        ('"gold.jsonl"', '"dev.csv"', "row 2: .* is not in"),
        ("references =", "refrences =", "refrences: there is no such key"),
        ("[splits.dev]", '[splits."../dev"]', "a split cannot be named"),
        ("[splits.dev]", '[groups]\npt = ["pt", "gl"]\n[splits.dev]', "the group pt has the name of"),
        ("input =", "inptu =", "Did you mean 'input'"),
        ('"Lusophone"', '"x"\nprotected = ["tset"]', "Did you mean 'test'"),
    ],
)
def test_a_mistake_is_named(corpus, old, new, message):
    corpus.write_text(EDITION.replace(old, new))
    with pytest.raises(ToolkitError, match=message), use_edition(corpus):
        load_split("test")
