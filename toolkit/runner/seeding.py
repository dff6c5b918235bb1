"""Seeding the global generators of `random`, numpy and torch, whenever a system imports them."""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# Each module's seeding function. Importing torch only to seed it would cost every light system seconds.
_SEEDERS = {"numpy.random": "seed", "torch": "manual_seed"}

_seed: ContextVar[int | None] = ContextVar("seed", default=None)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the libraries that are imported now, and each of the others as soon as the block imports it."""
    token = _seed.set(seed % 2**32)
    try:
        random.seed(seed)
        for name in _SEEDERS:
            _seed_module(name)
        yield
    finally:
        _seed.reset(token)


def _seed_module(name: str) -> None:
    if (module := sys.modules.get(name)) and (seed := _seed.get()) is not None:
        getattr(module, _SEEDERS[name])(seed)


class _SeedingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        state = random.getstate()  # an import may draw from it
        super().exec_module(module)
        random.setstate(state)
        _seed_module(self.name)


class _SeedingFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> Any:
        if name not in _SEEDERS or _seed.get() is None:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _SeedingLoader(name, spec.loader.path)
        return spec


sys.meta_path.insert(0, _SeedingFinder())
