"""The models behind metrics: each is loaded only for what the cache lacks, and its work is shared out."""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any, ClassVar

from evaluation.metrics.cache import Cache, make_key
from evaluation.metrics.code import class_digest
from toolkit import workers
from toolkit.base.console import progress
from toolkit.base.errors import ToolkitError
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import files_in, resolve
from toolkit.system import Need

# A loaded model takes up to twice its files' size (fp16 weights run in fp32), and its batches need room too.
_MEMORY_PER_STORED_BYTE = 2
_MEMORY_FOR_BATCHES = 2 << 30


class ModelUnavailable(ToolkitError):
    """A model cannot be fetched or loaded, so no submission can be scored with it."""


@dataclass(frozen=True)
class Model(ABC):
    """A model's name, and how to load and run it. Equal ones are loaded once."""

    name: str
    label: ClassVar[str]  # what it computes, for the progress bar and the cache's keys

    @abstractmethod
    def load(self, runtime: Runtime) -> Any: ...

    @abstractmethod
    def run(self, loaded: Any, items: list[Any]) -> list[bytes]:
        """The answer for each item, as it is to be cached."""

    def needs(self) -> list[Need]:
        """Its own checkpoint, and then any other that it reads."""
        return [Need(self.name)]

    def revision(self) -> str:
        """It keys the cache, so it covers all that the answers depend on: checkpoints, fields and code."""
        return f"{self.checkpoint_revision()}+{class_digest(type(self), vars(self))[:8]}"

    def checkpoint_revision(self) -> str:
        own, *others = (resolve(need.name, weights=need.weights) for need in self.needs() if need.name)
        short_name = PurePath(own.name).name.partition("@")[0]
        return "+".join([f"{short_name}@{own.revision[:12]}", *(other.revision[:8] for other in others)])

    def chunk_size(self, runtime: Runtime) -> int:
        """The items that are stored at a time, and so the most that a kill loses."""
        return 256 if runtime.torch_device.type == "cpu" else 2048


class OfficialModel(Model):
    """Its answers are defined by the task's own code, so only its checkpoints can change them."""

    def revision(self) -> str:
        return self.checkpoint_revision()


class ModelPool:
    """Runs models through the cache. Threads take turns with the models.

    With `keep_loaded`, models stay in memory while there is room. Otherwise one is loaded at a time.
    """

    def __init__(self, runtime: Runtime, *, keep_loaded: bool = False, cache: bool = True) -> None:
        self.runtime = runtime
        self.precision = "fp32" if runtime.precision == "auto" else runtime.precision
        self.keep_loaded = keep_loaded
        self.persistent = cache
        self._loaded: dict[Model, Any] = {}
        self._has_loaded = False
        self._revisions: dict[Model, str] = {}
        self._lock = threading.RLock()

    def revision(self, model: Model) -> str:
        if model not in self._revisions:
            self._revisions[model] = model.revision()
        return self._revisions[model]

    def outputs(self, model: Model, items: Sequence[Hashable]) -> list[bytes]:
        """The model's answer for each item. An item is a text, or a tuple of texts."""
        self.compute(model, items)
        return self.read(model, items)

    def compute(self, model: Model, items: Iterable[Hashable]) -> None:
        """Store the model's answer for each item that has none yet, a chunk at a time."""
        distinct = list(dict.fromkeys(items))
        keys = dict(zip(distinct, self._keys(model, distinct), strict=True))
        with self._lock:
            known = self._cache.known(keys.values())
            missing = [item for item, key in keys.items() if key not in known]
            if not missing:
                return
            missing.sort(key=lambda item: len(str(item)), reverse=True)
            size = model.chunk_size(self.runtime)
            chunks = [missing[start : start + size] for start in range(0, len(missing), size)]
            with progress(model.label.upper(), len(missing)) as advance:
                for chunk, answers in self._shared_out(model, chunks):
                    self._cache.add([keys[item] for item in chunk], answers)
                    advance(len(chunk))

    def read(self, model: Model, items: Iterable[Hashable]) -> list[bytes]:
        """The answers that `compute` has stored."""
        return self._cache.get(self._keys(model, items))

    def loaded(self, model: Model) -> Any:
        with self._lock:
            if model not in self._loaded:
                if not (self.keep_loaded and self._has_room_for(model)):
                    self._make_room()
                if model.revision() != self.revision(model):
                    raise ModelUnavailable(f"The files of {model.name} have changed meanwhile. Start again.")
                try:
                    self._loaded[model] = model.load(self.runtime)
                except ToolkitError as error:
                    raise ModelUnavailable(str(error)) from error
                self._has_loaded = True
            return self._loaded[model]

    def _make_room(self) -> None:
        self._loaded.clear()
        if "torch" in sys.modules and self._has_loaded:
            from toolkit.models.loading import free_memory

            free_memory()

    def release(self) -> None:
        """Say that a piece of work is over. The models are unloaded, unless the pool keeps them."""
        if not self.keep_loaded:
            with self._lock:
                self._loaded.clear()

    @cached_property
    def in_fp32(self) -> "ModelPool":
        """A pool like this one at full precision."""
        runtime = replace(self.runtime, precision="fp32")
        return ModelPool(runtime, keep_loaded=self.keep_loaded, cache=self.persistent)

    @property
    def _cache(self) -> Cache:
        with self._lock:
            return self._opened_cache

    @cached_property
    def _opened_cache(self) -> Cache:
        return Cache(self.persistent)

    def _keys(self, model: Model, items: Iterable[Hashable]) -> list[bytes]:
        prefix = f"{model.label} {self.revision(model)} {self.precision}"
        return [make_key(prefix, item) for item in items]

    def _shared_out(self, model: Model, chunks: list[list[Any]]) -> Iterable[tuple[list[Any], list[bytes]]]:
        run = partial(self._run, model, self.revision(model))
        # Other workers could not import a class from a user's file.
        if type(model).__module__.startswith("evaluation."):
            return workers.share(run, chunks)
        return ((chunk, run(chunk)) for chunk in chunks)

    def _run(self, model: Model, revision: str, chunk: list[Any]) -> list[bytes]:
        if self.revision(model) != revision:
            raise ModelUnavailable(
                "The workers have different copies of the models. Give them the same caches."
            )
        with _without_autocast():
            return model.run(self.loaded(model), chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets an empty pool of its own."""
        return partial(ModelPool, keep_loaded=self.keep_loaded, cache=self.persistent), (
            replace(self.runtime),
        )

    def _has_room_for(self, model: Model) -> bool:
        if not self._loaded:
            return True
        import psutil

        from toolkit.models.memory import spare_memory

        folders = (resolve(need.name).path for need in model.needs() if need.name and need.weights)
        stored = sum(file.stat().st_size for folder in folders for file in files_in(folder))
        device = self.runtime.torch_device
        spare = spare_memory(device) if device.type == "cuda" else psutil.virtual_memory().available
        return spare > _MEMORY_PER_STORED_BYTE * stored + _MEMORY_FOR_BATCHES


@contextmanager
def _without_autocast() -> Iterator[None]:
    """A caller's training step may run in mixed precision, which must not change the scores or reach the cache."""
    with ExitStack() as stack:
        if "torch" in sys.modules:
            import torch

            for device in ("cpu", "cuda", "mps"):
                if torch.is_autocast_enabled(device):
                    stack.enter_context(torch.autocast(device, enabled=False))
        yield
