"""Time the LLM judge beside transformers' `generate`, on the same model, prompts and rows."""

import time
from collections.abc import Callable
from typing import Any

import click
import torch

from evaluation import Scorer
from evaluation.metrics import Triple
from evaluation.protocols import MetricChoice, Protocol
from toolkit.sources.splits import load_split

_PEER_BATCH = 8


def timed(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


@click.command()
@click.option("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", show_default=True)
@click.option("--rows", default=16, show_default=True, help="English dev rows, each with its reference.")
def main(model: str, rows: int) -> None:
    choice = MetricChoice(kind="judge", settings={"model": model, "question": "toxicity"})
    scorer = Scorer(Protocol(name="judge", metrics={"sta": choice}, factors=("sta",)), cache=False)
    judge = scorer.metrics["sta"]
    chat = scorer.pool.loaded(judge.judge).chat
    dev = load_split("dev")
    pairs = zip(dev.rows, dev.outputs or (), strict=True)
    triples = [Triple(row.text, text, None, row.lang) for row, text in pairs if row.lang == "en"][:rows]

    @torch.inference_mode()
    def generate() -> None:
        """The peer gets just the tokens that the longest option and an end token need."""
        tokenizer = chat.tokenizer
        longest = max(len(tokenizer.tokenize(option)) for option in judge.question.options)
        prompts = [chat.encode(judge.question.about(triple.input, triple.output)) for triple in triples]
        for start in range(0, len(prompts), _PEER_BATCH):
            batch = {"input_ids": prompts[start : start + _PEER_BATCH]}
            padded = tokenizer.pad(batch, padding_side="left", return_tensors="pt")
            padded = padded.to(chat.backbone.model.device)
            chat.backbone.model.generate(**padded, max_new_tokens=longest + 1, do_sample=False)

    ours, peer = timed(lambda: scorer.measure(triples)), timed(generate)
    print(
        f"{len(triples)} questions, in CPU time: toolkit {ours:.1f} s, generate {peer:.1f} s ({peer / ours:.1f}x)"
    )


if __name__ == "__main__":
    main()
