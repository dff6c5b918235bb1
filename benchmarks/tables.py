"""Time reading beside pandas, and `validate` and `pack`, in processor time: python -m benchmarks.tables"""

import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas

from benchmarks.interfaces import write_tables
from toolkit import pack, read_table, validate

JOBS: dict[str, Callable[[Path], object]] = {
    "read_table": read_table,
    "pandas": lambda path: pandas.read_csv(path, sep="\t"),
    "pandas, as lists": lambda path: [cells.tolist() for _, cells in pandas.read_csv(path, sep="\t").items()],
    "validate": lambda path: validate(path, input=path),
    "pack": lambda path: pack(path, input=path),
}

print("rows", *JOBS, sep="\t")
with tempfile.TemporaryDirectory() as root:
    for count in (10, 9_000, 90_000):
        folder = Path(root, str(count))
        write_tables(folder, count)
        timers = (
            timeit.Timer(partial(job, folder / "a.tsv"), "gc.enable()", time.process_time)
            for job in JOBS.values()
        )
        print(count, *(f"{1000 * min(timer.repeat(3, 1)):.1f} ms" for timer in timers), sep="\t")
