"""Stage 4: a LoRA adapter for each fold of the pairs."""

import random
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from toolkit import System, ToolkitError
from toolkit.base.files import digest
from toolkit.generation.text import Codec
from toolkit.models.loading import load_tokenizer
from toolkit.sources.records import SYSTEM_RECORD, DataRecord
from toolkit.task.rows import Pair, normalise
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import cut_to, load_pairs
from toolkit.training.record import finish
from toolkit.training.trainer import fine_tune

from .settings import TatoxaSettings
from .translation import FILTERED, read_stage

_NEXT = ".next"
_PARTS_FOR_ONE = 10  # a lone adapter is validated on a tenth of the pairs


def train_ensemble(system: System) -> None:
    settings: TatoxaSettings = system.settings
    stage = read_stage(system, FILTERED)
    made = [(*pair.translated, pair.original[0], settings.target) for pair in stage.pairs]
    # A translation can turn out to be a protected input, though its original was none.
    made, source = drop_leaks(made, "translated pairs", all_of_dev=settings.all_of_dev)
    native, native_sources = native_pairs(system)
    pairs = [Pair(toxic, neutral, lang) for toxic, neutral, _, lang in made] + native
    originals = [original for _, _, original, _ in made] + [pair.toxic for pair in native]
    train_adapters(system, pairs, originals, [*stage.sources, source, *native_sources], stage.results)


def native_pairs(system: System) -> tuple[list[Pair], list[DataRecord]]:
    settings: TatoxaSettings = system.settings
    if not settings.native:
        return [], []
    return load_pairs(settings.native, [settings.target], all_of_dev=settings.all_of_dev)


def assign_folds(inputs: Sequence[str], originals: Sequence[str], folds: int, seed: int) -> list[int]:
    """A fold for each pair. Pairs share one if they share their input, before or after translation."""
    keys = [(normalise(text), normalise(original)) for text, original in zip(inputs, originals, strict=True)]
    linked = DisjointSet(key for both in keys for key in both)
    for both in keys:
        linked.merge(*both)
    groups = sorted(linked.subsets(), key=lambda group: digest([seed, min(group)]))
    fold_of = {key: place % folds for place, group in enumerate(groups) for key in group}
    return [fold_of[key] for key, _ in keys]


def train_adapters(
    system: System,
    pairs: Sequence[Pair],
    originals: Sequence[str],
    sources: Sequence[DataRecord],
    results: dict[str, Any],
) -> None:
    settings: TatoxaSettings = system.settings
    runtime, longest = system.runtime, settings.training.max_tokens
    parts = settings.folds if settings.folds > 1 else _PARTS_FOR_ONE
    folds = assign_folds([pair.toxic for pair in pairs], originals, parts, runtime.seed)
    if len(set(folds)) < max(2, settings.folds):
        raise ToolkitError(
            f"{len(pairs):,} pairs are too few to train on. Translate more, lower min_similarity, or add "
            "pairs with --set native=FILE."
        )
    codec = Codec(load_tokenizer(settings.model, runtime))

    encoded = (
        {"input_ids": codec.encode(pair.toxic, settings.prompt), "labels": codec.encode(pair.neutral)}
        for pair in pairs
    )
    examples = cut_to(encoded, longest)
    names = [f"adapter{fold + 1}" for fold in range(settings.folds)]
    staging = _stage(system.trained_dir)
    for fold, name in enumerate(names):
        validation = [example for example, own in zip(examples, folds, strict=True) if own == fold]
        if 0 < settings.max_validation < len(validation):
            validation = random.Random(runtime.seed).sample(validation, settings.max_validation)
        fine_tune(
            settings.model,
            "seq2seq",
            [example for example, own in zip(examples, folds, strict=True) if own != fold],
            validation,
            settings.training,
            staging / name,
            runtime,
            data=sources,
            inputs=(pair.toxic for pair in pairs),
            usage={"prompt": settings.prompt},
        )
    if staging != system.trained_dir:
        for folder in staging.glob("[!.]*"):
            shutil.rmtree(system.trained_dir / folder.name, ignore_errors=True)
            folder.rename(system.trained_dir / folder.name)
    finish(system, names, [settings.target], results)
    shutil.rmtree(system.trained_dir / _NEXT, ignore_errors=True)


def _stage(trained: Path) -> Path:
    """Where to train. A finished ensemble stays in use until all of its successor's adapters are ready."""
    if not (trained / SYSTEM_RECORD).exists():
        return trained
    staging = trained / _NEXT
    staging.mkdir(exist_ok=True)
    for folder in trained.glob("adapter*"):  # so that one which is up to date is skipped
        if not (staging / folder.name).exists():
            shutil.copytree(folder, staging / folder.name)
    return staging
