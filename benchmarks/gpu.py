"""Check that a device agrees with the CPU, then time scoring and three systems beside stock transformers.

    python -m benchmarks.gpu FOLDER

FOLDER receives random checkpoints at the real sizes (13 GB), which later runs reuse. Nothing is downloaded.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer

from benchmarks.generation import with_transformers
from benchmarks.precision import TimedPool, timed_scorer
from benchmarks.random_models import RandomModels
from benchmarks.tatoxa import Direct
from evaluation.metrics import Triple
from evaluation.xcomet import XComet
from toolkit import Row, Runtime, detox, load_system
from toolkit.generation.rewriter import Rewriter
from toolkit.generation.settings import Decoding
from toolkit.models.encoders import Embedder, ToxicityClassifier
from toolkit.models.loading import free_memory

TOLERANCE = 1e-4
# The rows that the toolkit is timed on, and those for the slower stock code.
ROWS = {"scoring": (9000, 2048), "mt0": (2048, 128), "lg_classifier": (2048, 512), "tatoxa": (128, 8)}
TINY_ROWS = (6, 2)

Work = Callable[[list[str]], object]


def triples(texts: Sequence[str]) -> list[Triple]:
    """Outputs and references that each lack a word of the input, so that no text repeats."""
    return [Triple(text, text.partition(" ")[2], text.rpartition(" ")[0], "en") for text in texts]


def answers(models: RandomModels, device: str) -> tuple[dict[str, np.ndarray], list[str]]:
    """What each model makes of a few texts in fp32: the scorers' values, and the generator's outputs."""
    runtime, folder, texts = Runtime(device, "fp32"), models.folder, models.texts(16, seed=0)
    xcomet = XComet(str(folder / "xcomet"), str(folder / "encoder"), runtime)
    values = {
        "classifier": ToxicityClassifier(folder / "sta", runtime).neutrality(texts),
        "embedder": Embedder(folder / "labse", runtime).embed(texts),
        "xCOMET": np.array([found.passes for found in xcomet.judge([row[:3] for row in triples(texts)])]),
    }
    del xcomet
    rewriter = Rewriter(folder / "tatoxa" / "base", runtime)
    searches = [Decoding(), Decoding(beams=4, groups=2, diversity_penalty=2.5), Decoding(samples=2, top_k=50)]
    return values, [text for how in searches for found in rewriter.rewrite(texts[:2], how) for text in found]


def check_agreement(models: RandomModels, device: str) -> None:
    (values, outputs), (expected, expected_outputs) = answers(models, device), answers(models, "cpu")
    gaps = {name: abs(values[name] - expected[name]).max() for name in values}
    same = sum(map(str.__eq__, outputs, expected_outputs))
    listed = ", ".join(f"{name} {gap:.0e}" for name, gap in gaps.items())
    click.echo(f"Largest differences from the CPU: {listed}. {same} of {len(outputs)} outputs are the same.")
    if max(gaps.values()) > TOLERANCE or outputs != expected_outputs:
        raise click.ClickException(f"{device} does not agree with the CPU.")


def batches(items: Sequence[Any], size: int = 32) -> Iterator[list]:
    return (list(items[start : start + size]) for start in range(0, len(items), size))


def stock_encoder(model: Any, folder: Path, device: torch.device) -> Callable[..., None]:
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    model.to(device).eval()

    @torch.inference_mode()
    def run(texts: Sequence[str], size: int = 32) -> None:
        for batch in batches(texts, size):
            encoded = tokenizer(batch, padding=True, return_tensors="pt").to(device)
            model(encoded.input_ids, attention_mask=encoded.attention_mask)[0][:, 0].cpu()

    return run


def stock_classifier(folder: Path, device: torch.device) -> Callable[..., None]:
    return stock_encoder(hf.AutoModelForSequenceClassification.from_pretrained(folder), folder, device)


def stock_scoring(folder: Path, device: torch.device) -> Work:
    """The official procedure's passes through the three encoders, without xCOMET's heads and spans."""
    embedder = SentenceTransformer(str(folder / "labse"), device=str(device))
    classify = stock_classifier(folder / "sta", device)
    deberta = hf.AutoModel.from_config(hf.AutoConfig.from_pretrained(folder / "encoder"))
    encode = stock_encoder(deberta, folder / "encoder", device)

    def score(texts: list[str]) -> None:
        rows = triples(texts)
        for column in list(zip(*rows, strict=True))[:3]:
            for batch in batches(column):
                embedder.encode(batch, show_progress_bar=False)
            classify(column)
        rows.sort(key=lambda row: len(row.input))
        for segments in ((1, 0), (1, 2), (1, 0, 2)):
            encode(["[SEP]".join(str(row[index]) for index in segments) for row in rows], 512)

    return score


def stock_system(name: str, system: Any) -> Work:
    """Plain beams stand in for mT0's diverse ones, which transformers has dropped."""
    if name == "tatoxa":
        direct = Direct(system)
        return lambda texts: [
            direct.choose(row, direct.generate(row)) for row in (Row(t, "tt") for t in texts)
        ]
    settings, device = system.settings, system.runtime.torch_device
    tokenizer = hf.AutoTokenizer.from_pretrained(settings.model)
    dtype = system.runtime.dtype(generating=True)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(settings.model, dtype=dtype, use_kernels=False).to(
        device
    )
    prompt = settings.prefixes["en"] if name == "mt0" else settings.prompt

    def rewrite(texts: list[str]) -> list[str]:
        inputs = tokenizer([prompt + text for text in sorted(texts, key=len)]).input_ids
        outputs = with_transformers(model, tokenizer, inputs, settings.decoding, 32)
        return tokenizer.batch_decode(outputs, skip_special_tokens=True)

    if name == "mt0":
        return rewrite
    gate = stock_classifier(settings.gate, device)

    def twice(texts: list[str]) -> None:
        gate(first := rewrite(texts))
        rewrite(first)

    return twice


def system_settings(folder: Path) -> dict[str, dict[str, Any]]:
    base, sta = str(folder / "tatoxa" / "base"), str(folder / "sta")
    ranking = {"ranking.classifier": sta, "ranking.embedder": str(folder / "labse")}
    return {
        "mt0": {"model": base},
        # The slowest case: the gate sends every row back.
        "lg_classifier": {"model": base, "gate": sta, "threshold": 0, "lexicon": str(folder / "lexicon.tsv")},
        "tatoxa": {"trained": str(folder / "tatoxa"), **ranking},
    }


def seconds(work: Work, models: RandomModels, rows: int) -> float:
    work(models.texts(1, seed=1))  # loads the models
    texts, start = models.texts(rows, seed=2), time.perf_counter()
    work(texts)
    return time.perf_counter() - start


def time_job(name: str, models: RandomModels, runtime: Runtime) -> str:
    rows, stock_rows = ROWS[name] if models.real_size else TINY_ROWS
    if name == "scoring":
        pool = TimedPool(runtime, time.perf_counter)
        scorer = timed_scorer(models.protocol, pool)
        click.echo(scorer.revisions)  # hashes the weights, which is a part of loading
        scored, start = triples(models.texts(rows, seed=2)), time.perf_counter()
        scorer.measure(scored)
        ours = time.perf_counter() - start - pool.loading
        stock, precision = stock_scoring(models.folder, runtime.torch_device), pool.precision
    else:
        system = load_system(name, None, system_settings(models.folder)[name], runtime)
        ours = seconds(lambda texts: detox(system, texts, "tt" if name == "tatoxa" else "en"), models, rows)
        system.forget_models()
        free_memory()
        stock, precision = stock_system(name, system), runtime.precision_chosen()
    rate, stock_rate = rows / ours, stock_rows / seconds(stock, models, stock_rows)
    return (
        f"{name}, {precision}: {rows:,} rows in {ours:.1f} s, {rate:.1f} a second; "
        f"stock {stock_rate:.1f} a second ({rate / stock_rate:.1f}x)"
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--device", default="cuda", show_default=True)
@click.option(
    "--tiny", is_flag=True, help="Tiny models and a few rows, to try the command. The times mean nothing."
)
@click.option("--job", "jobs", multiple=True, type=click.Choice(["check", *ROWS]), default=["check", *ROWS])
def main(folder: Path, device: str, tiny: bool, jobs: list[str]) -> None:
    found = Runtime(device).torch_device
    click.echo(
        f"{torch.cuda.get_device_name(found) if found.type == 'cuda' else found}, torch {torch.__version__}"
    )
    models = RandomModels(folder / ("tiny" if tiny else "real"), real_size=not tiny)
    if not models.protocol.exists():
        models.build(found)
    with tempfile.TemporaryDirectory() as os.environ["TOOLKIT_CACHE"]:
        for job in jobs:
            free_memory()
            if job == "check":
                check_agreement(models, device)
            else:
                click.echo(time_job(job, models, Runtime(device)))


if __name__ == "__main__":
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    main()
