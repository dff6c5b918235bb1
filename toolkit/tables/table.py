"""The one table reader and writer."""

import gc
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from toolkit.base.errors import ToolkitError, unknown
from toolkit.tables.columns import MAX_CHARACTERS, Grid, find_columns, named_language, no_header
from toolkit.tables.delimited import PANDAS_BUFFER, may_be_merged
from toolkit.tables.formats import read_grid
from toolkit.task.languages import LANGUAGES, language_code
from toolkit.task.rows import COLUMNS, INPUT, LANG, OUTPUT, Row

_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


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

    def first(self, limit: int) -> "Table":
        """The first `limit` rows of each language, in order."""
        seen: defaultdict[str, Iterator[int]] = defaultdict(count)
        return self.select([index for index, row in enumerate(self.rows) if next(seen[row.lang]) < limit])


def read_table(path: Path | str, lang: str | None = None) -> Table:
    """Read a table. `lang` supplies the language where the file has none."""
    return read_with_quirks(path, lang)[0]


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
def read_with_quirks(path: Path | str, lang: str | None = None) -> tuple[Table, list[str]]:
    """The table, and each way in which the official scorer would not read its file as we do."""
    if lang and not language_code(lang):
        raise unknown("language", lang, LANGUAGES)
    grid = read_grid(Path(path))
    if not grid.rows:
        raise ToolkitError(f"{grid.source} has no rows. Add at least one below the header.")
    positions = _positions(grid)
    columns = [[cells[at] for cells in grid.rows] for at in range(len(grid.header))]
    for cells in columns:
        if len(longest := max(cells, key=len)) > MAX_CHARACTERS:
            raise ToolkitError(
                f"{grid.source}, row {grid.places[cells.index(longest)]}: a text of {len(longest):,} "
                f"characters is over the limit of {MAX_CHARACTERS:,}. Split it into sentences."
            )

    texts = columns[positions[INPUT]]
    if "" in texts:
        place = grid.places[texts.index("")]
        raise ToolkitError(
            f"{grid.source}, row {place}: the toxic sentence is empty. Add it or remove the row."
        )
    default = named_language(grid.header[positions[INPUT]]) or language_code(lang or "")
    written = columns[positions[LANG]] if LANG in positions else [""] * len(grid.rows)
    codes = _language_codes(grid, written, default)
    outputs = columns[positions[OUTPUT]] if OUTPUT in positions else []
    table = Table(
        grid.source,
        list(map(Row, texts, codes)),
        outputs if any(outputs) else None,
        _extras(grid, {at: cells for at, cells in enumerate(columns) if at not in positions.values()}),
        grid.places,
    )
    if absent := [name for name in COLUMNS if name not in grid.header]:
        grid.quirks.append(f"it has no column named {' or '.join(absent)}")
    if LANG in positions and codes != written:
        grid.quirks.append("its languages are not written as the task's codes")
    return table, grid.quirks


def _positions(grid: Grid) -> dict[str, int]:
    found = find_columns(grid.header)
    if INPUT not in found:
        raise no_header(grid.source, ", ".join(grid.header))
    for column, positions in found.items():
        if len(positions) > 1:
            names = " and ".join(repr(grid.header[at]) for at in positions)
            raise ToolkitError(f"{grid.source}: the columns {names} could each be {column}. Rename one.")
    return {column: positions[0] for column, positions in found.items()}


def _language_codes(grid: Grid, written: list[str], default: str | None) -> list[str]:
    codes = {}
    for cell in dict.fromkeys(written):
        if code := language_code(cell) if cell.strip() else default:
            codes[cell] = code
            continue
        where = f"{grid.source}, row {grid.places[written.index(cell)]}"
        if cell.strip():
            raise ToolkitError(f"{where}: {unknown('language', cell[:40], LANGUAGES)}")
        raise ToolkitError(f"{where}: no language is given. Pass --lang, or fill a column named {LANG}.")
    return [codes[cell] for cell in written]


def _extras(grid: Grid, columns: dict[int, list[str]]) -> dict[str, list[str]]:
    extras = {}
    for at, cells in columns.items():
        name = grid.header[at]
        if _INDEX_NAME.fullmatch(name.strip()):
            if all(not cell or cell.isdigit() for cell in cells):
                continue
            name = f"column_{at + 1}"
        if name in extras:
            raise ToolkitError(f"{grid.source} has two columns named {name!r}. Rename one.")
        extras[name] = cells
    return extras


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
