"""A handle declares one of a system's models. It describes the model without loading it, and loads it on first use.

`toolkit.handles` has the kinds to use.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from toolkit.base.settings import Settings
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import adapter_base, resolve
from toolkit.system.provenance import Provenance
from toolkit.task.rows import Row

if TYPE_CHECKING:
    from toolkit.system.contract import System

Loaded = TypeVar("Loaded")


class Need(NamedTuple):
    """A model that a command will load. Empty and `builtin:` names are passed over."""

    name: str | Path | None
    weights: bool = True  # or only its tokenizer and configuration
    training: Settings | None = None  # its `Training` settings, which decide the room for checkpoints


class Handle(ABC, Generic[Loaded]):
    """Declared in a system's class. Each system object then gets a copy of its own, which knows its `system`.

    `when` takes the system, and says whether a run uses this model at all.
    """

    system: "System"
    _loaded: Loaded | None
    _revisions: list[str]  # of the checkpoints, when they were loaded

    def __init__(self, *, when: Callable[[Any], object] | None = None) -> None:
        self.when = when
        self.forget()

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.attribute = attribute

    def __get__(self, system: "System | None", owner: type | None = None) -> Self:
        if system is None:
            return self
        own = copy.copy(self)
        own.system = system
        vars(system)[self.attribute] = own
        return own

    @abstractmethod
    def load(self) -> Loaded:
        """Load the model through `self.runtime`. Import torch and the like here, so that commands start fast."""

    @abstractmethod
    def checkpoints(self) -> list[Need]:
        """All that `load` reads. Handles with the same checkpoints can share what is loaded."""

    def run_needs(self, languages: Sequence[str]) -> list[Need]:
        return self.checkpoints()

    def training_needs(self) -> list[Need]:
        return []

    def provenance(self) -> Provenance:
        return Provenance()

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        return [False] * len(rows)

    @property
    def chunk_size(self) -> int:
        """The rows that keep the device busy. The default suits one pass through an encoder."""
        return 256 if self.runtime.torch_device.type == "cpu" else 4096

    @property
    def in_use(self) -> bool:
        return self.when is None or bool(self.when(self.system))

    @property
    def runtime(self) -> Runtime:
        return self.system.runtime

    @property
    def loaded(self) -> Loaded:
        if self._loaded is None:
            self._loaded, self._revisions = self.load(), self._record_checkpoints()
        return self._loaded

    def forget(self) -> None:
        """Let go of the loaded model, and of all else that a new training would change."""
        self._loaded = None
        self._revisions = []

    def take_from(self, other: Self) -> None:
        """Use the model that `other` has loaded, if this handle would load the same weights."""
        same_names = other._loaded is not None and other.checkpoints() == self.checkpoints()
        if same_names and other._revisions == self._record_checkpoints():
            self._loaded, self._revisions = other._loaded, other._revisions

    def _record_checkpoints(self) -> list[str]:
        """Note the checkpoints as used, for the manifest, and return their revisions."""
        revisions = []
        for name, weights, _ in self.checkpoints():
            if name and not str(name).startswith("builtin:"):
                if base := adapter_base(self.runtime.checkpoint(name, weights=weights)):
                    self.runtime.checkpoint(base, weights=weights)
                revisions.append(resolve(name, weights=weights).revision)
        return revisions
