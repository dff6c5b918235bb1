import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evaluation.board import Board, Entry, Figure, Ranking, leaderboard, render
from evaluation.board.ranking import rank_entries
from evaluation.board.results import RowScores
from evaluation.statistics import holm, product_of_means
from tests.boards import (
    by_name,
    page_data,
    page_texts,
    write_edition,
    write_result,
)
from toolkit.base.files import ROOT
from toolkit.task.languages import LANGUAGES, PARALLEL

DEV = Path("submissions/dev")
FORMATS = ("table", "markdown", "latex", "csv", "json", "html")


def test_identical_entries_share_a_rank_whatever_their_row_order(boards):
    write_result(DEV / "good", 0.9, noise=1)
    write_result(DEV / "one", 0.6)
    write_result(DEV / "same", 0.6, shuffle=True)
    write_result(DEV / "poor", 0.3, noise=2)
    (board,) = boards()
    assert [entry["ranks"] for entry in board["entries"]] == [{"AvgP": n, "AvgNP": n} for n in (1, 2, 2, 4)]
    assert [entry["rank_ranges"]["AvgP"] for entry in board["entries"]] == [[1, 1], [2, 3], [2, 3], [4, 4]]
    assert board["p_values"]["AvgP"]["one"]["same"] == 1
    for figure in by_name(board)["good"]["figures"]["sim"].values():
        assert figure["low"] < figure["value"] < figure["high"]
    assert boards() == [board] != boards("--seed", 1)


def test_entries_that_no_test_tells_apart_have_overlapping_ranks(boards):
    for number in range(12):
        write_result(DEV / f"s{number}", 0.6 + number / 150, noise=number, languages=PARALLEL)
    (board,) = boards()
    ranges = {name: entry["rank_ranges"]["AvgP"] for name, entry in by_name(board).items()}
    values = {name: entry["avg_p"] for name, entry in by_name(board).items()}
    for name, p_values in board["p_values"]["AvgP"].items():
        distinct = [other for other, p in p_values.items() if p < 0.05]
        better = sum(values[other] > values[name] for other in distinct)
        assert ranges[name] == [1 + better, 12 - len(distinct) + better]
        assert all(ranges[other][0] <= ranges[name][1] for other in p_values.keys() - distinct)
    assert len(set(map(tuple, ranges.values()))) > 4


def test_what_lacks_rows_is_neither_averaged_nor_ranked(boards, toolkit):
    write_result(DEV / "whole", 0.5)
    write_result(DEV / "nine", 0.8, languages=PARALLEL, marks=["partial"])
    write_result(DEV / "few", 1.0, limit=3)
    entries = by_name(boards()[0])
    assert entries["nine"]["ranks"] == {"AvgP": 1, "AvgNP": None}
    assert entries["few"]["ranks"] == {"AvgP": None, "AvgNP": None}
    assert entries["few"]["avg_p"] is entries["nine"]["avg_np"] is None
    assert entries["nine"]["figures"]["j"]["en"]["rank"] == 1
    assert entries["few"]["figures"]["j"]["en"]["rank"] is None
    line = next(x for x in toolkit("leaderboard", "--format", "markdown").stdout.split("\n") if "few" in x)
    assert "partial" in line and "**" not in line


def test_signatures_never_share_a_board(boards, toolkit):
    write_result(DEV / "a")
    write_result(DEV / "b", precision="bf16")
    write_result(DEV / "c", protocol="quick", marks=["estimate"])
    assert [list(by_name(board)) for board in boards()] == [["a"], ["b"], ["c"]]
    assert [board["title"] for board in boards("--protocol", "quick")] == [
        "quick (estimate) on references.tsv"
    ]
    write_result(DEV / "d", protocol="mine")
    Path("mine.toml").write_text('extends = "quick"')
    assert [list(by_name(board)) for board in boards("--protocol", "mine.toml")] == [["d"]]
    assert "mine, pan25, quick" in toolkit("leaderboard", "--protocol", "pan24", fails=True).stderr


def test_filters(boards, toolkit):
    write_result(DEV / "mt0-a", 0.5)
    write_result(DEV / "best", 0.9, noise=1)
    (board,) = boards("--lang", "ru,en", "--metric", "STA", "--system", "mt0*")
    (entry,) = board["entries"]
    sta = {column: figure["value"] for column, figure in entry["figures"]["sta"].items()}
    assert sta["Mean"] == pytest.approx((sta["en"] + sta["ru"]) / 2)
    assert (entry["ranks"], entry["avg_p"]) == ({"Mean": 2}, None)
    assert "Did you mean 'best'" in toolkit("leaderboard", "--system", "bets", fails=True).stderr
    assert "Did you mean 'sta'" in toolkit("leaderboard", "--metric", "j,stb", fails=True).stderr
    assert "No entry is scored in pt" in toolkit("leaderboard", "--lang", "en,pt", fails=True).stderr
    assert "Unknown language" in toolkit("leaderboard", "--lang", "xx", fails=True).stderr


def test_references_in_one_language_are_ranked_but_partial_runs_are_not(boards):
    write_result(Path("contest/a"), languages=["tt"])
    write_result(Path("tries/a"), languages=["tt"], marks=["partial"])
    assert boards("contest")[0]["entries"][0]["ranks"] == {"Mean": 1}
    (partial,) = boards("tries")[0]["entries"]
    assert partial["ranks"] == {"AvgNP": None} and partial["figures"]["j"]["tt"]["rank"] == 1


def test_entries_of_one_name_are_told_apart(boards):
    write_result(DEV / "first/delete")
    write_result(DEV / "second/delete")
    assert by_name(boards()[0]).keys() == {"first/delete", "second/delete"}


def test_a_renamed_folder_goes_by_its_new_name(boards):
    write_result(DEV / "old").rename(DEV / "new")
    write_result(DEV / "mine-untuned", provenance={"untuned": True}).rename(DEV / "plain")
    assert by_name(boards()[0]).keys() == {"new", "plain-untuned"}


def test_no_scores_is_an_error_with_a_cure(toolkit):
    assert "toolkit score" in toolkit("leaderboard", fails=True).stderr


def test_a_baseline_marks_differences_after_holms_correction(boards, toolkit):
    for number, quality in enumerate((0.6, 0.9, 0.3, 0.585, 0.61)):
        write_result(DEV / f"s{number}", quality, noise=number, languages=PARALLEL)
    (board,) = boards("--baseline", "s0")
    figures = {name: entry["figures"]["j"]["AvgP"] for name, entry in by_name(board).items()}
    others = ["s1", "s2", "s3", "s4"]
    raw = [board["p_values"]["AvgP"]["s0"][name] for name in others]
    assert [figures[name]["baseline_p"] for name in others] == pytest.approx(holm(raw), abs=1e-4)
    assert [figures[name]["baseline_verdict"] for name in ("s0", "s1", "s2", "s3")] == [
        None,
        "better",
        "worse",
        None,
    ]
    (alone,) = boards("--baseline", "s0", "--system", "s3")
    assert by_name(alone)["s3"]["figures"]["j"]["AvgP"]["baseline_p"] == pytest.approx(raw[2], abs=1e-4)
    assert "Did you mean" in toolkit("leaderboard", "--baseline", "s00", fails=True).stderr
    write_result(DEV / "few", limit=2)
    assert "Nothing can be tested" in toolkit("leaderboard", "--baseline", "few", fails=True).stderr


def test_an_edition_gives_the_groups_in_any_language(boards, toolkit):
    edition = write_edition(
        Path("cup/edition.toml"), {"Iberian": ["pt-BR", "eu"], "East": ["fa"]}, model_written=True
    )
    write_result(DEV / "a", edition=edition)
    (board,) = boards()
    (entry,) = board["entries"]
    j = {column: figure["value"] for column, figure in entry["figures"]["j"].items()}
    assert board["rankings"] == {"Iberian": ["pt-BR", "eu"], "East": ["fa"]}
    assert entry["averages"] == pytest.approx({"Iberian": (j["pt-BR"] + j["eu"]) / 2, "East": j["fa"]})
    assert page_data(render(leaderboard(), "html"))["languages"]["fa"] == {
        "name": "Persian",
        "direction": "rtl",
        "tag": "fa",
    }
    assert "Our cup" in board["title"] and "Basque" in render(leaderboard())
    for format in FORMATS:
        assert "model-written" in render(leaderboard(), format)
    assert boards("--lang", "PT_br")[0]["rankings"] == {"Mean": ["pt-BR"]}
    regrouped = write_edition(Path("other/edition.toml"), {"All": ["fa", "eu", "pt-BR"]})
    assert list(boards("--edition", regrouped)[0]["rankings"]) == ["All"]
    edition.unlink()
    assert boards()[0]["rankings"] == board["rankings"]


def test_whichever_metrics_there_are_are_shown(boards, toolkit):
    write_result(DEV / "a", metrics=("style", "kind"), marks=["my own mark"], protocol="mine")
    write_result(DEV / "b")
    (board,) = boards("--metric", "kind")
    assert (board["metrics"], board["metric"]) == (["style", "kind", "j"], "kind")
    text = toolkit("leaderboard", "--metric", "style,j").stdout
    assert "STYLE" in text and "a(1)" in text and "(1) my own mark" in text
    assert len(page_texts(render(leaderboard(protocol="mine"), "html"))["en"]["inputs"]) == 20


def test_scores_without_references_have_a_board_of_their_own(boards, toolkit):
    write_result(DEV / "free", 0.9, reference_free=True)
    write_result(DEV / "usual", 0.5)
    usual, free = boards()
    assert (list(by_name(usual)), list(by_name(free))) == (["usual"], ["free"])
    assert "reference-free" in free["title"] and free["entries"][0]["ranks"]["AvgP"] == 1
    page = toolkit("leaderboard", "--format", "html")
    assert not page.stderr and page_texts(page.stdout, board=1)["en"]["references"] == [[]] * 20


def test_a_board_from_another_source_can_be_ranked():
    entries = []
    for name, share in {"good": 0.9, "poor": 0.5}.items():
        votes = (np.random.default_rng(0).random((2, 200)) < share).astype(float)
        scores = np.vstack([votes, product_of_means(votes)])
        means = dict(zip(("content", "fluency", "j"), scores.mean(axis=1).tolist(), strict=True))
        figures = {metric: {"en": Figure(mean), "Mean": Figure(mean)} for metric, mean in means.items()}
        entries.append(Entry(name, figures, row_scores={"en": RowScores(np.arange(200), scores)}))
    board = Board("Ratings", "human", None, [Ranking("Mean", ("en",))], entries, ["content", "fluency", "j"])
    rank_entries(board)
    good, poor = (entry.figures["j"]["Mean"] for entry in entries)
    assert (good.rank, poor.rank) == (1, 2) and poor.low < 0.25 < poor.high < good.low
    assert all("good" in render([board], format) for format in FORMATS)


def test_published_results_stand_apart(boards):
    write_result(DEV / "mine")
    automatic, _, _, manual = boards("--published")
    entries = by_name(automatic)
    assert (entries["ylmmcl"]["avg_p"], entries["ylmmcl"]["avg_np"]) == (0.612, 0.471)
    assert entries["ducanhhbtt"]["ranks"] == {"AvgP": 1, "AvgNP": 1}
    assert entries["Human References"]["ranks"]["AvgP"] is by_name(manual)["dkenco"]["avg_p"] is None
    tatar = {
        name: entry["figures"]["j"]["tt"] for name, entry in entries.items() if entry["status"] == "ranked"
    }
    assert max(tatar.values(), key=lambda figure: figure["value"])["rank"] == 1
    assert "CC BY 4.0" in automatic["notes"][-1]
    local, beside = boards("submissions", "--published", "--protocol", "pan25")
    assert list(by_name(local)) == ["mine"] and beside == automatic
    assert [len(board["entries"]) for board in boards("--published", "--metric", "fl")] == [10]


def test_published_figures_equal_their_sources(shared):
    files = ("2025_automatic_*", "2025_llm_judge_*", "2024_automatic*", "2024_manual*")
    for board, pattern in zip(leaderboard(None, published=True), files, strict=True):
        ours = {entry.name: entry.figures for entry in board.entries}
        paths = list((shared / "published").glob(pattern))
        assert paths
        for row in (
            row for path in paths for row in csv.DictReader(io.StringIO(path.read_text()), delimiter="\t")
        ):
            for lang in filter(row.get, LANGUAGES):
                assert ours[row["team"]]["j"][lang].value == float(row[lang])
            for metric in filter(row.get, ("STA", "SIM", "FL")):
                assert ours[row["team"]][metric.lower()][row["lang"]].value == float(row[metric])


def test_commands_without_a_model_never_import_torch():
    write_result(DEV / "a")
    write_result(DEV / "b", noise=1)
    checks = [f"{command} {DEV.as_posix()}/a" for command in ("validate", "pack")]
    boards = [f"leaderboard submissions --published --format {format}" for format in FORMATS]
    code = f"""import sys; sys.path.insert(0, {str(ROOT)!r}); from toolkit.cli import cli
for command in sys.argv[1:]:
    cli(command.split(), standalone_mode=False)
    assert not {{"torch", "transformers", "pandas"}} & set(sys.modules), command"""
    commands = ["--help", "list", *checks, *boards, "compare a b", "errors a"]
    subprocess.run([sys.executable, "-c", code, *commands], check=True, stdout=subprocess.DEVNULL)
