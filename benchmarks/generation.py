"""Time the generation layer beside transformers and CTranslate2, on English dev rows.

    python -m benchmarks.generation --model FOLDER --prefix "Detoxify: "

The model should be a T5 that was tuned to detoxify: how far hypotheses overlap decides the figures.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import torch
from transformers import AutoModelForSeq2SeqLM

from toolkit import Runtime
from toolkit.generation.rewriter import Rewriter
from toolkit.generation.settings import Decoding
from toolkit.sources.splits import load_split

LIMIT = 128
# CTranslate2 has no bf16 on a CPU.
COMPUTE_TYPES = {"fp32": "float32", "bf16": "float32", "int8": "int8"}
DIVERSE = {"groups": 5, "diversity_penalty": 2.5, "repetition_penalty": 1.2, "no_repeat_ngram": 3}
# Rows, settings, and the inputs in a batch of the peers.
JOBS: dict[str, tuple[int, dict[str, Any], int]] = {
    "one": (1, {}, 1),
    "greedy": (128, {}, 64),
    "beams": (64, {"beams": 10, "early_stopping": True}, 16),
    "diverse": (64, {"beams": 10, "early_stopping": True, **DIVERSE}, 0),
    "samples": (16, {"samples": 60, "temperature": 0.7, "top_k": 50}, 4),
}


def with_transformers(model: Any, tokenizer: Any, inputs: list[list[int]], how: Decoding, size: int) -> list:
    options: dict[str, Any] = {"num_beams": how.beams, "num_return_sequences": how.kept}
    if how.beams > 1:
        options |= {"early_stopping": how.early_stopping}
    if how.samples:
        options |= {"do_sample": True, "temperature": how.temperature, "top_k": how.top_k}
    outputs = []
    for start in range(0, len(inputs), size):
        batch = tokenizer.pad({"input_ids": inputs[start : start + size]}, return_tensors="pt")
        outputs += model.generate(**batch.to(model.device), max_new_tokens=LIMIT, **options).tolist()
    return outputs[:: how.kept]


def with_ctranslate2(model: Any, tokenizer: Any, inputs: list[list[int]], how: Decoding, size: int) -> list:
    results = model.translate_batch(
        [tokenizer.convert_ids_to_tokens(ids) for ids in inputs],
        max_batch_size=size,
        beam_size=how.beams,
        num_hypotheses=how.kept,
        sampling_topk=how.top_k if how.samples else 1,
        sampling_temperature=how.temperature,
        max_decoding_length=LIMIT,
    )
    return [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]


def timed(
    clock: Callable[[], float], repeats: int, work: Callable[..., list], *arguments: Any, **options: Any
) -> tuple[float, list]:
    times = []
    for _ in range(repeats):
        start = clock()
        outputs = work(*arguments, **options)
        times.append(clock() - start)
    return min(times), outputs


@click.command(help=__doc__)
@click.option("--model", required=True)
@click.option("--prefix", default="")
@click.option("--device", default="cpu")
@click.option("--precision", default="fp32", type=click.Choice(list(COMPUTE_TYPES)))
@click.option("--cpu-time", is_flag=True, help="Count CPU seconds, for a machine that is busy.")
@click.option("--job", "jobs", multiple=True, type=click.Choice(list(JOBS)), default=list(JOBS))
@click.option("--repeats", default=2, help="Report the best of so many runs. transformers runs once.")
@click.option("--skip-transformers", is_flag=True, help="It takes most of the time.")
def main(
    model: str,
    prefix: str,
    device: str,
    precision: str,
    cpu_time: bool,
    jobs: list[str],
    repeats: int,
    skip_transformers: bool,
) -> None:
    import ctranslate2

    runtime, clock = Runtime(device, precision), time.process_time if cpu_time else time.perf_counter
    rewriter, folder = Rewriter(model, runtime), runtime.checkpoint(model)
    codec, exact = rewriter.codec, None if precision == "fp32" else Rewriter(model, Runtime(device, "fp32"))
    english = [row.text for row in load_split("dev").rows if row.lang == "en"]
    with tempfile.TemporaryDirectory() as scratch:
        converted = ctranslate2.converters.TransformersConverter(str(folder)).convert(
            str(Path(scratch, "ct2"))
        )
        translator = ctranslate2.Translator(
            converted,
            runtime.torch_device.type,
            compute_type=COMPUTE_TYPES[precision],
            intra_threads=torch.get_num_threads(),
        )
    peers = {"CTranslate2": (with_ctranslate2, translator, repeats)}
    if not skip_transformers:
        stock = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32, use_kernels=False).to(
            runtime.torch_device
        )
        peers["transformers"] = (with_transformers, stock, 1)

    for job in jobs:
        rows, settings, size = JOBS[job]
        decoding = Decoding(max_new_tokens=LIMIT, **settings)
        # The peers get their inputs tokenised and sorted for free.
        texts = sorted(english[:rows], key=lambda text: len(codec.encode(text)))
        inputs = [codec.encode(text, prefix) for text in texts]
        seconds, ours = timed(clock, repeats, rewriter.rewrite, texts, decoding, prefix=prefix)
        report = f"{job}, {rows} rows: toolkit {seconds:.2f} s"
        if exact:  # from here on, outputs are compared with those in fp32
            slower, expected = timed(clock, 1, exact.rewrite, texts, decoding, prefix=prefix)
            same = sum(own[0] == other[0] for own, other in zip(ours, expected, strict=True))
            report += f" ({same} outputs the same); in fp32 {slower:.2f} s ({slower / seconds:.1f}x)"
            ours = expected
        for name, (run, peer, times) in peers.items() if size else ():
            theirs, outputs = timed(clock, times, run, peer, codec.tokenizer, inputs, decoding, size)
            same = sum(
                codec.decode(ids, text) == own[0] for ids, text, own in zip(outputs, texts, ours, strict=True)
            )
            agreement = "" if decoding.samples else f", {same} outputs the same"
            report += f"; {name} {theirs:.2f} s ({theirs / seconds:.1f}x{agreement})"
        click.echo(report)


if __name__ == "__main__":
    main()
