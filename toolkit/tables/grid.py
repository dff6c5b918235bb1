"""A file's cells before they have a meaning, and the limits on their size."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from toolkit.base.errors import ToolkitError

MAX_CHARACTERS = 100_000  # a cell; below the csv module's own limit
MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_BYTES = 256 << 20


class Nested(str):
    """A cell that holds a list or an object. As a text it is JSON, which is how a further column is carried."""

    value: list[Any] | dict[str, Any]

    @classmethod
    def of(cls, value: list[Any] | dict[str, Any]) -> Self:
        cell = cls(json.dumps(value, ensure_ascii=False, default=str))
        cell.value = value
        return cell


@dataclass
class Grid:
    source: str
    header: list[str]
    rows: list[list[str]]
    places: list[int]  # each row's number in its file
    quirks: list[str] = field(default_factory=list)  # what the official scorer would not read as we do
    is_plain_text: bool = False  # then each line is a row, and blank lines are kept

    @cached_property
    def columns(self) -> list[list[str]]:
        return [[cells[at] for cells in self.rows] for at in range(len(self.header))]

    def where(self, index: int) -> str:
        return f"{self.source}, row {self.places[index]}"

    def without_blank_rows(self) -> "Grid":
        kept = [index for index, cells in enumerate(self.rows) if any(map(str.strip, cells))]
        rows, places = [self.rows[index] for index in kept], [self.places[index] for index in kept]
        return Grid(self.source, self.header, rows, places, self.quirks, self.is_plain_text)


def check_size(source: str, *, size: int = 0, rows: int = 0, cells: int = 0) -> None:
    for count, limit, words in (
        (size, MAX_BYTES, f"{MAX_BYTES >> 20} MB, unpacked"),
        (rows, MAX_ROWS, f"{MAX_ROWS:,} rows"),
        (cells, MAX_CELLS, f"{MAX_CELLS:,} cells"),
    ):
        if count > limit:
            raise ToolkitError(f"{source} is over the limit of {words}. Split it into smaller files.")


def check_cell_lengths(grid: Grid) -> None:
    for cells in grid.columns:
        longest = max(cells, key=len, default="")
        if len(longest) > MAX_CHARACTERS:
            raise ToolkitError(
                f"{grid.where(cells.index(longest))}: a text of {len(longest):,} characters is over the "
                f"limit of {MAX_CHARACTERS:,}. Split it into sentences."
            )
