"""The one table reader and writer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolkit.task import Row


@dataclass
class Table:
    source: str  # what messages call it
    rows: list[Row]
    outputs: list[str] | None = None  # None where there is no such column, or it is empty throughout
    extras: dict[str, list[str]] = field(default_factory=dict)  # further columns, such as ids
    places: list[int] | None = None  # each row's number in its file

    def where(self, index: int) -> str:
        """A row's place, for messages."""
        return f"{self.source}, row {self.places[index] if self.places else index + 1}"

    def select(self, indices: Sequence[int]) -> "Table":
        return Table(
            self.source,
            [self.rows[index] for index in indices],
            None if self.outputs is None else [self.outputs[index] for index in indices],
            {name: [cells[index] for index in indices] for name, cells in self.extras.items()},
            [self.places[index] if self.places else index + 1 for index in indices],
        )


def read_table(path: Path | str, lang: str | None = None) -> Table:
    """Read a table. `lang` supplies the language where the file has none."""
    raise NotImplementedError


def format_table(table: Table) -> str:
    """The official TSV: the three task columns, then the extras."""
    raise NotImplementedError
