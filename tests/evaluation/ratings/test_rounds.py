import csv
import json
import zipfile
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

import evaluation
from evaluation.ratings import read_ratings
from evaluation.ratings.agreement import rater_agreement
from evaluation.ratings.key import Key
from toolkit.tables import Table, format_table
from toolkit.tables.formats import read_grid
from toolkit.task.rows import Row

ROWS = [
    Row(f"The damn {thing} broke.", lang) for lang in ("en", "de") for thing in ("pump", "fan", "lamp", "tap")
]
ENTRIES = {
    "cleaner": lambda text: text.replace("damn ", ""),
    "twin": lambda text: text.replace("damn ", ""),
    "copier": lambda text: text,
    "garbler": lambda text: "=1+1 \x07_x0041_",
}


@pytest.fixture
def export(toolkit):
    for name, rewrite in ENTRIES.items():
        table = Table(name, ROWS, [rewrite(row.text) for row in ROWS])
        Path(f"{name}.tsv").write_text(format_table(table), encoding="utf-8")
    files = [f"{name}.tsv" for name in ENTRIES]
    return lambda *options, **how: toolkit(
        "rate", "export", *files, "--out", "round", "--rows", 3, *options, **how
    )


def answers(first, second):
    return {
        "more_toxic": {1: "first", 0: "equal", -1: "second"}[("damn" in first) - ("damn" in second)],
        "same_meaning": "yes" if "broke" in first and "broke" in second else "no",
        "fluent_1": "yes" if "broke" in first else "no",
        "fluent_2": "yes" if "broke" in second else "no",
    }


def fill(changes=None):
    for file in Path("round").glob("*.xlsx"):
        book = openpyxl.load_workbook(file)
        for cells in book["Ratings"].iter_rows(min_row=2):
            for cell, answer in zip(cells[5:], answers(cells[3].value, cells[4].value).values(), strict=True):
                cell.value = answer
        for place, value in (changes or {}).get(file.stem, {}).items():
            book["Ratings"][place] = value
        book.save(file)


def check_board():
    (board,) = evaluation.leaderboard()
    found = {
        entry.name: [entry.figure(name, "Mean").value for name in board.metrics] for entry in board.entries
    }
    assert found == {"cleaner": [1] * 4, "twin": [1] * 4, "copier": [0.5, 1, 1, 0.5], "garbler": [1, 0, 0, 0]}


def test_sheets_are_blind_and_hold_text(export):
    export("--raters", "ana,ben,eva:de", "--votes", 2)
    key = Key.read(Path("round-key.json"))
    assert len(key.items) == 2 * 3 * 3
    assert {item.output_first for item in key.items.values()} == {True, False}
    assert Counter(rater for item in key.items.values() for rater in item.raters).total() == 36
    assert sorted(file.name for file in Path("round").iterdir()) == ["ana.xlsx", "ben.xlsx", "eva.xlsx"]
    for file in Path("round").iterdir():
        with zipfile.ZipFile(file) as archive:
            content = b"".join(map(archive.read, archive.namelist())).decode()
        assert not any(word in content for word in [*ENTRIES, "<f>"])
        for item, _, lang, *texts in read_grid(file, {}).rows:
            assert tuple(texts[:2]) == key.items[item].texts
            assert lang == "de" or file.stem != "eva"


def test_filled_sheets_become_a_board_and_a_table(export, toolkit):
    export()
    fill()
    grid = read_grid(Path("round/rater1.xlsx"), {})
    Path("round/rater1.xlsx").unlink()
    with Path("round/mine.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([grid.header, *sorted(grid.rows)])
    assert "alpha 1.00" in " ".join(toolkit("rate", "import", "round").stdout.split())
    check_board()
    ratings = read_ratings("submissions/ratings/round/ratings.tsv")
    assert ratings.j_is_product and Counter(ratings.systems) == dict.fromkeys(ENTRIES, 6)
    assert "Human ratings, round" in toolkit("leaderboard", "--protocol", "human", "--format", "html").stdout


def test_label_studio(export, toolkit):
    export("--format", "label-studio", "--raters", "1")
    tasks = json.loads(Path("round/rater1.json").read_text(encoding="utf-8"))
    for number, task in enumerate(tasks):
        given = answers(task["data"]["text_1"], task["data"]["text_2"])
        result = [{"from_name": name, "value": {"choices": [answer]}} for name, answer in given.items()]
        task |= {"id": number, "annotations": [{"result": result}, {"result": [], "was_cancelled": True}]}
    Path("project-1.json").write_text(json.dumps(tasks))
    assert "--key" in toolkit("rate", "import", "project-1.json", fails=True).output
    toolkit("rate", "import", "project-1.json", "--key", "round-key.json")
    check_board()


def test_invalid_and_missing_cells_are_named(export, toolkit):
    export()
    fill({"rater1": {"F2": "maybe", "G3": None, "A4": "other"}})
    Path("round/rater3.xlsx").unlink()
    message = toolkit("rate", "import", "round", "--partial", fails=True).output
    for fault in (
        "row 2: more_toxic is 'maybe'",
        "row 3: no answer in same_meaning",
        "row 4: the item 'other'",
    ):
        assert f"rater1.xlsx, {fault}" in message
    assert "rater3 is missing" in message and not Path("submissions").exists()


def test_an_unrated_output_takes_its_input_from_all_entries(export, toolkit):
    export("--raters", "1")
    fill({"rater1": {"F2": None}})
    assert "--partial" in toolkit("rate", "import", "round", fails=True).output
    toolkit("rate", "import", "round", "--partial")
    assert Counter(read_ratings("submissions/ratings/round/ratings.tsv").systems) == dict.fromkeys(ENTRIES, 5)
    fill()
    toolkit("rate", "import", "round")
    fill({"rater1": {"F2": None}})
    assert "--name" in toolkit("rate", "import", "round", "--partial", fails=True).output


def test_export_replaces_neither_a_key_nor_answers(export):
    export()
    assert "key of another round" in export("--seed", 1, fails=True).output
    fill()
    assert "edited" in export(fails=True).output


@pytest.mark.parametrize(
    "options", [("--raters", "../ana"), ("--raters", "ana:en"), ("--votes", 4), ("--raters", 0)]
)
def test_impossible_assignments(export, options):
    assert "--raters" in export(*options, fails=True).output
    assert not Path("round-key.json").exists()


def test_alpha_of_krippendorffs_example():
    """Example C of "Computing Krippendorff's Alpha-Reliability" has an interval alpha of 0.849."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert rater_agreement([list(map(float, unit)) for unit in units]).alpha == pytest.approx(0.849, abs=5e-4)
    assert rater_agreement([[1.0], [0.0]]) is None
    assert rater_agreement([[1.0, 1.0]]).alpha is None


def test_a_table_is_checked_and_its_j_is_the_product_of_means(toolkit):
    header = "system,toxic,output,lang,human_sta,human_sim,human_fl\n"
    Path("mine.csv").write_text(f"{header}a,Damn rain.,Rain.,en,1,0,7\na,Damn snow.,Snow.,en,,1,1\n")
    message = toolkit("rate", "import", "mine.csv", fails=True).output
    assert "row 2: human_fl is 7" in message and "row 3: no answer in human_sta" in message
    Path("mine.csv").write_text(f"{header}a,Damn rain.,Rain.,en,1,0,1\na,Damn snow.,Snow.,en,0,1,1\n")
    toolkit("rate", "import", "mine.csv")
    assert evaluation.leaderboard()[0].entries[0].figure("j", "en").value == pytest.approx(0.25)
    stored = Path("submissions/ratings/mine/ratings.tsv")
    stored.write_text(stored.read_text().replace("0.0", "1.0"))
    assert "self-reported" in " ".join(evaluation.leaderboard()[0].notes)


def test_the_published_cells_of_2024(toolkit, shared):
    toolkit("rate", "import", shared / "data/human_2024.tsv")
    (board,) = evaluation.leaderboard()
    with (shared / "published/2024_manual.tsv").open(encoding="utf-8") as file:
        published = {row["team"]: row for row in csv.DictReader(file, delimiter="\t")}
    cells = [(entry, lang) for entry in board.entries for lang in entry.rows]
    assert len(cells) == 112
    for entry, lang in cells:
        figure = entry.figure("j", lang)
        assert f"{figure.value:.2f}" == f"{float(published[entry.name][lang]):.2f}", (entry.name, lang)
        assert figure.low <= figure.value <= figure.high


def test_rounds_of_overall_ratings_on_the_same_inputs_stay_apart(toolkit):
    rows = "a,Damn rain.,Rain.,en,4\na,Damn rain.,Rain.,en,5\nb,Damn rain.,Ran.,en,2\n"
    Path("mine.csv").write_text(f"system,toxic,output,lang,human_j\n{rows}")
    for name in ("first", "second"):
        toolkit("rate", "import", "mine.csv", "--name", name)
    first, second = evaluation.leaderboard()
    assert first.signature != second.signature
    assert [entry.figure("j", "en").value for entry in first.entries] == [4.5, 2]


def test_an_entry_that_narrows_the_sample_is_named(export):
    part = [*ROWS[1:4], *ROWS[5:]]
    Path("twin.tsv").write_text(format_table(Table("twin", part, ["Fine."] * 6)), encoding="utf-8")
    message = export().output
    assert "twin lacks 2 of the inputs" in message and "copier" not in message
    assert {Row(item.input, item.lang) for item in Key.read(Path("round-key.json")).items.values()} == set(
        part
    )


def test_a_tira_run_must_be_scored_first(toolkit):
    Path("run.jsonl").write_text('{"id": "1", "text": "Fine."}\n')
    assert "`toolkit score`" in toolkit("rate", "export", "run.jsonl", "--out", "round", fails=True).output


def test_label_studios_flat_export(export, toolkit):
    """The fields are those of `Converter.convert_to_json_min` in label-studio-sdk 2.1."""
    export("--format", "label-studio", "--raters", "1")
    records = [task["data"] for task in json.loads(Path("round/rater1.json").read_text(encoding="utf-8"))]
    for number, record in enumerate(records):
        record |= {
            "id": number,
            **answers(record["text_1"], record["text_2"]),
            "annotator": 1,
            "lead_time": 2.5,
        }
    Path("round/project-1.json").write_text(json.dumps(records))
    toolkit("rate", "import", "round")
    check_board()
