"""Stages 1 to 3: adapt a translator, translate the source language's pairs, and filter them."""

import random
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from toolkit import System, ToolkitError
from toolkit.base.console import note, warn
from toolkit.base.files import Stored, digest
from toolkit.generation.rewriter import Rewriter
from toolkit.generation.text import Codec
from toolkit.models.encoders import Embedder
from toolkit.models.loading import load_tokenizer
from toolkit.sources.checkpoints import resolve
from toolkit.sources.records import DataRecord, ModelRecord
from toolkit.task.languages import language
from toolkit.task.rows import normalise
from toolkit.training.leaks import drop_leaks
from toolkit.training.memo import Memo
from toolkit.training.pairs import drop_too_long, hold_back, load_pairs
from toolkit.training.record import started_from
from toolkit.training.trainer import fine_tune

from .corpus import load_corpus
from .settings import TatoxaSettings

DATA = "data"  # the one subfolder that holds data set text
TRANSLATED, FILTERED = "translated.json", "filtered.json"
_HELD_OUT = 500  # the most sentences that choose the checkpoint, and as many again that measure chrF


class Translation(BaseModel):
    """Each field has the toxic side first, then the neutral one."""

    original: tuple[str, str]
    translated: tuple[str, str]  # empty where the translator gave nothing usable
    similarity: list[float] = []  # as far as it was needed


class Translations(Stored):
    identity: str  # a hash of all that went into the stage
    lang: str
    sources: list[DataRecord]
    results: dict[str, Any]
    pairs: list[Translation]
    dropped: dict[str, list[Translation]] = {}  # by reason


class PairTranslator:
    def __init__(self, system: System, adapter: Path | None) -> None:
        self.settings: TatoxaSettings = system.settings
        self.runtime, self.adapters = system.runtime, {"adapted": adapter} if adapter else {}

    @cached_property
    def rewriter(self) -> Rewriter:
        return Rewriter(self.settings.translator, self.runtime, self.adapters)

    def direction(self, source: str, target: str) -> tuple[str, str, str]:
        """The prefix, and the two languages as NLLB is told them."""
        prefix = self.settings.translation_prefix
        prefix = prefix.replace("{source}", language(source).name).replace("{target}", language(target).name)
        # NLLB has no Hinglish, so adapting teaches it under the code of one of its parents.
        borrowed = {"hin": "en" if "hi" in (source, target) else "hi"}
        return prefix, borrowed.get(source, source), borrowed.get(target, target)

    def translate(self, texts: Sequence[str], source: str, target: str, adapted: bool = True) -> list[str]:
        prefix, source, target = self.direction(source, target)
        adapter = "adapted" if adapted and self.adapters else None
        return self.rewriter.translate(
            texts, self.settings.translation, source, target, prefix=prefix, adapter=adapter
        )


class Aligned(NamedTuple):
    target: str  # first, because the leak guard and the split go by the first text
    source: str
    lang: str


def adapt(system: System) -> None:
    settings: TatoxaSettings = system.settings
    runtime = system.runtime
    if settings.corpus == ["none"]:
        note(f"Without a corpus, {settings.translator} translates as it is.")
        return
    name, sentences = load_corpus(settings)
    if 0 < settings.max_sentences < len(sentences):
        sentences = random.Random(runtime.seed).sample(sentences, settings.max_sentences)
    aligned = [Aligned(target, source, settings.target) for source, target in sentences]
    aligned, corpus = drop_leaks(aligned, name, all_of_dev=settings.all_of_dev)
    share = min(0.1, _HELD_OUT / max(1, len(aligned)))
    rest, held_out = hold_back(aligned, share, runtime.seed)
    train, validation = (
        _in_both_directions(system, part) for part in hold_back(rest, share, runtime.seed + 1)
    )
    results = fine_tune(
        settings.translator,
        "seq2seq",
        train,
        validation,
        settings.translator_training,
        system.trained_dir / "translator",
        runtime,
        data=[corpus],
        usage=_usage(settings),
        measure=partial(_chrf_before_and_after, system, held_out),
    ).results
    for way, scores in results["chrf"].items():
        report = warn if scores["after"] < scores["before"] else note
        report(
            f"chrF {way} on {results['held_out']:,} held-out sentences: "
            f"{scores['before']:.1f} before, {scores['after']:.1f} after."
        )


def _usage(settings: TatoxaSettings) -> dict[str, Any]:
    return {
        "languages": [settings.source, settings.target],
        "translation_prefix": settings.translation_prefix,
    }


def _in_both_directions(system: System, sentences: Sequence[Aligned]) -> list[dict[str, list[int]]]:
    settings: TatoxaSettings = system.settings
    codec = Codec(load_tokenizer(settings.translator, system.runtime))
    direction = PairTranslator(system, None).direction

    def example(text: str, translation: str, source: str, target: str) -> dict[str, list[int]]:
        prefix, source, target = direction(source, target)
        return {
            "input_ids": codec.encode(text, prefix, source),
            "labels": codec.encode(translation, "", target),
        }

    examples = []
    for item in sentences:
        examples.append(example(item.source, item.target, settings.source, settings.target))
        examples.append(example(item.target, item.source, settings.target, settings.source))
    return drop_too_long(examples, settings.translator_training.max_tokens)


def _chrf_before_and_after(system: System, held_out: Sequence[Aligned], adapter: Path) -> dict[str, Any]:
    from sacrebleu import corpus_chrf

    source, target = system.settings.source, system.settings.target
    translator, scores = PairTranslator(system, adapter), {}
    texts = {source: [item.source for item in held_out], target: [item.target for item in held_out]}
    for one, other in ((source, target), (target, source)):
        scores[f"{one}-{other}"] = {
            when: corpus_chrf(translator.translate(texts[one], one, other, adapted), [texts[other]]).score
            for when, adapted in (("before", False), ("after", True))
        }
    return {"chrf": scores, "held_out": len(held_out)}


def translate(system: System) -> None:
    settings: TatoxaSettings = system.settings
    runtime, languages = system.runtime, [settings.source, settings.target]
    folder, record = system.trained_dir / "translator", None
    if settings.corpus != ["none"]:
        record = ModelRecord.find(folder)
        if not (record and record.usage == _usage(settings) and started_from(record, settings.translator)):
            raise ToolkitError(
                f"{settings.translator} is not yet adapted to {' and '.join(languages)}. "
                "Train with --set stage=adapt first, or with --set corpus=none."
            )
    model = record.identity if record else resolve(settings.translator).revision
    how = digest([model, languages, settings.translation_prefix, settings.translation, runtime.precision])
    pairs, sources = load_pairs(
        settings.pair_sources,
        [settings.source],
        all_of_dev=settings.all_of_dev,
        limit=settings.max_pairs,
        seed=runtime.seed,
    )
    identity = digest([how, pairs, sources, runtime.seed])
    if _is_current(system, TRANSLATED, identity):
        return
    translator = PairTranslator(system, folder if record else None)
    texts = [text for pair in pairs for text in pair[:2]]
    compute = partial(translator.translate, source=settings.source, target=settings.target)
    found = iter(_resumably(system, "Translating", how, texts, compute))
    translator_results = {"model": record.base, **record.results} if record else {"adapted": False}
    Translations(
        identity=identity,
        lang=settings.target,
        sources=sources,
        results={"translator": translator_results},
        pairs=[Translation(original=pair[:2], translated=(next(found), next(found))) for pair in pairs],
    ).write(system.trained_dir / DATA / TRANSLATED)
    note(f"Translated {len(pairs):,} pairs into {system.trained_dir / DATA / TRANSLATED}.")


def filter_pairs(system: System) -> None:
    settings: TatoxaSettings = system.settings
    stage, name = read_stage(system, TRANSLATED), settings.ranking.embedder
    how = digest([resolve(name).revision, system.runtime.precision])
    identity = digest([how, settings.min_similarity, stage.model_dump()])
    if _is_current(system, FILTERED, identity):
        return
    embedder = cache(lambda: Embedder(name, system.runtime))

    def cosines(texts: list[list[str]]) -> list[float]:
        originals, translations = map(embedder().embed, zip(*texts, strict=True))
        return (originals * translations).sum(1).tolist()

    def drop(reason: str, fails: Callable[[Translation], bool]) -> None:
        verdicts = [(pair, fails(pair)) for pair in stage.pairs]
        stage.dropped[reason] = [pair for pair, failed in verdicts if failed]
        stage.pairs = [pair for pair, failed in verdicts if not failed]

    total = len(stage.pairs)
    drop("no usable translation", lambda pair: not all(pair.translated))
    drop("sides became identical", lambda pair: len(set(map(normalise, pair.translated))) == 1)
    for side, label in enumerate(("toxic", "neutral")):
        texts = [[pair.original[side], pair.translated[side]] for pair in stage.pairs]
        found = _resumably(system, "Comparing", how, texts, cosines)
        for pair, cosine in zip(stage.pairs, found, strict=True):
            pair.similarity.append(cosine)
        drop(f"{label} side too dissimilar", lambda pair: pair.similarity[-1] < settings.min_similarity)
    first = {pair.translated: pair for pair in reversed(stage.pairs)}
    drop("repeats another pair", lambda pair: first[pair.translated] is not pair)

    counts = {reason: len(pairs) for reason, pairs in stage.dropped.items()}
    stage.identity = identity
    stage.results["filter"] = {"translated": total, "kept": len(stage.pairs), "dropped": counts}
    stage.write(system.trained_dir / DATA / FILTERED)
    reasons = "; ".join(f"{reason}, {count:,}" for reason, count in counts.items())
    note(f"Kept {len(stage.pairs):,} of {total:,} pairs in {system.trained_dir / DATA / FILTERED}.")
    note(f"Dropped: {reasons}.")


def read_stage(system: System, name: str) -> Translations:
    path, target = system.trained_dir / DATA / name, system.settings.target
    if path.is_file() and (stage := Translations.read(path)).lang == target:
        return stage
    earlier = "translate" if name == TRANSLATED else "filter"
    raise ToolkitError(
        f"There are no pairs in {target} in {path}. Train with --set stage={earlier} first, or without a stage."
    )


def _is_current(system: System, name: str, identity: str) -> bool:
    path = system.trained_dir / DATA / name
    if current := path.is_file() and Translations.read(path).identity == identity:
        note(f"{path} is up to date.")
    return current


def _resumably(
    system: System, label: str, how: str, inputs: list[Any], compute: Callable[[list[Any]], Sequence[Any]]
) -> list[Any]:
    memo = Memo(system.trained_dir / DATA / f".{label.lower()}-{how}.jsonl")
    size = 256 if system.runtime.torch_device.type == "cpu" else 2048
    return memo.answers_in_chunks(label, inputs, compute, size)
