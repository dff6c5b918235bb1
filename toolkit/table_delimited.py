"""TSV and CSV: find the header, and tell the quotes that wrap a cell from those that belong to its text."""

import csv
import re
from contextlib import suppress

from toolkit.errors import ToolkitError
from toolkit.table_grid import MAX_CHARACTERS, Grid, check_size, find_columns, language_code
from toolkit.task import INPUT, LANG

_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
_TITLE_LINES = 20
_QUOTING = 'If a quote belongs to the text, wrap the cell in quotes and double it: """Stop"" he said".'


def find_header(lines: list[str], preferred: str) -> tuple[int, str, list[str]] | None:
    """The header's line, separator and names: those that give the most task columns, the earliest of equals."""
    best, most = None, 0
    for at, line in enumerate(lines[:_TITLE_LINES]):
        if len(line) > MAX_CHARACTERS:
            break
        readings = {mark: next(csv.reader([line], delimiter=mark)) for mark in (preferred, *_SEPARATORS)}
        for separator, names in readings.items():
            columns = find_columns(names)
            if INPUT in columns and len(columns) > most:
                best, most = (at, separator, names), len(columns)
        # Below a header or a row of data, a line that resembles a header is data too.
        is_data = any(len(cells) > 1 and any(map(language_code, cells)) for cells in readings.values())
        if is_data or (best and len(best[2]) > 1):
            break
    return best


def read_delimited(source: str, lines: list[str], start: int, separator: str, header: list[str]) -> Grid:
    check_size(source, cells=max(len(lines) * len(header), sum(line.count(separator) for line in lines)))
    grid = Grid(source, header, [], [])
    if separator != "\t":
        grid.quirks.append(f"its cells are separated by {_SEPARATORS[separator]}, not tabs")
    if any(line.strip() for line in lines[:start]):
        grid.quirks.append("it has a title above the header")
    try:
        return _square(grid, _quoted_rows(grid, lines, start, separator))
    except _StrayQuote as stray:
        # Without a sign of CSV quoting anywhere, the file was typed or joined by hand and its quotes are text.
        if not _shows_quoting(lines[start:], separator):
            grid.quirks.append(f"its quotes are not escaped (row {stray.place})")
            typed = enumerate(lines[start + 1 :], start + 2)
            with suppress(ToolkitError):
                return _square(grid, {place: _split(line, separator) for place, line in typed})
        raise ToolkitError(
            f"{source}, row {stray.place}: a cell opens with a quote that does not close at its end, "
            f"or not within the limit of {MAX_CHARACTERS:,} characters. {_QUOTING}"
        ) from None


class _StrayQuote(Exception):
    def __init__(self, place: int) -> None:
        self.place = place


def _split(line: str, separator: str) -> list[str]:
    return line.rstrip("\r\n").split(separator)


def _shows_quoting(lines: list[str], separator: str) -> bool:
    """Whether the header is quoted, or some cell is wrapped in quotes with doubled ones inside."""
    escaped = re.compile(r'"[^"]*+(?:""[^"]*+)++"')
    cells = (cell for line in lines if '""' in line for cell in _split(line, separator))
    return '"' in lines[0] or any(map(escaped.fullmatch, cells))


def _quoted_rows(grid: Grid, lines: list[str], start: int, separator: str) -> dict[int, list[str]]:
    """The rows by their first line, read as CSV, unless that might merge rows or drop a text's quotes."""
    reader = csv.reader(lines[start + 1 :], delimiter=separator, strict=True)
    rows, place, quoted_header = {}, start + 2, '"' in lines[start]
    try:
        for cells in reader:
            rows[place], end = cells, start + 1 + reader.line_num
            if end > place and not quoted_header and _are_rows(grid, lines[place - 1 : end], separator):
                raise ToolkitError(
                    f"{grid.source}, row {place}: a quote opens here and closes in row {end}, "
                    f"which would merge these rows into one. {_QUOTING}"
                )
            place = end + 1
    except csv.Error:
        raise _StrayQuote(place) from None
    if separator == "\t" and not _shows_quoting(lines[start:], separator):
        _check_needless_quotes(grid, lines, rows)
    return rows


def _are_rows(grid: Grid, lines: list[str], separator: str) -> bool:
    """Whether the lines of one CSV row could each be a row of their own."""
    first, last = _split(lines[0], separator), _split(lines[-1], separator)
    if not len(first) == len(last) == len(grid.header):
        return False
    if len(first) == 1:
        return False
    return all(language_code(first[at].strip('"')) for at in find_columns(grid.header).get(LANG, []))


def _check_needless_quotes(grid: Grid, lines: list[str], rows: dict[int, list[str]]) -> None:
    """No TSV writer wraps a plain cell here and there, so such quotes may well be a quotation's."""
    if not any('"' in line for line in lines):
        return
    cells = [(place, cell) for place in rows for cell in _split(lines[place - 1], "\t")]
    bare = [cell for _, cell in cells if not cell.startswith('"')]
    wrapped = [(place, cell) for place, cell in cells if re.fullmatch(r'"[^"]+"', cell)]
    # Writers also wrap every text, texts with edge spaces, or (Excel) every text with a comma.
    if all(re.fullmatch(r"[\d.\s]*", cell) for cell in bare) and len(wrapped) > 1:
        return
    excel = lines[0].endswith("\r\n") and not any("," in cell for cell in bare)
    for place, cell in wrapped:
        if cell[1:-1] != cell[1:-1].strip() or (excel and "," in cell):
            continue
        if any('"' in text[:-1] for text in bare):
            raise _StrayQuote(place)
        raise ToolkitError(
            f"{grid.source}, row {place}: the quotes around {cell[:60]!r} may belong to the text or only "
            f"wrap it. If they only wrap it, remove them. {_QUOTING}"
        )


def _square(grid: Grid, rows: dict[int, list[str]]) -> Grid:
    """Drop blank rows and repeated headers, and give the rest the header's width."""
    header, quirks, width = grid.header, grid.quirks.copy(), len(grid.header)
    kept = {}
    for place, cells in rows.items():
        if "".join(cells).strip() and (cells != header or width == 1):
            kept[place] = cells
        elif len(cells) > 1 and len(quirks) == len(grid.quirks):
            quirks.append(f"row {place} holds no sentence")

    if {len(cells) for cells in kept.values()} == {width + 1}:
        if not any(cells[-1] for cells in kept.values()):
            kept = {place: cells[:-1] for place, cells in kept.items()}
            quirks.append("its rows end in a separator")
        elif all(cells[0].isdigit() for cells in kept.values()):  # R gives its row numbers no heading
            kept = {place: cells[1:] for place, cells in kept.items()}

    # Editors strip trailing tabs, which does no harm where those columns are empty anyway.
    needed = width
    while needed > find_columns(header)[INPUT][0] + 1 and not any(
        cells[needed - 1] for cells in kept.values() if len(cells) >= needed
    ):
        needed -= 1
    for place, cells in kept.items():
        if not needed <= len(cells) <= width:
            raise ToolkitError(
                f"{grid.source}, row {place}: found {len(cells)} cells where the header has {width}. "
                "Give each row all its cells, and wrap a text in quotes if it holds a separator or line break."
            )
        cells += [""] * (width - len(cells))
    return Grid(grid.source, header, list(kept.values()), list(kept), quirks)
