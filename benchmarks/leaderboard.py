"""Time `toolkit leaderboard` on 50 submissions of 9,000 rows, beside SciPy's paired test, and open the page.

python -m benchmarks.leaderboard [SUBMISSIONS] [ROWS_A_LANGUAGE]
"""

import os
import random
import shutil
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from benchmarks.probe import time_command
from evaluation.statistics import RESAMPLES
from tests.boards import write_result
from toolkit.task.languages import LANGUAGES, PARALLEL

# Made-up words in scripts of one, two and three bytes a letter, so that texts weigh what real ones do.
ALPHABETS = {"am": 0x1200, "ar": 0x627, "hi": 0x915, "zh": 0x4E00, "ja": 0x3042, "he": 0x5D0}
ALPHABETS |= dict.fromkeys(("ru", "uk", "tt"), 0x430)


@cache
def words(lang: str, index: int) -> list[str]:
    draw, first = random.Random(f"{lang}{index}"), ALPHABETS.get(lang, ord("a"))
    return ["".join(chr(first + draw.randrange(20)) for _ in range(draw.randint(2, 8))) for _ in range(13)]


def build(root: Path, submissions: int, rows: int) -> None:
    draw = random.Random(0)

    def source(lang: str, index: int) -> str:
        return " ".join(words(lang, index))

    def rewrite(lang: str, index: int) -> str:
        kept, at = words(lang, index), draw.randrange(12)
        return " ".join([*kept[:at], draw.choice(words(lang, draw.randrange(rows))), *kept[at + 2 :]])

    def reference(lang: str, index: int) -> str:
        return rewrite(lang, index)

    for number in range(submissions):
        texts = {"source": source, "output": rewrite, "reference": reference}
        write_result(root / f"system-{number}", 0.6 + number / 250, noise=number, n=rows, **texts)


def time_board(root: Path, out: Path, *flags: str) -> None:
    cost = time_command(["leaderboard", root, "--out", out, *flags], cpu=True)
    print(f"{out.name:<12}{cost}, file {out.stat().st_size / 1e6:.1f} MB", *flags)


def time_page(page: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("tbody tr")
        opened = time.perf_counter()
        tab.click("text=Show sentences")
        tab.wait_for_selector("article")
        print(
            f"The page opens in {opened - start:.2f} s, its sentences in {time.perf_counter() - opened:.2f} s"
        )


def time_scipy(submissions: int, rows: int) -> None:
    import numpy as np
    from scipy.stats import permutation_test

    differences = np.random.default_rng(0).normal(size=rows * len(PARALLEL))
    start = time.process_time()
    permutation_test((differences,), np.mean, permutation_type="samples", n_resamples=RESAMPLES, batch=200)
    seconds, pairs = time.process_time() - start, submissions * (submissions - 1) // 2
    print(f"SciPy tests one pair's AvgP in {seconds:.2f} s, so {seconds * pairs:.0f} s for {pairs} pairs")


def main(submissions: int = 50, rows: int = 600) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        os.environ["TOOLKIT_CACHE"] = str(root / "cache")  # which holds the receipts of the made-up scores
        build(root, submissions, rows)
        print(f"{submissions} submissions of {rows * len(LANGUAGES):,} rows")
        for name in ("board.txt", "board.json", "board.html"):
            time_board(root, root / name)
        time_board(root, root / "whole.html", "--private-references")
        if shutil.which("chromium"):
            time_page(root / "board.html")
    time_scipy(submissions, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
