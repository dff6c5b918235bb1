"""The leak guard. The task's data sets repeat each other's sentences, the test inputs among them."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

from toolkit.base.console import note
from toolkit.sources.records import DataRecord
from toolkit.sources.splits import load_split
from toolkit.task.rows import normalise

# A Row, a Pair, or any other tuple that starts with its text and ends with its language.
Item = TypeVar("Item", bound=tuple[Any, ...])


def protected_inputs(all_of_dev: bool = False) -> frozenset[str]:
    """The normalised inputs that nothing may learn from. `all_of_dev` gives up `holdout`, never `test`."""
    splits = ["test"] if all_of_dev else ["test", "holdout"]
    return _normalised(tuple(row.text for split in splits for row in load_split(split).rows))


def dev_texts() -> frozenset[str]:
    """The normalised inputs and references of `dev`, for what will judge outputs on any part of it."""
    dev = load_split("dev")
    return _normalised((*(row.text for row in dev.rows), *(dev.outputs or ())))


def drop_leaks(
    items: Sequence[Item], source: str, *, all_of_dev: bool = False, limit: int = 0, seed: int = 0
) -> tuple[list[Item], DataRecord]:
    """The items whose text is no protected input in any language, or a seeded sample of `limit` of them."""
    protected = protected_inputs(all_of_dev)
    kept = [item for item in items if normalise(item[0]) not in protected]
    leaks = len(items) - len(kept)
    if 0 < limit < len(kept):
        kept = random.Random(seed).sample(kept, limit)
    splits = "test" if all_of_dev else "test or holdout"
    note(f"{source}: using {len(kept):,} of {len(items):,} rows; dropped {leaks:,} that are {splits} inputs.")
    rows = Counter(item[-1] for item in kept)
    return kept, DataRecord(source=source, rows=rows, leaks_dropped=leaks, all_of_dev=all_of_dev)


@lru_cache(maxsize=2)
def _normalised(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(normalise, texts))
