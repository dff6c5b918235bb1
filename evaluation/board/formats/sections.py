"""A report as titled tables of text, before it is written for the terminal, Markdown or LaTeX."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from evaluation.scoring import marks

_SYMBOLS = {
    marks.PARTIAL: "*",
    marks.ESTIMATE: "~",
    marks.UNTUNED: "°",
    marks.TRAINED_ON_ROWS: "†",
    marks.SELF_RANKED: "‡",
    marks.SELF_REPORTED: "?",
    marks.COPIES_REFERENCES: "!",
}
ARROWS = ("↑", "↓")  # at the end of a figure that differs significantly


@dataclass
class Cell:
    text: str
    marks: Sequence[str] = ()
    bold: bool = False
    faint: bool = False
    short: str | None = None  # for the terminal, where `text` takes too much room

    @property
    def brief(self) -> str:
        return self.text if self.short is None else self.short


@dataclass
class Grid:
    header: list[Cell]
    rows: list[list[Cell]]
    caption: str = ""
    note: str = ""  # says what the caption says, and more
    name_column: int = 0  # the one column of text; all others hold figures
    # Where the terminal is too narrow, the table is split, and each part repeats this many columns.
    key_columns: int = 1
    rules_before: Sequence[int] = ()  # the rows that start a new group


@dataclass
class Section:
    title: str
    signature: str | None
    grids: list[Grid]
    legend: dict[str, str] = field(default_factory=dict)  # each mark with its meaning
    notes: list[str] = field(default_factory=list)

    def symbols(self) -> dict[str, str]:
        """A symbol for each mark that a cell carries. Marks without a usual one are numbered."""
        cells = (cell for grid in self.grids for row in grid.rows for cell in row)
        used = dict.fromkeys(mark for cell in cells for mark in cell.marks)
        numbers = count(1)
        return {mark: _SYMBOLS.get(mark) or f"({next(numbers)})" for mark in used}

    def all_notes(self) -> list[str]:
        return [*(grid.note for grid in self.grids if grid.note), *self.notes]

    def explanations(self) -> dict[str, str]:
        """Each mark as the legend gives it."""
        return {mark: f"{mark}: {meaning}" if meaning else mark for mark, meaning in self.legend.items()}


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
