"""Sections in the terminal. A table that is too wide for it is split."""

import io
import re
from collections.abc import Callable, Sequence
from math import ceil

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evaluation.board.formats.sections import ARROWS, Cell, Grid, Section
from toolkit.base.console import printable

_ROOMY = 100  # from this width on, figures keep their leading zero
_NAME_WIDTH = 16  # a longer name wraps before the table is split


def plain(text: str, style: str = "") -> Text:
    """Someone's text, which rich must not read as markup."""
    return Text(printable(text), style=style)


def plain_text(sections: Sequence[Section]) -> str:
    return captured(lambda console: print_sections(sections, console))


def captured(show: Callable[[Console], None]) -> str:
    """What `show` prints, in 80 columns and without colour."""
    text = io.StringIO()
    show(Console(file=text, width=80, color_system=None, force_jupyter=False))
    return text.getvalue()


def print_sections(sections: Sequence[Section], console: Console | None = None) -> None:
    console = console or Console()
    for index, section in enumerate(sections):
        if index:
            console.line(2)
        console.print(plain(section.title, "bold"))
        if section.signature:
            console.print(plain(section.signature, "dim"), soft_wrap=True)
        symbols = section.symbols()
        for grid in section.grids:
            console.line()
            if grid.caption:
                console.print(plain(grid.caption, "bold"))
            for part, table in enumerate(_tables(grid, symbols, console.width)):
                console.line(1 if part else 0)
                console.print(table)
        console.line()
        for mark, explanation in section.explanations().items():
            console.print(plain(f"{symbols.get(mark, '')} {explanation}".lstrip(), "dim"))
        for note in section.all_notes():
            console.print(plain(note, "dim"))


def _tables(grid: Grid, symbols: dict[str, str], width: int) -> list[Table]:
    """The grid in the fewest parts of equal size that fit the width."""
    lines = [[_text(cell, symbols) for cell in row] for row in [grid.header, *grid.rows]]
    for cells in zip(*lines, strict=True):
        _align_figures(cells)
    keys, others = range(grid.key_columns), range(grid.key_columns, len(grid.header))
    if width < _ROOMY and not _fits(lines, range(len(grid.header)), grid, width, name_width=width):
        for line in lines[1:]:
            for column in others:
                line[column].plain = _without_leading_zeros(line[column].plain)
    parts = [list(keys)]
    for count in range(1, len(others) + 1):
        size = ceil(len(others) / count)
        parts = [[*keys, *others[start : start + size]] for start in range(0, len(others), size)]
        if all(_fits(lines, part, grid, width, _NAME_WIDTH) for part in parts):
            break
    return [_table(grid, lines, part) for part in parts]


def _align_figures(column: Sequence[Text]) -> None:
    """Where some figures end in an arrow, the others leave room for one."""
    if any(cell.plain.endswith(ARROWS) for cell in column):
        for cell in column:
            if not cell.plain.endswith(ARROWS):
                cell.append(" ")


def _without_leading_zeros(text: str) -> str:
    return re.sub(r"(?<![\d.])0(?=\.\d)", "", text)


def _fits(lines: list[list[Text]], columns: Sequence[int], grid: Grid, width: int, name_width: int) -> bool:
    widths = {column: max(line[column].cell_len for line in lines) for column in columns}
    widths[grid.name_column] = min(widths[grid.name_column], name_width)
    return sum(widths.values()) + len(columns) - 1 <= width


def _table(grid: Grid, lines: list[list[Text]], columns: list[int]) -> Table:
    header, *rows = lines
    table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    for column in columns:
        if column == grid.name_column:
            table.add_column(header[column], overflow="fold")
        else:
            # Rich's own alignment to the right would drop the room for an arrow.
            width = max(line[column].cell_len for line in lines)
            for line in lines:
                line[column].pad_left(width - line[column].cell_len)
            table.add_column(header[column], no_wrap=True)
    for index, row in enumerate(rows):
        table.add_row(*(row[column] for column in columns), end_section=index + 1 in grid.rules_before)
    return table


def _text(cell: Cell, symbols: dict[str, str]) -> Text:
    text = plain(cell.brief, "dim" if cell.faint else "")
    if cell.bold:
        text.style = "bold green"
    return text.append("".join(symbols[mark] for mark in cell.marks), "yellow")
