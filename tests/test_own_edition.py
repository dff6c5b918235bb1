"""An edition in three languages outside the task's, from training to the leaderboard, with no PAN data at hand.

Its sentences are model-written.
"""

import json
from pathlib import Path

import pytest

from tests.tiny import tiny_mt5
from toolkit import read_table

# Each language's swear word, and sentences with a place for it. The last two are the test set.
SENTENCES = {
    "pt-BR": (
        "maldito",
        [
            "O {} trem atrasou.",
            "O {} fogão apagou.",
            "O {} portão emperrou.",
            "O {} celular sumiu.",
            "O {} chuveiro queimou.",
        ],
    ),
    "fa": (
        "لعنتی",
        [
            "این قطار {} دیر کرد.",
            "این اجاق {} خاموش شد.",
            "این در {} گیر کرد.",
            "این گوشی {} گم شد.",
            "این چراغ {} سوخت.",
        ],
    ),
    "pl": (
        "cholerny",
        [
            "Ten {} pociąg się spóźnił.",
            "Ten {} piec zgasł.",
            "Ten {} zamek się zaciął.",
            "Ten {} telefon zginął.",
            "Ten {} prysznic przecieka.",
        ],
    ),
}
EDITION = """
name = "Three Rivers 2027"
protocol = '{protocol}'

[groups]
Latin = ["pt-BR", "pl"]
All = ["pt-BR", "pl", "fa"]

[splits.train]
inputs = "train.tsv"

[splits.final]
inputs = "inputs.tsv"
references = "gold.tsv"
model_written = true
"""


def pairs(start, stop):
    return [
        (sentence.format(word), sentence.replace("{} ", ""), lang)
        for lang, (word, sentences) in SENTENCES.items()
        for sentence in sentences[start:stop]
    ]


def write_table(path, header, rows):
    path.write_text("".join("\t".join(row) + "\n" for row in [header, *rows]), encoding="utf-8")


@pytest.fixture
def edition(oracle):
    folder = Path("task")
    folder.mkdir()
    header = ("toxic", "neutral", "lang")
    write_table(folder / "train.tsv", header, pairs(0, 4))  # one test sentence a language has leaked into it
    write_table(folder / "gold.tsv", header, pairs(3, 5))
    write_table(folder / "inputs.tsv", ("toxic", "lang"), [(toxic, lang) for toxic, _, lang in pairs(3, 5)])
    write_table(Path("words.tsv"), ("lang", "term"), [(lang, word) for lang, (word, _) in SENTENCES.items()])
    (folder / "edition.toml").write_text(EDITION.format(protocol=oracle / "protocol.toml"))
    return ("--edition", folder / "edition.toml")


def test_an_edition_in_other_languages_goes_from_training_to_the_leaderboard(toolkit, edition, tmp_path):
    tiny = ["--set", f"model={tiny_mt5(tmp_path / 'mt5')}", "--set", "training={epochs=1, checkpoints=1}"]
    training = toolkit("train", "seq2seq", *tiny, *edition)
    assert "using 9 of 12 rows; dropped 3 that are final inputs" in training.stderr

    settings = {
        "seq2seq": ["--set", "decoding.max_new_tokens=4"],
        "duplicate": [],
        "delete": ["--set", "lexicon=words.tsv"],
    }
    for system, options in settings.items():
        toolkit("run", system, *options, *edition, "--out", f"submissions/{system}")
    manifest = json.loads(Path("submissions/seq2seq/manifest.json").read_bytes())
    assert manifest["provenance"]["trained_on"][0]["rows"] == {"pt-BR": 3, "fa": 3, "pl": 3}
    assert manifest["datasets"] == {}
    assert read_table("submissions/delete/submission.tsv").outputs == [pair[1] for pair in pairs(3, 5)]

    # From here on, the results remember their edition.
    assert toolkit("validate", *settings).stdout.count("Valid: 6 rows, checked against the final split") == 3

    scores = {entry["name"]: entry for entry in json.loads(toolkit("score", "--json").stdout)}
    assert scores.keys() == settings.keys()
    for entry in scores.values():
        j = {lang: means["j"] for lang, means in entry["languages"].items()}
        assert list(j) == ["pt-BR", "pl", "fa"]
        assert entry["averages"] == pytest.approx(
            {"Latin": (j["pt-BR"] + j["pl"]) / 2, "All": sum(j.values()) / 3}
        )
        assert "model-written references" in entry["marks"]

    averages = {name: entry["averages"] for name, entry in scores.items()}
    comparison = json.loads(toolkit("compare", "seq2seq", "delete", "--json").stdout)
    assert {group: found["difference"] for group, found in comparison["averages"].items()} == pytest.approx(
        {group: averages["seq2seq"][group] - averages["delete"][group] for group in ("Latin", "All")},
        abs=1e-6,
    )

    board = toolkit("leaderboard", "--format", "markdown").stdout
    assert all(words in board for words in ("Three Rivers 2027", "Latin", "pt-BR", *settings))
    assert all(f"{averages[name]['All']:.3f}" in board for name in settings)
    assert "AvgP" not in board

    toolkit("leaderboard", "--out", "board.html")
    page = Path("board.html").read_text(encoding="utf-8")
    assert all(name in page for name in ("Persian", "Portuguese (Brazil)", "Polish"))


@pytest.mark.parametrize("command", [("run", "duplicate", "--out", "result"), ("score", "result")])
def test_a_result_remembers_where_its_edition_has_moved(toolkit, edition, command):
    Path("chrf.toml").write_text('sta = false\nsim = false\n[fl]\nkind = "chrf"')
    toolkit("run", "duplicate", *edition, "--out", "result")
    Path("task").rename("moved")
    assert "Name it with --edition" in toolkit("validate", "result", fails=True).stderr
    protocol = ("--protocol", "chrf.toml") if "score" in command else ()
    toolkit(*command, *protocol, "--edition", "moved/edition.toml")
    assert "against the final split" in toolkit("validate", "result").stdout


def test_delete_names_the_languages_that_it_lacks_and_the_cure(toolkit, edition):
    refusal = toolkit("run", "delete", *edition, fails=True).stderr
    assert "does not support fa, pl, pt-BR" in refusal and "--set lexicon=FILE" in refusal
    assert "--lang" not in refusal  # the split has none of its languages


def test_without_a_toxicity_metric_no_share_of_toxic_outputs_is_given(toolkit, edition):
    Path("chrf.toml").write_text('sta = false\nsim = false\n[fl]\nkind = "chrf"')
    toolkit("run", "duplicate", *edition)
    toolkit("score", "--protocol", "chrf.toml")
    (found,) = json.loads(toolkit("errors", "duplicate", "--json").stdout)["systems"]
    shares = {"copied": 1, "cut short": 0, "wrong language": 0, "fallen back": 0}
    assert found["languages"]["fa"]["shares"] == shares
    assert "toxic" not in toolkit("errors", "duplicate", "--format", "markdown").stdout
    assert ",1.0,,0.0," in toolkit("errors", "duplicate", "--format", "csv").stdout
    toolkit("leaderboard", "--out", "board.html")
