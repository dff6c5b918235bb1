"""From a file of any supported format to its cells."""

import io
import json
import math
import zipfile
import zlib
from itertools import islice
from pathlib import Path, PurePosixPath

from toolkit.base.errors import ToolkitError, first_line
from toolkit.tables.delimited import TITLE_LINES, Header, best_header, find_header, read_delimited
from toolkit.tables.grid import MAX_BYTES, MAX_ROWS, Grid, Nested, check_size
from toolkit.tables.hints import Named
from toolkit.tables.names import count_known_names, no_header, parse_name
from toolkit.task.rows import SURROGATE

DELIMITED = (".tsv", ".csv")
_JSON = (".jsonl", ".ndjson", ".json")
_TABLES = (*DELIMITED, ".jsonl", ".ndjson", ".parquet")


def split_lines(content: bytes, source: str) -> list[str]:
    """The lines of plain text, without their endings, and with the blank ones."""
    return _plain_lines(_decoded_lines(source, content, json.detect_encoding(content)))


def read_grid(path: Path, named: Named) -> Grid:
    """A file's header and cells. The names that the user gave help to find the header."""
    source = str(path)
    try:
        check_size(source, size=path.stat().st_size)
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            content = file.read() if path.is_file() else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ToolkitError(f"Cannot read {source} ({error.strerror}). Give the path of a table.") from None
    check_size(source, size=len(content))
    if content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _read_zip(source, content, named)
    return _read_content(source, content, path.suffix.lower(), named)


def _read_zip(source: str, content: bytes, named: Named) -> Grid:
    """The archive's one table, read in memory: members' names never reach the file system."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "xl/workbook.xml" in archive.namelist():
                check_size(source, size=sum(member.file_size for member in archive.infolist()))
                return _read_workbook(source, content, named)
            member = _only_table(source, archive)
            check_size(source, size=member.file_size)
            # zipfile bounds what these two methods unpack by the size asked for, and no others.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise NotImplementedError("its compression is not deflate")
            with archive.open(member) as file:
                content = file.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OverflowError) as error:
        raise ToolkitError(f"{source} cannot be unpacked ({error}). Zip the table again.") from None
    name = PurePosixPath(member.filename)
    grid = _read_content(f"{source} ({repr(member.filename)[1:-1]})", content, name.suffix.lower(), named)
    if name.suffix != ".tsv" or len(name.parts) > 1:
        grid.quirks.append("its table is not a .tsv file at the top of the archive")
    return grid


def _only_table(source: str, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise ToolkitError(f"{source} is an office document. Save it as CSV or as .xlsx.")
    files = [
        member
        for member in archive.infolist()
        if not member.filename.startswith("__MACOSX/")
        and not member.filename.endswith("/")
        and not PurePosixPath(member.filename).name.startswith(".")
    ]
    tables = [member for member in files if member.filename.lower().endswith(_TABLES)] or files
    if len(tables) != 1:
        names = ", ".join(repr(member.filename) for member in tables[:5]) or "none"
        raise ToolkitError(f"{source} must hold exactly one table, and holds {names}. Zip one TSV alone.")
    return tables[0]


def _read_content(source: str, content: bytes, suffix: str, named: Named) -> Grid:
    if content.startswith(b"PAR1"):
        return _read_parquet(source, content)
    if suffix in (".xls", ".xlsx"):
        raise ToolkitError(f"{source} is an old, locked or damaged workbook. Save it as CSV or as .xlsx.")
    encoding = json.detect_encoding(content)
    lines = _decoded_lines(source, content, encoding)
    if all(map(str.isspace, lines)):
        raise ToolkitError(f"{source} is empty. Give a table with a header and at least one row.")
    if suffix in _JSON or lines[0].startswith('{"'):
        return _read_json(source, lines)
    header = find_header(lines, "," if suffix == ".csv" else "\t", named)
    if suffix not in DELIMITED and not (header and _heads_a_table(header, named)):
        return _read_plain_text(source, _plain_lines(lines), named)
    if not header:
        raise no_header(source, lines[0].rstrip())
    grid = read_delimited(source, lines, *header)
    if not encoding.startswith("utf-8"):
        grid.quirks.append(f"it is in {encoding.upper()}, not UTF-8")
    return grid


def _decoded_lines(source: str, content: bytes, encoding: str) -> list[str]:
    """With their endings. Line by line, since one emoji makes a whole string take four bytes a character."""
    file = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    try:
        lines = list(islice(file, MAX_ROWS + 2))
    except UnicodeDecodeError as error:  # its `object` is the piece that was read last
        place = content.count(b"\n", 0, file.buffer.tell() - len(error.object) + error.start) + 1
        raise ToolkitError(f"{source}, row {place}: this is not UTF-8 text. Save it as UTF-8.") from None
    check_size(source, rows=len(lines) - 1)
    return lines


def _plain_lines(pieces: list[str]) -> list[str]:
    """Where lines end in line feeds, a lone carriage return is text."""
    if not any(piece.endswith("\n") for piece in pieces):
        return [piece.removesuffix("\r") for piece in pieces]
    lines, unfinished = [], []
    for piece in pieces:
        unfinished.append(piece)
        if piece.endswith("\n"):
            lines.append("".join(unfinished).rstrip("\r\n"))
            unfinished.clear()
    return [*lines, "".join(unfinished).rstrip("\r")] if unfinished else lines


def _heads_a_table(header: Header, named: Named) -> bool:
    """In a file that may be plain text, a line such as "Text, you fool" is a sentence."""
    known = count_known_names(header.names, named)
    if header.separator == "\t":
        return len(header.names) > 1
    return header.line == 0 and known > 1


def _read_plain_text(source: str, lines: list[str], named: Named) -> Grid:
    """One sentence a line. A first line that is just a column's name, such as `toxic_sentence`, is a header."""
    filled = list(filter(str.strip, lines))
    if len(filled) > 1 and all("\t" in line.strip() for line in filled):
        raise no_header(source, filled[0])
    first = filled[0].strip()
    header, start = "text", 0
    if " " not in first and (parse_name(first).is_usual or any(first in names for names in named.values())):
        header, start = first, lines.index(filled[0]) + 1
    places = list(range(start + 1, len(lines) + 1))
    return Grid(
        source, [header], [[line] for line in lines[start:]], places, ["it is plain text"], is_plain_text=True
    )


def _read_workbook(source: str, content: bytes, named: Named) -> Grid:
    """The one sheet of an .xlsx file that has a table."""
    sheets = _sheets(source, content)
    headers = {}
    for title, rows in sheets.items():
        readings = [Header(at, "", cells) for at, cells in enumerate(rows[:TITLE_LINES])]
        if header := best_header(readings, named):
            headers[title] = header
    if not headers:
        raise no_header(source, next((", ".join(row) for rows in sheets.values() for row in rows if row), ""))
    if len(headers) > 1:
        titles = " and ".join(map(repr, headers))
        raise ToolkitError(f"{source} has a table in each of the sheets {titles}. Save one of them alone.")
    [(title, header)] = headers.items()
    rows = sheets[title][header.line :]
    width = max(map(len, rows))
    check_size(source, cells=width * len(rows))
    names, *rows = [cells + [""] * (width - len(cells)) for cells in rows]
    places = [header.line + 2 + index for index in range(len(rows))]
    return Grid(source, names, rows, places, ["it is a workbook, not TSV"]).without_blank_rows()


def _sheets(source: str, content: bytes) -> dict[str, list[list[str]]]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    sheets: dict[str, list[list[str]]] = {}
    cells = 0
    try:
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some writers state a wrong size
            rows = sheets[sheet.title] = []
            for values in sheet.iter_rows(values_only=True):
                cells += len(values)
                check_size(source, rows=len(rows), cells=cells)
                rows.append([unescape(cell_text(value)) for value in values])
    except ToolkitError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise ToolkitError(f"{source} is a damaged workbook ({first_line(error)}). Save it again.") from None
    return sheets


def _read_json(source: str, lines: list[str]) -> Grid:
    """JSON Lines, or one array, of objects or of texts."""
    is_array = next(filter(str.strip, lines)).lstrip().startswith("[")
    check_size(source, cells=sum(line.count('":') + (line.count(",") if is_array else 0) for line in lines))
    decode = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None).decode
    records, place = {}, 1
    try:
        if is_array:
            records = dict(enumerate(decode("".join(lines)), 1))
        else:
            for place, line in enumerate(lines, 1):
                if line.strip():
                    records[place] = decode(line.rstrip())
    except (ValueError, RecursionError) as error:
        place += getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", error)
        raise ToolkitError(f"{source}, row {place}: bad JSON ({cause}). Write one object a line.") from None
    if all(isinstance(record, str) for record in records.values()):
        records = {place: {"text": text} for place, text in records.items()}
    for place, record in records.items():
        if not isinstance(record, dict):
            raise ToolkitError(f'{source}, row {place}: expected an object, such as {{"text": "..."}}.')
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    check_size(source, rows=len(records), cells=len(records) * len(header))
    rows = [[cell_text(record.get(name)) for name in header] for record in records.values()]
    # Only JSON can hold these. In outputs, `validate` lists them with the other faults.
    outputs = {at for at, name in enumerate(header) if parse_name(name).kind in ("output", "neutral")}
    for place, cells in zip([1, *records], [header, *rows], strict=True):
        if any(SURROGATE.search(cell) for at, cell in enumerate(cells) if at not in outputs):
            raise ToolkitError(f"{source}, row {place}: a text holds a lone surrogate. Remove it.")
    return Grid(source, header, rows, list(records), ["it is JSON, not TSV"])


def _read_parquet(source: str, content: bytes) -> Grid:
    import pyarrow
    from pyarrow import parquet

    rows: list[list[str]] = []
    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(content))
        facts, size = file.metadata, 0
        stated = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
        check_size(source, size=stated, rows=facts.num_rows, cells=facts.num_rows * facts.num_columns)
        # Repeated texts are stored once, so the true size shows only in reading.
        for batch in file.iter_batches(batch_size=256):
            size += batch.nbytes
            check_size(source, size=size)
            columns = [map(cell_text, column.to_pylist()) for column in batch.columns]
            rows += map(list, zip(*columns, strict=True))
        header = file.schema_arrow.names
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = first_line(error)
        raise ToolkitError(f"{source} is a damaged Parquet file ({cause}). Write it again.") from None
    return Grid(source, header, rows, list(range(1, len(rows) + 1)), ["it is Parquet, not TSV"])


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return Nested.of(value)
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, bytes):
        return value.decode()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(value)
