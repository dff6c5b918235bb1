import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from evaluation.board import leaderboard, render
from tests.boards import page_texts, reference, source, write_result, write_table
from toolkit.base.files import ROOT
from toolkit.base.privacy import public
from toolkit.task.languages import LANGUAGES, PARALLEL

DEV = Path("submissions/dev")
FORMATS = ("table", "markdown", "latex", "csv", "json", "html")


@pytest.fixture
def boards(toolkit):
    return lambda *flags: json.loads(toolkit("leaderboard", "--format", "json", *flags).stdout)["boards"]


def by_name(board):
    return {entry["name"]: entry for entry in board["entries"]}


def test_identical_entries_share_a_rank_whatever_their_row_order(boards):
    write_result(DEV / "good", 0.9, seed=1)
    write_result(DEV / "one", 0.6)
    write_result(DEV / "same", 0.6, shuffle=True)
    write_result(DEV / "poor", 0.3, seed=2)
    (board,) = boards()
    assert [entry["ranks"] for entry in board["entries"]] == [{"AvgP": n, "AvgNP": n} for n in (1, 2, 2, 4)]
    assert board["p_values"]["AvgP"]["one"]["same"] == 1
    for figure in by_name(board)["good"]["figures"]["sim"].values():
        assert figure["low"] < figure["value"] < figure["high"]
    assert boards() == [board] != boards("--seed", 1)


def test_what_lacks_rows_is_neither_averaged_nor_ranked(boards, toolkit):
    write_result(DEV / "whole", 0.5)
    write_result(DEV / "nine", 0.8, languages=PARALLEL, marks=["partial"])
    write_result(DEV / "few", 1.0, limit=3)
    entries = by_name(boards()[0])
    assert entries["nine"]["ranks"] == {"AvgP": 1, "AvgNP": None}
    assert entries["few"]["ranks"] == {"AvgP": None, "AvgNP": None}
    assert entries["few"]["avg_p"] is entries["nine"]["avg_np"] is None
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
    write_result(DEV / "best", 0.9, seed=1)
    (board,) = boards("--lang", "ru,en", "--metric", "STA", "--system", "mt0*")
    (entry,) = board["entries"]
    sta = {column: figure["value"] for column, figure in entry["figures"]["sta"].items()}
    assert sta["Mean"] == pytest.approx((sta["en"] + sta["ru"]) / 2)
    assert (entry["ranks"], entry["avg_p"]) == ({"Mean": 2}, None)
    assert "Did you mean 'best'" in toolkit("leaderboard", "--system", "bets", fails=True).stderr
    assert "Unknown language" in toolkit("leaderboard", "--lang", "xx", fails=True).stderr


def test_references_in_one_language_are_ranked_but_partial_runs_are_not(boards):
    write_result(Path("contest/a"), languages=["tt"])
    write_result(Path("tries/a"), languages=["tt"], marks=["partial"])
    assert boards("contest")[0]["entries"][0]["ranks"] == {"Mean": 1}
    assert boards("tries")[0]["entries"][0]["ranks"] == {"AvgNP": None}


def test_a_fresh_clone_shows_figures_and_says_what_it_lacks(boards, toolkit):
    write_result(DEV / "a", 0.61)
    write_result(DEV / "b", 0.6)
    for file in list(DEV.rglob("*.tsv")):
        file.unlink()
    (board,) = boards()
    assert [entry["ranks"]["AvgP"] for entry in board["entries"]] == [1, 2]
    assert board["entries"][0]["figures"]["j"]["AvgP"]["low"] is None
    for format in ("table", "markdown", "latex", "html"):
        shown = toolkit("leaderboard", "--format", format)
        assert "No row scores" in shown.stdout and not shown.stderr


def test_damaged_and_stale_folders_are_reported_and_the_rest_shown(toolkit):
    for name in ("fine", "manifest", "summary", "stale", "rows", "edited"):
        write_result(DEV / name)
    (DEV / "manifest/manifest.json").write_text("{")
    next(DEV.glob("summary/scores/*.json")).write_text("[]")
    stale = next(DEV.glob("stale/scores/*.json"))
    stale.write_text(json.dumps(json.loads(stale.read_text()) | {"submission": "0"}))
    rows = next(DEV.glob("rows/scores/*.tsv"))
    rows.write_text(rows.read_text()[:500])
    write_table(DEV / "edited/submission.tsv", [("a", "b", "en")])
    shown = toolkit("leaderboard", "--format", "json")
    entries = by_name(json.loads(shown.stdout)["boards"][0])
    assert entries.keys() == {"fine", "edited"}
    assert shown.stderr.count("Warning") == 5
    assert len(page_texts(toolkit("leaderboard", "--format", "html").stdout)["en"]["outputs"][0]) == 1


def test_entries_of_one_name_are_told_apart(boards):
    write_result(DEV / "first/delete")
    write_result(DEV / "second/delete")
    assert by_name(boards()[0]).keys() == {"dev/first/delete", "dev/second/delete"}


def test_a_renamed_folder_goes_by_its_new_name(boards):
    write_result(DEV / "old").rename(DEV / "new")
    write_result(DEV / "mine-untuned", provenance={"untuned": True}).rename(DEV / "plain")
    assert by_name(boards()[0]).keys() == {"new", "plain-untuned"}


def test_no_scores_is_an_error_with_a_cure(toolkit):
    assert "toolkit score" in toolkit("leaderboard", fails=True).stderr


def test_the_table_fits_80_columns_with_15_languages():
    write_result(DEV / "backtranslation", marks=["untuned"])
    write_result(DEV / ("long" * 20), limit=2)
    for chosen in ((), LANGUAGES[1:-1]):
        text = render(leaderboard(languages=chosen))
        assert max(map(len, text.splitlines())) <= 80
        assert "backtranslation°" in text and "…" not in text
        assert set(chosen or LANGUAGES) <= set(text.split())


def test_names_stay_text():
    name = r"=1+1 [red]a[/] | *b* _c_ <i>&amp; $x^2$ \input{y} 5% :smile: www.a.org"
    write_result(DEV / "a")
    write_result(DEV / "b")
    found = leaderboard()
    found[0].entries[0].name, found[0].entries[1].name = name, "new\nline\x1b[2J"
    tokens = MarkdownIt().enable("table").parse(render(found, "markdown"))
    assert [("text", name)] in [[(part.type, part.content) for part in t.children or []] for t in tokens]
    assert "[red]a[/]" in render(found) and "\x1b" not in render(found)
    assert r"\$x\textasciicircum{}2\$ \textbackslash{}input\{y\} 5\%" in render(found, "latex")
    assert next(csv.DictReader(io.StringIO(render(found, "csv"))))["name"] == f"'{name}"
    assert "<i>" not in render(found, "html")


def test_latex_has_booktabs_and_the_best_in_bold():
    write_result(DEV / "good", 0.9, languages=PARALLEL)
    write_result(DEV / "poor", 0.3, languages=PARALLEL)
    lines = render(leaderboard(), "latex").splitlines()
    header, _, good, poor = lines[lines.index(r"\toprule") + 1 : lines.index(r"\bottomrule")]
    assert (good.count(r"\textbf"), poor.count(r"\textbf")) == (10, 0)
    assert header.count("&") == good.count("&") == 12


def test_the_suffix_gives_the_format(toolkit):
    for name, start in {
        "a.md": "## ",
        "a.tex": "%",
        "a.csv": "board,",
        "a.json": "{",
        "a.HTML": "<!",
    }.items():
        toolkit("leaderboard", "--published", "--out", f"out/{name}")
        assert Path("out", name).read_text().startswith(start)
    assert "--format" in toolkit("leaderboard", "--published", "--out", "a.pdf", fails=True).stderr


def test_no_format_holds_a_local_path_or_a_secret(tmp_path):
    settings = {"model": f"{tmp_path}/my models/final", "api_key": "hush", "max_tokens": 7}
    write_result(
        DEV / "a", system=str(tmp_path / "mine"), settings=settings, models={str(tmp_path / "m"): "1"}
    )
    found = leaderboard(DEV.absolute())
    assert found[0].entries[0].provenance["settings"] == {"model": "final", "max_tokens": 7}
    for format in FORMATS:
        assert not re.search(f"{tmp_path.name}|hush", render(found, format))
    paths = [r"C:\Users\me\model", "~/me/model/", "../me/model", "rows of /home/me/model", "org/model"]
    assert public(paths) == ["model", "model/", "model", "rows of model", "org/model"]


def test_a_page_without_references_withholds_outputs_that_repeat_them():
    write_result(DEV / "honest")
    write_result(DEV / "copy", output=source)
    write_result(DEV / "human", output=reference)
    write_result(DEV / "loud", output=lambda *row: f"Well,  {reference(*row).upper()}!")
    write_result(DEV / "shifted", output=lambda lang, index: reference(lang, (index + 1) % 20) + ".")
    found = leaderboard()
    assert reference("en", 3) in str(page_texts(render(found, "html"))["en"]["references"])
    page = render(found, "html", references=False)
    texts = page_texts(page)
    assert "polite" not in f"{page}{texts}".lower()
    assert [sum(map(bool, row)) for row in texts["en"]["outputs"]] == [2] * 20


@pytest.mark.parametrize("change", [Path.unlink, lambda path: write_table(path, [("a", "b", "en")])])
def test_references_that_are_gone_or_changed(change):
    write_result(DEV / "human", output=reference)
    change(DEV / "references.tsv")
    assert page_texts(render(leaderboard(), "html"))["en"]["references"] == [[]] * 20
    assert page_texts(render(leaderboard(), "html", references=False)) == {}


def test_published_results_stand_apart(boards):
    write_result(DEV / "mine")
    automatic, _, _, manual = boards("--published")
    entries = by_name(automatic)
    assert (entries["ylmmcl"]["avg_p"], entries["ylmmcl"]["avg_np"]) == (0.612, 0.471)
    assert entries["ducanhhbtt"]["ranks"] == {"AvgP": 1, "AvgNP": 1}
    assert entries["Human References"]["ranks"]["AvgP"] is by_name(manual)["dkenco"]["avg_p"] is None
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
    write_result(DEV / "b", seed=1)
    checks = [f"{command} {DEV.as_posix()}/a" for command in ("validate", "pack")]
    boards = [f"leaderboard submissions --published --format {format}" for format in FORMATS]
    code = f"""import sys; sys.path.insert(0, {str(ROOT)!r}); from toolkit.cli import cli
for command in sys.argv[1:]:
    cli(command.split(), standalone_mode=False)
    assert not {{"torch", "transformers", "pandas"}} & set(sys.modules), command"""
    commands = ["--help", "list", *checks, *boards, "compare a b"]
    subprocess.run([sys.executable, "-c", code, *commands], check=True, stdout=subprocess.DEVNULL)
