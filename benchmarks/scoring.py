"""Time `toolkit score` beside the official procedure, with random weights at the real sizes, on the CPU.

tox -e peers    # once, for the official code's environment
PEER_PYTHON=.tox/reference/bin/python python -m benchmarks.scoring FOLDER
"""

import json
import os
import random
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import click
import torch
from transformers import AutoTokenizer

import toolkit
from benchmarks import random_scorers
from benchmarks.probe import time_command
from evaluation import Scorer
from evaluation.metrics import Triple
from toolkit.sources.splits import load_split
from toolkit.tables import Table, format_table


def time_official(command: list[str]) -> str:
    """It runs in another environment. `ru_maxrss` starts from this process's peak, which is far lower."""
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return f"{time.perf_counter() - started:.0f} s, {peak / 1024:,.0f} MB"


def ceiling_seconds(models: Path, triples: list[Triple]) -> float:
    """The encoders' matrix products for each distinct text, unpadded, at this machine's best measured rate."""
    left, right = torch.randn(2048, 1024), torch.randn(4096, 1024)
    fastest = float("inf")
    for operand in [left, left.to_mkldnn()] * 20:  # MKL, and oneDNN
        started = time.perf_counter()
        torch.nn.functional.linear(operand, right)
        fastest = min(fastest, time.perf_counter() - started)
    rate = 2 * left.numel() * len(right) / fastest

    texts = list({text for triple in triples for text in triple[:3]})
    labse, sta, encoder = (
        dict(zip(texts, map(len, AutoTokenizer.from_pretrained(models / name)(texts).input_ids), strict=True))
        for name in ("labse", "sta", "encoder")
    )
    passes = {p for i, o, r, _ in triples for p in ((o, i), (o, r), (o, i, r))}
    xcomet = sum(1 + sum(encoder[text] - 1 for text in segments) for segments in passes)
    base, large = 24 * 12 * 768**2, 24 * 24 * 1024**2  # operations a token
    operations = base * (sum(labse.values()) + xcomet) + large * sum(sta.values())
    click.echo(f"matrix products: {operations / 1e12:.1f} TFLOP, at best {rate / 1e9:.0f} GFLOPS")
    return operations / rate


@click.command()
@click.argument("models", type=click.Path(path_type=Path))
@click.option("--rows", default=160, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Chooses the dev rows.")
@click.option("--peer/--no-peer", default=True, help="Run the official procedure too.")
def main(models: Path, rows: int, seed: int, peer: bool) -> None:
    """MODELS is a folder for the random checkpoints (3.4 GB), which later runs reuse."""
    protocol = models / "random.toml"
    if not protocol.exists():
        random_scorers.build(models, real_size=True)
    dev, chance = load_split("dev"), random.Random(seed)
    references = dev.select(sorted(chance.sample(range(len(dev.rows)), rows)))
    assert references.outputs
    deleted = toolkit.load_system("delete").submit(references.rows)
    outputs = {
        "references": references.outputs,
        "first": [text or row.text for text, row in zip(deleted, references.rows, strict=True)],
        # No output in common with the first, so only the inputs and references are in the cache.
        "second": [row.text[:-3] or "." for row in references.rows],
    }
    columns = zip(references.rows, outputs["first"], references.outputs, strict=True)
    triples = [Triple(row.text, output, reference, row.lang) for row, output, reference in columns]

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        for name, texts in outputs.items():
            (work / f"{name}.tsv").write_text(
                format_table(Table(name, references.rows, texts)), encoding="utf-8"
            )
        (work / "rows.json").write_text(json.dumps([triple[:3] for triple in triples]))
        # Hashing local weights is paid once for a folder, and never for a model from the Hub.
        os.environ["TOOLKIT_CACHE"] = str(work / "cache")
        click.echo(Scorer(protocol).revisions)
        ceiling = ceiling_seconds(models, triples)
        click.echo(f"{'ceiling':28}{ceiling:7.1f} s")

        score = ["score", "--device", "cpu", "--protocol", str(protocol)]
        score += ["--references", str(work / "references.tsv"), "--out", str(work / "results")]
        jobs = {
            "cold": [*score, str(work / "first.tsv")],
            "second submission": [*score, str(work / "second.tsv")],
            "already scored": [*score, str(work / "first.tsv")],
        }
        for name, command in jobs.items():
            click.echo(f"{name:28}{time_command(command, cpu=False)}")
        if peer:
            command = random_scorers.official("score", models, work / "rows.json", work / "official.json")
            click.echo(f"{'official':28}{time_official(command)}")
            parts = json.loads((work / "official.json").read_text())["seconds"]
            click.echo("official, loading aside: " + ", ".join(f"{k} {v:.0f} s" for k, v in parts.items()))


if __name__ == "__main__":
    main()
