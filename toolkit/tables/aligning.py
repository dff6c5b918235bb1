"""Pairing a file of outputs or of references alone with its inputs, by id or by line."""

import re
from collections.abc import Sequence

from toolkit.base.errors import ToolkitError
from toolkit.tables.grid import Grid
from toolkit.tables.table import Table


class InputsNeededError(ToolkitError):
    """A file holds outputs or references alone, and no inputs were given to pair them with."""


class LanguageNeededError(InputsNeededError):
    """A file names no language. Inputs that are all in one language would supply it."""


def match_ids(
    grid: Grid, ids: Sequence[str], languages: Sequence[str] | None, inputs: Table, input_ids: Sequence[str]
) -> list[int]:
    """For each row of the grid, the index of the input that has its id."""
    index_of: dict[tuple[str, str], int] = {}
    for index, (row, row_id) in enumerate(zip(inputs.rows, input_ids, strict=True)):
        # Where both files name languages, each language may count its ids afresh.
        first = index_of.setdefault((_id_key(row_id), row.lang if languages else ""), index)
        if inputs.rows[first] != row:
            raise ToolkitError(
                f"{inputs.where(index)}: the id {row_id!r} is also that of {inputs.where(first)}, so "
                f"{grid.source} cannot be paired by id. Give each input an id of its own."
            )
    indices = []
    for index, row_id in enumerate(ids):
        lang = languages[index] if languages else ""
        if (_id_key(row_id), lang) not in index_of:
            raise ToolkitError(
                f"{grid.where(index)}: no row of {inputs.source} has the id {row_id!r}"
                f"{f' in {lang}' if lang else ''}. The two files must have the same ids."
            )
        indices.append(index_of[_id_key(row_id), lang])
    return indices


def match_lines(grid: Grid, ids: Sequence[str] | None, inputs: Table) -> Grid:
    """The grid with one row for each input. A blank line is a blank text, so that later lines keep their place."""
    if ids and not _count_upwards(ids):
        raise ToolkitError(
            f"{grid.source} is to be paired by id, and {inputs.source} has no ids. Give the inputs that have them."
        )
    count = len(inputs.rows)
    filled = {index for index, cells in enumerate(grid.rows) if any(map(str.strip, cells))}
    choices = [list(range(count))]
    if grid.is_plain_text:
        # Where the inputs had blank lines between them, so has what a program made of them line by line.
        choices.append([place - 1 for place in inputs.places or ()])
    for kept in choices:
        may_skip_rows = grid.is_plain_text or len(grid.rows) == count
        if may_skip_rows and kept and max(kept) < len(grid.rows) and filled.issubset(kept):
            rows, places = [grid.rows[index] for index in kept], [grid.places[index] for index in kept]
            return Grid(grid.source, grid.header, rows, places, grid.quirks)
    lines = max(filled, default=-1) + 1 if grid.is_plain_text else len(grid.rows)
    raise ToolkitError(
        f"{grid.source} has {lines:,} {'line' if lines == 1 else 'lines'} and {inputs.source} has {count:,} "
        f"{'row' if count == 1 else 'rows'}, so they cannot be paired by line. Give one line for each input."
    )


def _id_key(row_id: str) -> str:
    """pandas writes the id 12 as 12.0 once a column has had an empty cell."""
    key = row_id.strip()
    whole = key.removesuffix(".0")
    return whole if whole.isdigit() else key


def _count_upwards(ids: Sequence[str]) -> bool:
    """Whether the ids only number the lines, as 1, 2, 3 or s0, s1, s2 do."""
    numbers = [int(re.sub("[^0-9]", "", _id_key(row_id))[-18:] or -1) for row_id in ids]
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))
