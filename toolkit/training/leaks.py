"""The leak guard. Data sets repeat each other's sentences, an edition's test inputs among them."""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.sources.editions import DEFAULT_EDITION, current_edition, use_edition
from toolkit.sources.records import DataRecord, fingerprint
from toolkit.sources.splits import input_fingerprints, load_split
from toolkit.task.rows import normalise

# A Row, a Pair, or any other tuple that starts with its text and ends with its language.
Item = TypeVar("Item", bound=tuple[Any, ...])


def drop_leaks(
    items: Sequence[Item], source: str, *, all_of_dev: bool = False, limit: int = 0, seed: int = 0
) -> tuple[list[Item], DataRecord]:
    """The items whose text is no protected input in any language, or a seeded sample of `limit` of them."""
    guarded = _guarded_inputs({item[-1] for item in items}, all_of_dev)
    protected = frozenset[str]().union(*guarded.values())
    fingerprints = [fingerprint(item[0]) for item in items]
    kept = [item for item, key in zip(items, fingerprints, strict=True) if key not in protected]
    leaks = len(items) - len(kept)
    if 0 < limit < len(kept):
        kept = random.Random(seed).sample(kept, limit)
    leaked_from = [name for name, inputs in guarded.items() if not inputs.isdisjoint(fingerprints)]
    dropped = f"; dropped {leaks:,} that are {' or '.join(leaked_from)} inputs" if leaks else ""
    note(f"{source}: using {len(kept):,} of {len(items):,} rows{dropped}.")
    rows = Counter(item[-1] for item in kept)
    return kept, DataRecord(source=source, rows=rows, leaks_dropped=leaks, all_of_dev=all_of_dev)


def dev_texts() -> frozenset[str]:
    """The normalised inputs and references of PAN's `dev`, for what will judge outputs on any part of it."""
    with use_edition(DEFAULT_EDITION):
        dev = load_split("dev")
    return _normalised((*(row.text for row in dev.rows), *(dev.outputs or ())))


def _guarded_inputs(languages: Collection[str], all_of_dev: bool) -> dict[str, frozenset[str]]:
    """For each split that training must not see, the fingerprints of its inputs."""
    edition = current_edition()
    own_languages = {lang.partition("-")[0] for lang in edition.languages}
    is_unrelated = edition.is_preset and own_languages.isdisjoint(
        lang.partition("-")[0] for lang in languages
    )
    guarded = {}
    for name in edition.guarded_splits(all_of_dev):
        try:
            guarded[name] = input_fingerprints(name)
        except ToolkitError:
            if not is_unrelated:
                raise
            break  # training in other languages does not have to wait for PAN's data sets
    return guarded


@lru_cache(maxsize=1)
def _normalised(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(normalise, texts))
