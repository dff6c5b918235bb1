"""Time a trained Tatoxa beside the direct method, on `train` rows in fp32, with the models loaded.

    python -m benchmarks.tatoxa --recipe small --rows 3

The direct method calls transformers' `generate` for each adapter, then both rankers on every candidate.
"""

import time
from typing import Any

import click
import numpy as np
from peft import PeftModel
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, set_seed

from toolkit import Row, Runtime, detox, load_system
from toolkit.base.settings import parse_settings
from toolkit.sources.splits import load_split


class Direct:
    def __init__(self, system: Any) -> None:
        self.system, runtime = system, system.runtime
        first = system.trained_dir / "adapter1"
        base = runtime.checkpoint(system.adapters.source)
        self.tokenizer = AutoTokenizer.from_pretrained(base)
        backbone = AutoModelForSeq2SeqLM.from_pretrained(
            base, dtype=runtime.dtype(generating=True), use_kernels=False
        )
        self.model = PeftModel.from_pretrained(backbone, first, "adapter1")
        for name in system.adapters.names[1:]:
            self.model.load_adapter(system.trained_dir / name, name)
        self.model.to(runtime.torch_device).eval()
        embedder = runtime.checkpoint(system.settings.ranking.embedder)
        self.embedder = SentenceTransformer(str(embedder), device=str(runtime.torch_device))

    def generate(self, row: Row) -> list[str]:
        how, candidates = self.system.settings.decoding, []
        options = how.model_dump(include={"temperature", "top_k", "top_p", "max_new_tokens"})
        inputs = self.tokenizer(self.system.adapters.settings.prompt + row.text, return_tensors="pt").to(
            self.model.device
        )
        for name in self.system.adapters.names:
            self.model.set_adapter(name)
            ids = self.model.generate(**inputs, do_sample=True, num_return_sequences=how.samples, **options)
            candidates += self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        return [text for text in candidates if text.strip()]

    def choose(self, row: Row, candidates: list[str]) -> str:
        classify, _ = self.system.ranker.loaded
        neutrality = classify([Row(text, row.lang) for text in candidates])
        vectors = self.embedder.encode([row.text, *candidates], normalize_embeddings=True)
        scores = self.system.settings.ranking.score(neutrality, (vectors[1:] @ vectors[0]).clip(0, 1))
        return candidates[np.argmax(scores)]


@click.command(help=__doc__)
@click.option("--recipe", default="small")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE")
@click.option("--rows", "count", default=3)
@click.option("--device", default="cpu")
def main(recipe: str, assignments: tuple[str, ...], count: int, device: str) -> None:
    # The direct method cannot split a long input, so neither side does.
    settings = {"decoding.samples": 60, "decoding.max_input_tokens": 256} | parse_settings(assignments)
    system: Any = load_system("tatoxa", recipe, settings, Runtime(device, "fp32"))
    (lang,) = system.languages
    rows = [row for row in load_split("train").rows if row.lang == lang][:count]
    direct = Direct(system)
    detox(system, ["a"], lang)
    set_seed(0)

    start = time.perf_counter()
    detox(system, [row.text for row in rows], lang)
    ours = time.perf_counter() - start

    start = time.perf_counter()
    pools = list(map(direct.generate, rows))
    generating = time.perf_counter() - start
    winners = list(map(direct.choose, rows, pools))
    theirs = time.perf_counter() - start

    start = time.perf_counter()
    ranked = system.ranker.rank(rows, pools)
    ranking = time.perf_counter() - start
    same = sum(pool[0].text == text for pool, text in zip(ranked, winners, strict=True))
    embedded = sum(candidate.similarity is not None for pool in ranked for candidate in pool)
    click.echo(
        f"{len(rows)} rows: toolkit {ours:.1f} s, direct {theirs:.1f} s ({theirs / ours:.1f}x)\n"
        f"The direct method generates for {generating:.1f} s and ranks for {theirs - generating:.1f} s.\n"
        f"Of its {sum(map(len, pools))} candidates, {sum(map(len, ranked))} are distinct. The toolkit embeds "
        f"{embedded} in {ranking:.1f} s, and picks the same winner in {same} of {len(rows)} rows."
    )


if __name__ == "__main__":
    main()
