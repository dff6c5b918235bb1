"""Time scoring in each precision, and measure how far the scores move from those in fp32.

    python -m benchmarks.precision --protocol pan25 --rows 100

It scores the Delete baseline on `holdout`, with an empty cache.
"""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

import toolkit
from evaluation import Scorer
from evaluation.metrics import Model, ModelPool, Triple
from evaluation.protocols import Protocol
from toolkit import Runtime
from toolkit.sources.splits import load_split


class TimedPool(ModelPool):
    """Keeps each model's loading apart from its work."""

    def __init__(self, runtime: Runtime, clock: Callable[[], float]) -> None:
        super().__init__(runtime)
        self.clock, self.loading = clock, 0.0
        self.working: defaultdict[str, float] = defaultdict(float)

    def _run(self, model: Model, revision: str, chunk: list[Any]) -> list[bytes]:
        start = self.clock()
        self.loaded(model)
        loaded = self.clock()
        answers = super()._run(model, revision, chunk)
        self.loading += loaded - start
        self.working[model.label] += self.clock() - loaded
        return answers


def timed_scorer(protocol: Protocol | str | Path, pool: TimedPool) -> Scorer:
    scorer = Scorer(protocol, pool.runtime)
    scorer.pool, scorer.metrics = pool, scorer.protocol.build(pool)
    return scorer


@click.command(help=__doc__)
@click.option("--protocol", default="pan25", show_default=True)
@click.option("--rows", default=100, show_default=True, help="For each language.")
@click.option("--device", default="cpu", show_default=True)
@click.option("--precision", "lower", multiple=True, default=["bf16", "int8"], show_default=True)
def main(protocol: str, rows: int, device: str, lower: list[str]) -> None:
    table = load_split("holdout").first(rows)
    assert table.outputs
    deleted = toolkit.load_system("delete").submit(table.rows)
    triples = [
        Triple(row.text, output or row.text, reference, row.lang)
        for row, output, reference in zip(table.rows, deleted, table.outputs, strict=True)
    ]
    languages = np.array([row.lang for row in table.rows])
    on_cpu = Runtime(device).torch_device.type == "cpu"
    scores = {}
    for precision in ("fp32", *lower):
        with tempfile.TemporaryDirectory() as os.environ["TOOLKIT_CACHE"]:
            clock = time.process_time if on_cpu else time.perf_counter
            pool = TimedPool(Runtime(device, precision), clock)
            measured = timed_scorer(protocol, pool).measure(triples)
        scores[precision] = {"p": measured["p_neutral"]} | {
            name: measured[name] for name in ("sta", "sim", "fl", "j")
        }
        parts = ", ".join(f"{metric} {seconds:.1f}" for metric, seconds in pool.working.items())
        total, unit = sum(pool.working.values()), "CPU-s" if on_cpu else "s"
        click.echo(f"{precision}: {total:.1f} {unit} ({parts}), and {pool.loading:.1f} to load")
        for name, values in scores[precision].items() if precision != "fp32" else ():
            drift = values - scores["fp32"][name]
            worst = max(abs(drift[languages == lang].mean()) for lang in set(languages))
            click.echo(
                f"  {name:4} all rows {drift.mean():+.4f}, worst language {worst:.4f}; "
                f"a row {abs(drift).mean():.4f} on average, {abs(drift).max():.4f} at most"
            )


if __name__ == "__main__":
    main()
