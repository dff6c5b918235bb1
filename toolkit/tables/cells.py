"""The texts in a column whose cells may be lists."""

import ast
import re
import warnings
from contextlib import suppress

from toolkit.base.errors import ToolkitError
from toolkit.tables.grid import Grid, Nested

# A list as pandas writes one into a CSV file. NumPy leaves out the commas.
_LITERAL = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_PRINTED_LIST = re.compile(rf"\[\s*+(?:{_LITERAL}[,\s]*+)*+\]")


def single_texts(grid: Grid, at: int, *, printed_lists: bool = False) -> list[str]:
    """A column with one text a row. A list of one text is that text."""
    lists = _as_lists(grid, at, printed_lists)
    if lists is None:
        return grid.columns[at]
    for index, texts in enumerate(lists):
        if len(texts) > 1:
            raise ToolkitError(
                f"{grid.where(index)}: {grid.header[at]} holds a list of {len(texts)} texts. Keep one of them."
            )
    return [texts[0] if texts else "" for texts in lists]


def several_texts(grid: Grid, positions: list[int]) -> list[list[str]]:
    """For each row, all texts in these columns but the blank ones."""
    rows, *others = (_filled_texts(grid, at) for at in positions)
    for column in others:
        for texts, more in zip(rows, column, strict=True):
            texts.extend(more)
    return rows


def _filled_texts(grid: Grid, at: int) -> list[list[str]]:
    lists = _as_lists(grid, at, printed_lists=True)
    if lists is None:
        return [[cell] if cell.strip() else [] for cell in grid.columns[at]]
    return [list(filter(str.strip, texts)) for texts in lists]


def _as_lists(grid: Grid, at: int, printed_lists: bool) -> list[list[str]] | None:
    """Each cell's texts, or None for a column of ordinary cells."""
    cells = grid.columns[at]
    if Nested in set(map(type, cells)):
        return [_texts_in(grid, index, at) for index in range(len(cells))]
    if printed_lists and any(cells) and all(map(_PRINTED_LIST.fullmatch, filter(None, cells))):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return [list(map(ast.literal_eval, re.findall(_LITERAL, cell))) for cell in cells]
    return None


def _texts_in(grid: Grid, index: int, at: int) -> list[str]:
    cell = grid.columns[at][index]
    if not isinstance(cell, Nested):
        return [cell]
    if isinstance(cell.value, list) and all(isinstance(item, str | None) for item in cell.value):
        return [item for item in cell.value if item is not None]
    raise ToolkitError(
        f"{grid.where(index)}: {grid.header[at]} holds {cell[:60]}, which is neither a text nor a list of "
        "texts. Put the sentence itself there."
    )
