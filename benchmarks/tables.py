"""Time `read_table` beside pandas on real rows: python benchmarks/tables.py"""

import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas

from toolkit import Row, Table, format_table, read_table
from toolkit.splits import load_split


def best_seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, "gc.enable()", number=1, repeat=3))


def main() -> None:
    test = load_split("test").rows
    print("rows\tread_table\tpandas.read_csv\ttoolkit validate\tpython with pandas.read_csv")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.tsv"
        validate = [sys.executable, "-m", "toolkit", "validate", path, "--input", path]
        script = [sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1], sep='\\t')", path]
        run = partial(subprocess.run, check=True, capture_output=True)
        for count in (10, 9_000, 90_000):
            rows = [Row(f"{text} {copy}", lang) for copy in range(10) for text, lang in test][:count]
            table = Table("", rows, [f"{row.text}." for row in rows])
            path.write_bytes(format_table(table).encode())
            jobs: list[Callable[[], object]] = [
                partial(read_table, path),
                partial(pandas.read_csv, path, sep="\t"),
                partial(run, validate),
                partial(run, script),
            ]
            print(count, *(f"{best_seconds(job):.4f} s" for job in jobs), sep="\t")


if __name__ == "__main__":
    main()
