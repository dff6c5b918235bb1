"""Writing a table, in the official form or in that of its input file."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

from toolkit.tables.columns import find_layout
from toolkit.tables.delimited import PANDAS_BUFFER, may_be_merged
from toolkit.tables.formats import read_grid
from toolkit.tables.hints import current_hints
from toolkit.tables.names import parse_name
from toolkit.tables.table import Table
from toolkit.task.rows import COLUMNS, OUTPUT


def format_table(table: Table) -> str:
    """The official TSV: the three task columns, then the extras."""
    columns = [
        [row.text for row in table.rows],
        table.outputs or [""] * len(table.rows),
        [row.lang for row in table.rows],
        *table.extras.values(),
    ]
    return _format_tsv([*COLUMNS, *table.extras], columns)


def fill_in(file: Path, outputs: Mapping[int, str], separator: str) -> str:
    """An input file's own columns, with the outputs of the rows at these places and without any references."""
    named = current_hints().columns
    grid = read_grid(file, named)
    layout = find_layout(grid, "inputs", named)
    carried = {layout.input, layout.lang, *layout.further}
    rewrites = [
        at for at in range(len(grid.header)) if at not in carried and at not in layout.unnamed_rewrites
    ]
    empty = [at for at in rewrites if not any(grid.columns[at])]
    not_references = [at for at in rewrites if parse_name(grid.header[at]).kind != "reference"]
    output_at = next(iter(empty + not_references), len(grid.header))

    rows = [index for index, place in enumerate(grid.places) if place in outputs]
    columns = {
        at: [grid.columns[at][index] for index in rows] for at in carried.union(empty) if at is not None
    }
    columns[output_at] = [outputs[grid.places[index]] for index in rows]
    names = [*grid.header, OUTPUT]
    header, cells = [names[at] for at in sorted(columns)], [columns[at] for at in sorted(columns)]
    if separator == "\t":
        return _format_tsv(header, cells)
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header, *zip(*cells, strict=True)])
    return text.getvalue()


def _format_tsv(header: list[str], columns: list[list[str]]) -> str:
    quoted = [map(_quoted, cells) for cells in columns]
    lines = list(map("\t".join, zip(*quoted, strict=True)))
    if sum(map(len, lines)) + len(lines) > PANDAS_BUFFER:
        lines = [re.sub("^( [^\t]*)", r'"\1"', line) if line[0] == " " else line for line in lines]
    names = list(map(_quoted, header))
    # A text with tabs and line breaks can look like rows merged by a stray quote. A quoted header settles it.
    broken = (line.split("\n") for line in lines if "\n" in line)
    if not names[0].startswith('"') and any(
        may_be_merged(header, parts, len(header), "\t") for parts in broken
    ):
        names[0] = f'"{names[0]}"'
    return "\n".join(["\t".join(names), *lines, ""])


def _quoted(cell: str) -> str:
    if '"' in cell or "\t" in cell or "\n" in cell or "\r" in cell:  # faster than a regular expression
        return '"' + cell.replace('"', '""') + '"'
    return cell
