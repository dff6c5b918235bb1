"""The contract between a detoxification system and the runner."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir
from toolkit.base.settings import Settings
from toolkit.runtime import Runtime
from toolkit.task.rows import Row


class Fallback(str):
    """Return this for a row that has no usable rewrite. The runner submits the input and counts the reason."""

    reason: str

    def __new__(cls, reason: str) -> Self:
        empty = super().__new__(cls)
        empty.reason = reason
        return empty


class Provenance(BaseModel):
    """What a reader of a result must know about the system behind it."""

    untuned: bool = False  # it ran on public checkpoints, in place of the ones that `train` makes
    trained_on: list[dict[str, Any]] = []  # a record for each training or retrieval set
    ranked_by: list[str] = []  # the models that chose between its candidates


class Need(NamedTuple):
    """A model that a command will load. Empty and `builtin:` names are passed over."""

    name: str | Path | None
    weights: bool = True  # or only its tokenizer and configuration
    training: Settings | None = None  # its `Training` settings, which decide the room for checkpoints


@dataclass(frozen=True)
class Origin:
    """Where a system was loaded from."""

    name: str
    recipe: str
    folder: Path
    languages: tuple[str, ...]
    overrides: dict[str, Any]  # the settings that the user gave on top of the recipe


class System(ABC):
    """Subclass this in `system.py`. Annotate `settings` with your own `Settings` class to type them.

    Load models on first use (`functools.cached_property`), so that mistakes are reported before that wait.
    """

    settings: Any

    def __init__(self, settings: Settings, origin: Origin, runtime: Runtime) -> None:
        self.settings = settings
        self.origin = origin
        self.runtime = runtime

    @abstractmethod
    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        """One neutral text for each row (text, lang), in order."""

    def candidates(self, rows: Sequence[Row]) -> Sequence[Sequence[str]]:
        """Each row's rewrites, best first, for pooling with other systems'."""
        return [[output] for output in self.submit(rows)]

    def train(self) -> None:
        """Fit the system's models and save them in `trained_dir`."""
        raise ToolkitError(f"{self.origin.name} has nothing to train. Use it with `toolkit run`.")

    def needs(self, languages: Collection[str], training: bool) -> Iterable[Need]:
        """The models for a run on these languages, or for `train`, to be checked before any is downloaded.

        It is also the place to refuse bad settings and data.
        """
        return []

    @property
    def languages(self) -> Collection[str]:
        return self.origin.languages

    @property
    def chunk_size(self) -> int:
        """The rows in one call of `submit`, and so the most that a kill can lose."""
        return 64

    @property
    def trained_dir(self) -> Path:
        """The folder that the setting `trained` names, or else this recipe's folder in the cache."""
        chosen = getattr(self.settings, "trained", None)
        return (
            Path(chosen).expanduser()
            if chosen
            else cache_dir() / "trained" / self.origin.name / self.origin.recipe
        )

    def provenance(self) -> Provenance:
        """Called before `submit`, so it must not need a model loaded."""
        return Provenance()

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        """For each row, whether it was among the system's training pairs."""
        return [False] * len(rows)
