"""All that decides a score. Scores are ranked together only if their signatures are equal."""

import re
from typing import Self

from pydantic import BaseModel, ConfigDict

_FORMAT_1_LINE = re.compile(
    r"(?P<protocol>.*)\|rules:(?P<rules>\d+)\|sta:(?P<sta>.*)\|sim:(?P<sim>.*)\|fl:(?P<fl>.*)"
    r"\|(?P<precision>\w+)\|refs:(?P<references>\w*)"
)


class Signature(BaseModel):
    """A record that prints as one line."""

    model_config = ConfigDict(frozen=True)

    protocol: str
    rules: int | None = None  # the year of the formulas
    metrics: dict[str, str]  # each column's revision, in the protocol's order
    factors: tuple[str, ...]  # the columns whose product is J
    product_of_means: bool = False  # whether J is that, as for human ratings, and not the mean of the rows' J
    precision: str | None = None
    references: str | None = None  # a hash of the inputs with their references
    inputs: str | None = None  # or of the inputs alone, where there are no references

    @property
    def columns(self) -> list[str]:
        return [*self.metrics, "j"]

    @property
    def is_reference_free(self) -> bool:
        return self.references is None

    def __str__(self) -> str:
        parts = [self.protocol]
        if self.rules:
            parts.append(f"rules:{self.rules}")
        parts += [f"{column}:{revision}" for column, revision in self.metrics.items()]
        if set(self.factors) != set(self.metrics) or len(self.factors) != len(self.metrics):
            parts.append(f"j:{'*'.join(self.factors)}")
        if self.product_of_means:
            parts.append("product-of-means")
        if self.precision:
            parts.append(self.precision)
        parts.append(f"refs:{self.references or 'none'}")
        if self.inputs:
            parts.append(f"inputs:{self.inputs}")
        return "|".join(parts)

    def __hash__(self) -> int:
        return hash(frozenset(self.metrics.items()))

    @classmethod
    def from_format_1(cls, line: str) -> Self:
        """Format 1 stored the line alone."""
        if not (match := _FORMAT_1_LINE.fullmatch(line)):
            raise ValueError("its signature cannot be read")
        fields = match.groupdict()
        metrics = {column: fields.pop(column) for column in ("sta", "sim", "fl")}
        return cls.model_validate({**fields, "metrics": metrics, "factors": tuple(metrics)})
