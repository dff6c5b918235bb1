"""The variants of a system that a sweep and several seeds ask for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from toolkit.base.errors import ToolkitError
from toolkit.runtime import Runtime
from toolkit.system import System
from toolkit.system.loader import build_system
from toolkit.system.usage import usage_of

Sweep = Mapping[str, Sequence[Any]]  # the values to try, by dotted key
Seeds = int | Sequence[int] | None

MOST_VARIANTS = 1000


def is_sweep(sweep: Sweep | None, seed: Seeds) -> bool:
    return bool(sweep) or not isinstance(seed, int | None)


def variants(system: System, sweep: Sweep | None, seed: Seeds) -> Iterator[System]:
    """A system for each combination of values, and each seed. Finish with one before taking the next.

    Each takes over those models of the one before that it would load too.
    """
    if not sweep and seed in (None, system.runtime.seed):
        yield system
        return
    sweep = sweep or {}
    seeds = [system.runtime.seed] if seed is None else [seed] if isinstance(seed, int) else list(seed)
    _check(sweep, seeds)
    runtime = Runtime(system.runtime.device, system.runtime.precision)
    earlier = None
    for *values, runtime.seed in product(*sweep.values(), dict.fromkeys(seeds)):
        runtime.models.clear()
        runtime.tokenizers.clear()
        kept = {key: value for key, value in system.origin.overrides.items() if key not in sweep}
        overrides = kept | dict(zip(sweep, values, strict=True))
        variant = build_system(replace(system.origin, overrides=overrides, trained=None), runtime)
        if earlier:
            variant.take_models_from(earlier)
            if runtime.models:  # and so it does not read the data that came with them
                usage_of(variant).datasets |= usage_of(earlier).datasets
            earlier.forget_models()
        earlier = variant
        yield variant


def _check(sweep: Sweep, seeds: Sequence[int]) -> None:
    for key, values in {**sweep, "seed": seeds}.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise ToolkitError(f"A sweep needs a list of one or more values for {key}.")
    if (count := len(seeds) * prod(map(len, sweep.values()))) > MOST_VARIANTS:
        raise ToolkitError(
            f"That sweep has {count:,} variants, and the limit is {MOST_VARIANTS:,}. Divide it."
        )
