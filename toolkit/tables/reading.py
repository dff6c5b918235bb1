"""From a file to a table: its cells, then which column is which, then the rows."""

import gc
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.tables.aligning import InputsNeededError, LanguageNeededError, match_ids, match_lines
from toolkit.tables.cells import several_texts, single_texts
from toolkit.tables.columns import Layout, Role, find_layout
from toolkit.tables.formats import cell_text, read_grid
from toolkit.tables.grid import Grid, check_cell_lengths
from toolkit.tables.hints import Columns, Named, current_hints, parse_columns
from toolkit.tables.names import parse_name
from toolkit.tables.table import Table
from toolkit.task.languages import check_language, language_code
from toolkit.task.rows import COLUMNS, LANG, MISSING_VALUES, Row

_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and Python's search for some would take longer than reading them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def read_table(
    path: Path | str,
    lang: str | None = None,
    *,
    role: Role | None = None,
    columns: Columns | None = None,
    inputs: Table | None = None,
) -> Table:
    """Read a table. `lang` supplies the language where the file has none, and `columns` is as --columns.

    `role` says what the table is read for: "inputs", "submission", "references" or "pairs". In a role, it
    follows the enclosing `use_hints`, and no column of rewrites is left among its `extras`.
    A submission or references without a column of inputs are paired with `inputs`, by id or by line.
    """
    if role:
        lang = lang or current_hints().lang
        columns = current_hints().columns if columns is None else columns
    lang = check_language(lang) if lang else None
    named = parse_columns(columns or {})
    return _from_grid(read_grid(Path(path).expanduser(), named), lang, role, named, inputs)


@_collector_paused()
def table_of_columns(
    source: str,
    cells: Mapping[str, Sequence[object]],
    lang: str | None,
    columns: Columns,
    role: Role = "inputs",
) -> Table:
    """A data set's split or a data frame, given column by column, read as a file would be."""
    rows = [list(map(cell_text, values)) for values in zip(*cells.values(), strict=True)]
    grid = Grid(source, list(cells), rows, list(range(1, len(rows) + 1)))
    return _from_grid(grid, check_language(lang) if lang else None, role, parse_columns(columns), None)


def _from_grid(grid: Grid, lang: str | None, role: Role | None, named: Named, inputs: Table | None) -> Table:
    if not any(any(map(str.strip, cells)) for cells in grid.rows):
        raise ToolkitError(f"{grid.source} has no rows. Add at least one below the header.")
    check_cell_lengths(grid)
    layout = find_layout(grid, role, named)
    if layout.input is None:
        return _paired_with(inputs, grid, layout, role)
    if grid.is_plain_text:
        grid = grid.without_blank_rows()

    texts = single_texts(grid, layout.input)
    if "" in texts:
        raise ToolkitError(
            f"{grid.where(texts.index(''))}: the toxic sentence is empty. Add it or remove the row."
        )
    default = parse_name(grid.header[layout.input]).lang or lang
    if inputs and not default:
        default = inputs.only_language
    rows = list(map(Row, texts, _languages(grid, layout, default)))
    return _table(grid, layout, rows, role)


def _paired_with(inputs: Table | None, grid: Grid, layout: Layout, role: Role | None) -> Table:
    """The table of a file that holds outputs or references alone."""
    if inputs is None:
        raise InputsNeededError(
            f"{grid.source} has {'outputs' if role == 'submission' else 'references'} but no toxic sentences. "
            "Name the split or the table that has them, or add them as a column."
        )
    ids = input_ids = None
    if layout.id is not None:
        ids, input_ids = grid.columns[layout.id], inputs.extras.get(grid.header[layout.id]) or inputs.ids
    if ids and input_ids:
        languages = None if layout.lang is None else _languages(grid, layout, inputs.only_language)
        indices = match_ids(grid, ids, languages, inputs, input_ids)
        table = _table(grid, layout, [inputs.rows[index] for index in indices], role)
    else:
        grid = match_lines(grid, ids, inputs)
        if layout.lang is not None:
            _check_same_languages(grid, _languages(grid, layout, inputs.only_language), inputs)
        table = _table(grid, layout, list(inputs.rows), role)
        if inputs.id_column and inputs.ids and not ids:
            table = replace(
                table, extras={inputs.id_column: inputs.ids} | table.extras, id_column=inputs.id_column
            )
    if role == "references" and table.references == [[row.text] for row in table.rows]:
        raise ToolkitError(f"There are no references in {grid.source}, only the inputs. Name their own file.")
    return table


def _check_same_languages(grid: Grid, languages: list[str], inputs: Table) -> None:
    for index, (lang, row) in enumerate(zip(languages, inputs.rows, strict=True)):
        if lang != row.lang:
            raise ToolkitError(
                f"{grid.where(index)} is in {lang} and {inputs.where(index)} in {row.lang}, so the files "
                "cannot be paired by line. Keep the order of the inputs."
            )


def _table(grid: Grid, layout: Layout, rows: list[Row], role: Role | None) -> Table:
    table = Table(grid.source, rows, extras=_extras(grid, layout.further), places=grid.places)
    if layout.output is not None:
        outputs = single_texts(grid, layout.output, printed_lists=role == "submission")
        table.outputs = outputs if any(outputs) else None
        if outputs != grid.columns[layout.output]:
            grid.quirks.append("its outputs are lists")
    if layout.references:
        references = several_texts(grid, layout.references)
        table.references = references if any(references) else None
    if layout.id is not None:
        table.id_column = grid.header[layout.id]

    table.quirks = grid.quirks
    if absent := [name for name in COLUMNS if name not in grid.header]:
        table.quirks.append(f"it has no column named {' or '.join(absent)}")
    for name, at in zip(COLUMNS, (layout.input, layout.output, layout.lang), strict=True):
        if at is not None and name in grid.header and grid.header[at] != name:
            table.quirks.append(f"it would take the column {name}, not {grid.header[at]}")
    if layout.lang is not None and grid.columns[layout.lang] != [row.lang for row in rows]:
        table.quirks.append("its languages are not written as the task's codes")
    return table


def _languages(grid: Grid, layout: Layout, default: str | None) -> list[str]:
    written = [""] * len(grid.rows) if layout.lang is None else grid.columns[layout.lang]
    codes: dict[str, str] = {}
    for cell in dict.fromkeys(written):
        # `nan` is how pandas prints an empty cell, though it is also the code of Min Nan.
        if cell.strip() not in MISSING_VALUES:
            codes[cell] = language_code(cell) or check_language(cell, grid.where(written.index(cell)))
        elif default:
            codes[cell] = default
        else:
            raise LanguageNeededError(
                f"{grid.where(written.index(cell))}: no language is given. Pass --lang, or fill a column named {LANG}."
            )
    return [codes[cell] for cell in written]


def _extras(grid: Grid, positions: list[int]) -> dict[str, list[str]]:
    extras = {}
    for at in positions:
        name, cells = grid.header[at], grid.columns[at]
        if _INDEX_NAME.fullmatch(name.strip()):
            if all(not cell or cell.isdigit() for cell in cells):
                continue
            name = f"column_{at + 1}"
        if name in extras:
            raise ToolkitError(f"{grid.source} has two columns named {name!r}. Rename one.")
        # Where --columns chose another column for its part, an official name would be written twice.
        extras[f"original_{name}" if name in COLUMNS else name] = cells
    return extras
