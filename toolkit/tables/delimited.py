"""TSV and CSV: find the header, and tell the quotes that wrap a cell from those that belong to its text."""

import csv
import io
import re
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.tables.grid import MAX_CELLS, MAX_CHARACTERS, Grid, check_size
from toolkit.tables.hints import Named
from toolkit.tables.names import count_known_names, parse_name
from toolkit.task.languages import LANGUAGES, language_code

# The fewest characters that fill pandas' read buffer, at whose end it drops unquoted leading spaces.
PANDAS_BUFFER = 1 << 16

_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
TITLE_LINES = 20
_QUOTING = 'If a quote belongs to the text, wrap the cell in quotes and double it: """Stop"" he said".'
_HIDDEN_RETURN = "\ud800"  # no decoded text holds one


class _StrayQuote(Exception):
    def __init__(self, place: int) -> None:
        self.place = place


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def find_header(lines: list[str], preferred: str, named: Named) -> Header | None:
    """The header of a delimited file, which `preferred` separates unless another sign gives more names."""
    readings = []
    for at, line in enumerate(lines[:TITLE_LINES]):
        if len(line) > MAX_CHARACTERS:
            break
        for separator in dict.fromkeys([preferred, *_SEPARATORS]):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            readings.append(Header(at, separator, cells))
    return best_header(readings, named)


def best_header(readings: list[Header], named: Named) -> Header | None:
    """Of the ways to read a file's first lines, the earliest with the most known names."""
    best, most = None, 0
    filled: set[int] = set()
    last_line = TITLE_LINES
    for reading in readings:
        if reading.line > last_line:
            break
        count = count_known_names(reading.names, named)
        # Straight below other text, one known word is too little: the lines above it would be lost.
        if count > most and (count > 1 or reading.line - 1 not in filled):
            best, most = reading, count
        if any(map(str.strip, reading.names)):
            filled.add(reading.line)
        # Below a header or a row of data, a line that resembles a header is data too.
        cells = [cell.strip() for cell in reading.names if cell.strip()]
        if len(cells) > 1 and (best is reading or any(cell in LANGUAGES for cell in cells)):
            last_line = reading.line
    return best


def read_delimited(source: str, lines: list[str], start: int, separator: str, header: list[str]) -> Grid:
    check_size(source, cells=len(lines) * len(header))
    if sum(map(len, lines)) > MAX_CELLS:
        check_size(source, cells=sum(line.count(separator) for line in lines))
    grid = Grid(source, header, [], [])
    if separator != "\t":
        grid.quirks.append(f"its cells are separated by {_SEPARATORS[separator]}, not tabs")
    if any(line.strip() for line in lines[:start]):
        grid.quirks.append("it has a title above the header")
    if lines[start].endswith("\r") or not any(line[-1] == "\r" for line in lines):
        return _read_rows(grid, lines, start, separator)

    # Where rows end in line feeds, a lone carriage return is text. pandas on Python 3.11 leaves it unquoted.
    body = re.sub("\r(?!\n|\\Z)", _HIDDEN_RETURN, "".join(lines[start:]))
    if _HIDDEN_RETURN in re.sub('"[^"]*"', "", body):
        grid.quirks.append("a text holds an unquoted carriage return")
    grid = _read_rows(grid, lines[:start] + io.StringIO(body, newline="").readlines(), start, separator)
    grid.rows = [[cell.replace(_HIDDEN_RETURN, "\r") for cell in cells] for cells in grid.rows]
    return grid


def _read_rows(grid: Grid, lines: list[str], start: int, separator: str) -> Grid:
    try:
        return _square(grid, _quoted_rows(grid, lines, start, separator))
    except _StrayQuote as stray:
        # Without a sign of CSV quoting anywhere, the file was typed by hand and its quotes are text.
        if not _shows_quoting(lines[start:], separator):
            grid.quirks.append(f"its quotes are not escaped (row {stray.place})")
            typed = enumerate(lines[start + 1 :], start + 2)
            with suppress(ToolkitError):
                return _square(grid, {place: _split(line, separator) for place, line in typed})
        raise ToolkitError(
            f"{grid.source}, row {stray.place}: a cell opens with a quote that does not close at its end, "
            f"or not within the limit of {MAX_CHARACTERS:,} characters. {_QUOTING}"
        ) from None


def _split(line: str, separator: str) -> list[str]:
    return line.rstrip("\r\n").split(separator)


def _shows_quoting(lines: list[str], separator: str) -> bool:
    """Whether the header is quoted, or some cell is wrapped in quotes with doubled ones inside."""
    escaped = re.compile(r'"[^"]*+(?:""[^"]*+)++"')
    cells = (cell for line in lines if '"' in line for cell in _split(line, separator))
    return '"' in lines[0] or any(map(escaped.fullmatch, cells))


def _quoted_rows(grid: Grid, lines: list[str], start: int, separator: str) -> dict[int, list[str]]:
    """The rows by their first line, read as CSV, unless that might merge rows or drop a text's quotes."""
    spaced = separator != "\t" and 0 < lines[start].count(separator) == lines[start].count(f"{separator} ")
    rows, numbered, width = {}, enumerate(lines[start + 1 :], start + 2), len(grid.header)
    for place, line in numbered:
        if '"' not in line and not spaced:  # most lines, and much faster
            rows[place] = line.rstrip("\r\n").split(separator)
            continue
        rest = chain([line], (following for _, following in numbered))
        reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=spaced)
        try:
            rows[place] = cells = next(reader)
        except csv.Error:
            raise _StrayQuote(place) from None
        if reader.line_num == 1:
            if separator == "\t" and len(cells) < width == line.count("\t") + 1:
                raise _StrayQuote(place)  # it closed in a later cell
        elif '"' not in lines[start]:
            _check_merge(grid, lines, place, place + reader.line_num - 1, cells, separator)
    if separator == "\t" and not _shows_quoting(lines[start:], separator):
        _check_needless_quotes(grid, lines, rows)
    return rows


def _check_merge(
    grid: Grid, lines: list[str], place: int, end: int, cells: list[str], separator: str
) -> None:
    span = f"{grid.source}, row {place}: a quote opens here and closes in row {end}"
    if may_be_merged(grid.header, lines[place - 1 : end], len(cells), separator):
        raise ToolkitError(f"{span}, which would merge these rows into one. {_QUOTING}")
    if len(grid.header) == 1:
        # With one column, nothing tells two typed rows from a text that pandas wrote on two lines.
        warn(f"{span}, so these lines are read as one text. If they are not, name the file .txt.")


def may_be_merged(header: list[str], lines: list[str], cells: int, separator: str) -> bool:
    """Whether the lines that CSV reads as one row of so many cells could each be a row of their own."""
    parts = [_split(line, separator) for line in lines]
    if len(parts) < 2 or sum(len(part) - 1 for part in parts) < cells:  # no separator was swallowed
        return False
    text_at, ends = _first_text(header), (parts[0], parts[-1])
    lang_at = next((at for at, name in enumerate(header) if parse_name(name).kind == "lang"), None)
    if any(len(end) <= max(text_at, lang_at or 0) for end in ends):
        return False
    if lang_at is None:
        return separator == "\t"
    texts, languages = ([end[at].strip(' "') for end in ends] for at in (text_at, lang_at))
    if all(map(language_code, languages)):
        return True
    # --lang may be meant to fill an empty language.
    return separator == "\t" and all(texts) and all(map(language_code, filter(None, languages)))


def _first_text(header: list[str]) -> int:
    """The position of the first column of sentences, by its name."""
    return next(
        (at for at, name in enumerate(header) if parse_name(name).kind not in (None, "lang", "id")), 0
    )


def _check_needless_quotes(grid: Grid, lines: list[str], rows: dict[int, list[str]]) -> None:
    """No TSV writer wraps a plain cell here and there, so such quotes may well be a quotation's."""
    quoted = (
        (place, cell) for place in rows if '"' in lines[place - 1] for cell in _split(lines[place - 1], "\t")
    )
    wrapped = [(place, cell) for place, cell in quoted if re.fullmatch(f'"[^"{_HIDDEN_RETURN}]+"', cell)]
    if not wrapped:
        return
    bare = [cell for place in rows for cell in _split(lines[place - 1], "\t") if not cell.startswith('"')]
    # Some writers wrap every text, Excel each text with a comma, and we a long table's leading spaces.
    if len(wrapped) > 1 and all(re.fullmatch(r"[\d.\s]*", cell) for cell in bare):
        return
    is_excel = lines[0].endswith("\r\n") and not any("," in cell for cell in bare)
    is_long = sum(map(len, lines)) > PANDAS_BUFFER
    for place, cell in wrapped:
        if (is_excel and "," in cell) or (is_long and cell[1] == " "):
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
    suspects = [
        place for place, cells in rows.items() if cells == header or not cells or not cells[0].strip()
    ]
    for place in suspects:
        cells = rows[place]
        if not any(map(str.strip, cells)) or (cells == header and width > 1):
            del rows[place]
            if len(cells) > 1 and len(quirks) == len(grid.quirks):
                quirks.append(f"row {place} holds no sentence")

    widths = set(map(len, rows.values()))
    if widths == {width + 1}:
        if not any(cells[-1] for cells in rows.values()):
            rows = {place: cells[:-1] for place, cells in rows.items()}
            quirks.append("its rows end in a separator")
        elif all(cells[0].isdigit() for cells in rows.values()):  # R gives its row numbers no heading
            rows = {place: cells[1:] for place, cells in rows.items()}

    # Editors strip trailing tabs, which does no harm where those columns are empty anyway.
    needed, least = width, _first_text(header) + 1
    while needed > least and not any(cells[needed - 1] for cells in rows.values() if len(cells) >= needed):
        needed -= 1
    for place, cells in rows.items():
        if not needed <= len(cells) <= width:
            raise ToolkitError(
                f"{grid.source}, row {place}: the header has {width} cells and this row {len(cells)}. "
                "Give each row all its cells, and quote a text that holds a separator or a line break."
            )
        if len(cells) < width:
            cells += [""] * (width - len(cells))
    return Grid(grid.source, header, list(rows.values()), list(rows), quirks)
