"""The contract between a metric and the scorer."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from numpy.typing import ArrayLike

from evaluation.metrics.code import by_content, class_digest
from evaluation.metrics.models import Model, ModelPool
from toolkit.base.files import digest
from toolkit.base.settings import Settings


class Triple(NamedTuple):
    """An output with its input and one reference. An input with several references gives several triples."""

    input: str
    output: str
    reference: str | None
    lang: str


class Detailed(NamedTuple):
    """A metric's values, with details that are stored for each row and never averaged."""

    values: ArrayLike
    p_neutral: ArrayLike | None = None  # the probability that the output is not toxic
    spans: Sequence[str] | None = None  # errors in the output, as `start:end:severity` joined by commas


class Metric(ABC):
    """One column of scores. Annotate `settings` with a `Settings` class to take options from the protocol."""

    settings: Any
    needs_reference: ClassVar[bool] = False  # if so, `score` is never given a row without one
    is_estimate: ClassVar[bool] = False  # whether it stands in for an official model

    def __init__(
        self, settings: Settings, pool: ModelPool, rules: int, others: Mapping[str, "Metric"]
    ) -> None:
        self.settings = settings
        self.pool = pool
        self.rules = rules  # the year whose formulas the protocol follows
        self.others = others  # the protocol's metrics, by column

    @abstractmethod
    def score(self, rows: Sequence[Triple]) -> ArrayLike | Detailed:
        """A number for each row, higher for a better output. It must not depend on the other rows."""

    def models(self) -> list[Model]:
        """The models that `score` gives to the pool. They are fetched before any work is done."""
        return []

    def data_files(self) -> list[Path]:
        """The files that the values depend on, apart from the metric's code and those in its settings."""
        return []

    def revision(self) -> str:
        """The metric's part of the signature, which changes whenever its values may."""
        models = [self.pool.revision(model) for model in self.models()]
        parts = [
            class_digest(type(self), dict(self.settings)),
            models,
            list(map(by_content, self.data_files())),
        ]
        return f"{type(self).__name__}@{digest(parts)[:12]}"

    def supports(self, lang: str) -> bool:
        return True

    def marks(self, languages: Collection[str]) -> list[str]:
        """What a reader must know about this metric's scores in these languages."""
        return []

    def is_among(self, rankers: Mapping[str, str | None]) -> bool:
        """Whether a system that chose its outputs with these models (name to revision) consulted this judge."""
        return False
