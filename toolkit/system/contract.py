"""The contract between a detoxification system and the runner."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir
from toolkit.base.settings import Settings
from toolkit.runtime import Runtime
from toolkit.system.handle import Handle, Need
from toolkit.system.provenance import Provenance
from toolkit.task.edition import Edition
from toolkit.task.languages import is_covered
from toolkit.task.rows import Row


class Fallback(str):
    """Return this for a row that has no usable rewrite. The runner submits the input and counts the reason."""

    reason: str

    def __new__(cls, reason: str) -> Self:
        empty = super().__new__(cls)
        empty.reason = reason
        return empty


@dataclass(frozen=True)
class Origin:
    """Where a system was loaded from."""

    name: str
    recipe: str
    folder: Path
    languages: tuple[str, ...]  # empty if it takes any
    overrides: dict[str, Any]  # the settings that the user gave on top of the recipe
    trained: Path | None = None  # the folder of its trained models
    is_built_in: bool = False
    edition: Edition | None = None  # the one that was chosen when it was loaded, if any


class System(ABC):
    """Subclass this in `system.py`. Annotate `settings` with your own `Settings` class to type them.

    Declare each model as a handle (see `toolkit.handles`). `needs`, `provenance`, `has_seen` and `chunk_size`
    then follow from the handles. A system that loads its models itself can override those four.
    """

    settings: Any
    # The settings that make no other training, so that trainings which differ only in them share a folder.
    same_training: ClassVar[tuple[str, ...]] = ("decoding",)
    # A sentence on how to make it work in a language that it lacks, for the message that refuses one.
    for_other_languages: ClassVar[str] = ""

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

    def check_setup(self, languages: Collection[str], training: bool) -> None:  # noqa: B027
        """Refuse bad settings and data for a run on these languages, or for `train`, before any download."""

    def needs(self, languages: Collection[str], training: bool) -> Iterable[Need]:
        """The models for a run on these languages, or for `train`, to be checked before any is downloaded."""
        self.check_setup(languages, training)
        if training:
            return [need for handle in self._handles() for need in handle.training_needs()]
        return [need for handle in self._handles_in_use() for need in handle.run_needs(list(languages))]

    @property
    def languages(self) -> Collection[str]:
        return self.origin.languages

    def supports(self, lang: str) -> bool:
        """A system that lists no languages takes any, and one that lists `pt` takes `pt-BR` too."""
        return is_covered(lang, self.languages)

    @property
    def chunk_size(self) -> int:
        """The rows in one call of `submit`, and so the most that a kill can lose."""
        return min((handle.chunk_size for handle in self._handles_in_use()), default=64)

    @property
    def trained_dir(self) -> Path:
        """The folder that the setting `trained` names, or else this recipe's folder in the cache."""
        if self.origin.trained:
            return self.origin.trained
        chosen = getattr(self.settings, "trained", None)
        return (
            Path(chosen).expanduser()
            if chosen
            else cache_dir() / "trained" / self.origin.name / self.origin.recipe
        )

    @classmethod
    def training_name(cls, recipe: str, settings: Any) -> str:
        """What the names of a recipe's trained folders start with."""
        return recipe

    def provenance(self) -> Provenance:
        """Called before `submit`, so it must not need a model loaded."""
        return Provenance.of_parts(handle.provenance() for handle in self._handles_in_use())

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        """For each row, whether it was among the system's training pairs."""
        by_model = [handle.has_seen(rows) for handle in self._handles_in_use()]
        return [any(seen[index] for seen in by_model) for index in range(len(rows))]

    def take_models_from(self, earlier: Self) -> None:
        """Take over the loaded models that this system would load too. Both must have the same `runtime`."""
        for handle in self._handles_in_use():
            handle.take_from(getattr(earlier, handle.attribute))

    def forget_models(self) -> None:
        """Let go of all loaded models. They are looked up and loaded again on their next use."""
        for handle in self._handles():
            handle.forget()

    def _handles(self) -> list[Handle]:
        declared = {name: value for cls in reversed(type(self).__mro__) for name, value in vars(cls).items()}
        return [getattr(self, name) for name, value in declared.items() if isinstance(value, Handle)]

    def _handles_in_use(self) -> list[Handle]:
        return [handle for handle in self._handles() if handle.in_use]
