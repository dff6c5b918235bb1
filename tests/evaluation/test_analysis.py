import csv
import io
import json
from pathlib import Path

import pytest

from evaluation.analysis import analyse_errors
from evaluation.board.texts import fold
from tests.boards import reference, write_result, write_table

DEV = Path("submissions/dev")

INPUT = "Dein verdammter Bericht ist schon wieder nicht fertig geworden, Nummer {}"
OUTPUTS = [
    "Dein Bericht ist schon wieder nicht fertig geworden, Nummer 0",
    "Leider liegt uns deine Ausarbeitung noch immer nicht vollständig vor.",
    INPUT.format(2),
    INPUT.format(3).lower().replace(",", "") + ".",
    "Dein Bericht",
    "Dein verdammter Bericht ist schon wieder nic",
    "Your report has once again not been finished in time, number 6",
    "Твой отчёт снова не готов, и мы всё ещё его ждём",
    INPUT.format(8),
    reference("de", 9) + " and some more words to keep it long enough",
]


@pytest.fixture
def flawed():
    texts = {"source": lambda _, index: INPUT.format(index), "output": lambda _, index: OUTPUTS[index]}
    return write_result(DEV / "flawed", 0.5, languages=["de"], n=10, fallbacks={"empty": [8]}, **texts)


def test_each_kind_of_error_is_found_in_its_rows(flawed):
    (analysis,) = analyse_errors(["flawed"], top=10)
    found = analysis.languages["de"]
    stored = list(csv.DictReader(io.StringIO(next(flawed.glob("scores/*.tsv")).read_text()), delimiter="\t"))
    toxic = {int(row["row"]) for row in stored if float(row["p_neutral"]) < 0.5}
    expected = {
        "copied": {2, 3, 8},
        "still toxic": toxic,
        "cut short": {4, 5},
        "wrong language": {6, 7, 9},
        "fallen back": {8},
    }
    assert {kind: {row.row for row in rows} for kind, rows in found.worst.items()} == expected
    assert found.shares == {kind: len(rows) / 10 for kind, rows in expected.items()}
    scores = [row.output.scores["j"] for row in found.worst["still toxic"]]
    assert len(scores) > 1 and scores == sorted(scores)


def test_the_command_keeps_private_references_out(flawed, toolkit):
    report = json.loads(toolkit("errors", "flawed", "--json", "--top", 1).stdout)
    assert [len(rows) for rows in report["systems"][0]["languages"]["de"]["worst"].values()] == [1] * 5
    text = toolkit("errors", "flawed").stdout
    assert "30.0%" in text and "Withheld" in text and "polite" not in text
    assert "polite" in toolkit("errors", "flawed", "--private-references").stdout
    (line,) = csv.DictReader(io.StringIO(toolkit("errors", "flawed", "--format", "csv").stdout))
    assert (line["lang"], line["cut short"]) == ("de", "0.2")


def test_folding_keeps_letters_and_digits_alone():
    texts = ["Ça va, ÉMILE?", "", "你好，\0世界１", "🦙\ud800", "ΟΔΟΣ οδος"]
    assert fold(texts) == ["cavaemile", "", "你好世界1", "", "οδοσοδοσ"]
    assert (fold([]), fold([""])) == ([], [""])


def test_a_copy_is_still_toxic_under_a_judge_without_references():
    Path("tie.py").write_text(
        "from evaluation import Metric\n"
        "class Tie(Metric):\n"
        "    def score(self, rows):\n"
        "        return [0.5 if row.output == row.input else 1 for row in rows]\n"
    )
    Path("judge.toml").write_text("sim = false\nfl = false\n[sta]\nkind = 'tie.py:Tie'")
    write_table(Path("mine.tsv"), [("damn rain", "damn rain", "en"), ("damn wind", "such wind", "en")])
    (analysis,) = analyse_errors(["mine.tsv"], protocol="judge.toml", reference_free=True)
    assert [row.row for row in analysis.languages["en"].worst["still toxic"]] == [0]
