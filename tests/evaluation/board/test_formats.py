import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from evaluation.board import leaderboard, render
from tests.boards import (
    write_result,
)
from toolkit.task.languages import LANGUAGES, PARALLEL

DEV = Path("submissions/dev")


def test_the_table_fits_80_columns_with_15_languages():
    write_result(DEV / "backtranslation", marks=["untuned"])
    write_result(DEV / ("long" * 20), limit=2)
    for chosen in ((), LANGUAGES[1:-1]):
        text = render(leaderboard(languages=chosen))
        assert max(len(line) for line in text.splitlines() if "|" not in line) <= 80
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


def test_metrics_stand_side_by_side(toolkit):
    write_result(DEV / "good", 0.9, languages=PARALLEL)
    write_result(DEV / "poor", 0.3, languages=PARALLEL)
    flags = ("--metric", "sta,sim,fl,j", "--baseline", "poor", "--title", "Our ablation")
    text = toolkit("leaderboard", *flags, "--format", "markdown").stdout
    good = leaderboard()[0].entries[0].figures
    sta, sim, fl, j = (f"**{good[metric]['AvgP'].value:.3f}" for metric in ("sta", "sim", "fl", "j"))
    assert "| Rank | System | STA | SIM | FL | J |" in text and text.startswith("## Our ablation")
    assert f"| 1 | good | {sta}↑** | {sim}** | {fl}** | {j}↑** |" in text
    lines = list(csv.DictReader(io.StringIO(toolkit("leaderboard", *flags, "--format", "csv").stdout)))
    assert [line["metric"] for line in lines] == ["sta", "sim", "fl", "j"] * 2
    assert float(lines[3]["AvgP_baseline_p"]) < 0.01


def test_arrows_leave_the_figures_in_line():
    write_result(DEV / "good", 0.9, languages=PARALLEL)
    write_result(DEV / "poor", 0.3, languages=PARALLEL)
    good, poor = (
        line for line in render(leaderboard(baseline="poor")).splitlines() if re.match(r"\d \w+ +0", line)
    )
    assert "↑" in good and [at for at, char in enumerate(good) if char == "."] == [
        at for at, char in enumerate(poor) if char == "."
    ]


def test_without_an_average_the_metrics_are_given_for_each_language():
    write_result(DEV / "a", languages=["en", "ru"], marks=["partial"])
    text = render(leaderboard(metric="sta,j"), "markdown")
    assert "### English" in text and "### Russian" in text and text.count("| 1 | a") == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_the_latex_compiles(toolkit):
    names = [
        "[a] *b* 5% $x^2$ #1 &_{~}",
        r"\input{y} <--> `'\"|",
        "Привет 模型 🦙",
        "Žižek ą «ð» İ",
        "long name " * 20,
    ]
    for number, name in enumerate(names):
        write_result(DEV / name.strip(), 0.5 + number / 10, noise=number, marks=["untuned", "odd & new"])
    for seed in range(2):
        write_result(DEV / f"mine-seed{seed}", noise=seed, system="mine", seed=seed)
    commands = [
        ("leaderboard", "submissions", "--published", "--baseline", "mine", "--title", "Мои 100% & co"),
        ("leaderboard", "--metric", "sta,sim,fl,j", "--baseline", names[2]),
        ("compare", *names[:2]),
        ("compare", *names[:4]),
        ("errors", *names[:3]),
    ]
    tables = "\\clearpage\n".join(toolkit(*command, "--format", "latex").stdout for command in commands)
    paper = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    Path("paper.tex").write_text(paper, encoding="utf-8")
    run = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"], capture_output=True
    )
    assert run.returncode == 0, re.findall(rb"(?m)^!.*", run.stdout)
