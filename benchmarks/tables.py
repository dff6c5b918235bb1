"""Time `read_table` beside pandas, in processor time: python -m benchmarks.tables"""

import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas

from benchmarks.interfaces import write_tables
from toolkit import read_table

READERS: dict[str, Callable[[Path], object]] = {
    "read_table": read_table,
    "pandas": lambda path: pandas.read_csv(path, sep="\t"),
    "pandas, as lists": lambda path: [cells.tolist() for _, cells in pandas.read_csv(path, sep="\t").items()],
}

print("rows", *READERS, sep="\t")
with tempfile.TemporaryDirectory() as root:
    for count in (10, 9_000, 90_000):
        write_tables(folder := Path(root, str(count)), count)
        timers = (
            timeit.Timer(partial(read, folder / "a.tsv"), "gc.enable()", time.process_time)
            for read in READERS.values()
        )
        print(count, *(f"{1000 * min(timer.repeat(5, 1)):.1f} ms" for timer in timers), sep="\t")
