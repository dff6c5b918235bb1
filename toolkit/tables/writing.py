"""Writing a table in the official form."""

import re

from toolkit.tables.delimited import PANDAS_BUFFER, may_be_merged
from toolkit.tables.table import Table
from toolkit.task.rows import COLUMNS, INPUT


def format_table(table: Table) -> str:
    """The official TSV: the three task columns, then the extras."""
    columns = [
        [row.text for row in table.rows],
        table.outputs or [""] * len(table.rows),
        [row.lang for row in table.rows],
        *table.extras.values(),
    ]
    header = [*COLUMNS, *table.extras]
    lines = ["\t".join(cells) for cells in zip(*(map(_quoted, cells) for cells in columns), strict=True)]
    if sum(map(len, lines)) + len(lines) > PANDAS_BUFFER:
        lines = [re.sub("^( [^\t]*)", r'"\1"', line) if line[0] == " " else line for line in lines]
    names = [_quoted(name) for name in header]
    # A text with tabs and line breaks can look like rows merged by a stray quote. A quoted header settles it.
    broken = (line.split("\n") for line in lines if "\n" in line)
    if any(may_be_merged(header, parts, len(header), "\t") for parts in broken):
        names[0] = f'"{INPUT}"'
    return "\n".join(["\t".join(names), *lines, ""])


def _quoted(cell: str) -> str:
    if '"' in cell or "\t" in cell or "\n" in cell or "\r" in cell:  # faster than a regular expression
        return '"' + cell.replace('"', '""') + '"'
    return cell
