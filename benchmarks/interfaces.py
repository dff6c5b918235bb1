"""Time what users call, as a command and in Python, and print Markdown: python -m benchmarks.interfaces"""

import argparse
import json
import os
import random
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.probe import time_call, time_command
from benchmarks.tiny_scorers import build_scorers
from tests.tiny import tiny_t5
from toolkit import Row, Table, format_table, run
from toolkit.base.files import ROOT
from toolkit.sources.splits import load_split

# The most rows that a job is given, as a command and in Python. Beyond them it would take minutes.
Sizes = tuple[int, int]
ALL, MOST, FEW, NONE = (90_000, 90_000), (90_000, 9_000), (9_000, 9_000), (10, 0)


class Job(NamedTuple):
    command: str | None
    call: str | None = None
    most_rows: Sizes = ALL
    cold: bool = False  # starts without the scores that earlier jobs cached


def running(system: str, most_rows: Sizes = ALL) -> Job:
    return Job(f"run {system} --input inputs.tsv", f"run({system!r}, input='inputs.tsv')", most_rows)


def scoring(protocol: str, table: str, most_rows: Sizes, cold: bool = False) -> Job:
    command = f"score {table} --references references.tsv --protocol ../{protocol}.toml"
    call = f"score({table!r}, references='references.tsv', protocol='../{protocol}.toml')"
    return Job(command, call, most_rows, cold)


QUICK = "--references references.tsv --protocol ../quick.toml"
# In order: later jobs use the results of earlier ones.
JOBS = {
    "`--help`": Job("--help", most_rows=NONE),
    "`list`": Job("list", most_rows=NONE),
    "`read_table`": Job(None, "read_table('a.tsv')"),
    "`validate`": Job("validate a.tsv --input inputs.tsv", "validate('a.tsv', input='inputs.tsv')"),
    "`pack`": Job("pack a.tsv --input inputs.tsv", "pack('a.tsv', input='inputs.tsv')"),
    "`run duplicate`": running("duplicate"),
    "`run delete`": running("delete"),
    "`run editor`": running("editor", MOST),
    "`run mt0`, tiny, greedy": running("../greedy", FEW),
    "`detox delete`": Job("detox delete --lang en", "detox('delete', list(sys.stdin), 'en')"),
    "`score`, `pan25` rules": scoring("pan25", "a.tsv", FEW, cold=True),
    "`score`, `quick` rules": scoring("quick", "a.tsv", MOST, cold=True),
    "`score`, again": scoring("quick", "a.tsv", MOST),
    "`score --rows`": Job(f"score a.tsv {QUICK} --rows rows.tsv"),
    "`score`, outputs cached": scoring("quick", "b.tsv", MOST),
    "`compare`": Job("compare a b", "compare('a', 'b')", MOST),
    **{
        f"`leaderboard`, {format}": Job(
            f"leaderboard --protocol quick-custom --format {format}",
            f"render(leaderboard(protocol='quick-custom'), {format!r})",
            MOST,
        )
        for format in ("table", "markdown", "latex", "csv", "json", "html")
    },
    "`combine`": Job(
        "combine a.tsv b.tsv inputs.tsv --protocol ../quick.toml",
        "combine(['a.tsv', 'b.tsv', 'inputs.tsv'], {'protocol': '../quick.toml'})",
        FEW,
    ),
}


def write_tables(folder: Path, count: int) -> None:
    """Distinct inputs spliced from the halves of two real ones, and rewrites that each lack a stretch."""
    draw, real = random.Random(0), load_split("test").rows
    rows: dict[Row, None] = {}
    while len(rows) < count:
        at = draw.randrange(len(real))
        (one, lang), (other, _) = real[at], real[at - at % 600 + draw.randrange(600)]
        rows[Row(one[: len(one) // 2 + 1] + other[len(other) // 2 :], lang)] = None
    inputs = sorted(rows, key=lambda row: row.lang)

    def rewrite(text: str) -> str:
        at = draw.randrange(len(text))
        return f"{text[:at]}{text[at + 6 :]}."

    a, references = ([rewrite(row.text) for row in inputs] for _ in range(2))
    b = [draw.choice(texts) for texts in zip(a, references, strict=True)]
    folder.mkdir()
    for name, outputs in {
        "a": a,
        "b": b,
        "references": references,
        "inputs": [row.text for row in inputs],
    }.items():
        (folder / f"{name}.tsv").write_bytes(format_table(Table("", inputs, outputs)).encode())
    (folder / "lines.txt").write_bytes("".join(" ".join(row.text.split()) + "\n" for row in inputs).encode())


def prepare(root: Path) -> None:
    """The tiny models, and a cache that holds the lexicon, as it does after a first run."""
    os.environ["TOOLKIT_CACHE"] = str(root / "cache")
    build_scorers(root, [row.text for row in load_split("test").rows])
    run("delete", split="sample", out=root / "first")
    card = shutil.copytree(ROOT / "baselines" / "mt0", root / "greedy") / "system.toml"
    model = json.dumps(str(tiny_t5(root / "t5")))
    decoding = "beams = 1, groups = 1, diversity_penalty = 0"
    with card.open("a", encoding="utf-8") as file:
        file.write(f"\n[recipes.paper]\nmodel = {model}\ndecoding = {{ {decoding} }}\n")


def measure(job: Job, folder: Path, in_python: bool, cpu: bool) -> str:
    if job.cold or not (folder / "cache").exists():
        shutil.rmtree(folder / "cache", ignore_errors=True)
        shutil.copytree(folder.parent / "cache", folder / "cache")
    environment = os.environ | {"TOOLKIT_CACHE": str(folder / "cache"), "PYTHONPATH": str(ROOT)}
    with (folder / "lines.txt").open() as lines:
        options = {"cwd": folder, "env": environment, "stdin": lines}
        if in_python:
            return time_call(str(job.call), cpu, **options)
        return time_command(str(job.command).split(), cpu, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10, 9_000, 90_000])
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a machine with other load")
    parser.add_argument("--all", action="store_true", help="the slowest commands at every size too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        prepare(root)
        for in_python, title in ((False, "command"), (True, "Python")):
            folders = {count: root / f"{title}-{count}" for count in options.rows}
            for count, folder in folders.items():
                write_tables(folder, count)
            print(f"\n| {title} |", *(f"{count:,} rows |" for count in folders))
            print("|---|" + "--:|" * len(folders))
            for label, job in JOBS.items():
                if job[in_python] and re.search(options.only, label):
                    most = (
                        max(folders)
                        if options.all and not in_python and job.call
                        else job.most_rows[in_python]
                    )
                    cells = (
                        measure(job, folder, in_python, options.cpu) if count <= most else ""
                        for count, folder in folders.items()
                    )
                    print(f"| {label} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
