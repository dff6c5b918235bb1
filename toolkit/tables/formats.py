"""From a file of any supported format to its cells."""

import io
import json
import zipfile
import zlib
from itertools import islice
from pathlib import Path, PurePosixPath

from toolkit.base.errors import ToolkitError, first_line
from toolkit.tables.columns import MAX_BYTES, MAX_ROWS, Grid, check_size, find_columns, no_header
from toolkit.tables.delimited import find_header, read_delimited
from toolkit.task.rows import INPUT, OUTPUT, SURROGATE

_TABLES = (".tsv", ".csv", ".jsonl", ".ndjson", ".parquet")


def read_grid(path: Path) -> Grid:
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
        return _read_zip(source, content)
    return _read_content(source, content, path.suffix.lower())


def _read_zip(source: str, content: bytes) -> Grid:
    """The archive's one table, read in memory: members' names never reach the file system."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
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
    grid = _read_content(f"{source} ({repr(member.filename)[1:-1]})", content, name.suffix.lower())
    if name.suffix != ".tsv" or len(name.parts) > 1:
        grid.quirks.append("its table is not a .tsv file at the top of the archive")
    return grid


def _only_table(source: str, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise ToolkitError(f"{source} is an office document. Save it as CSV or TSV in UTF-8.")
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


def _read_content(source: str, content: bytes, suffix: str) -> Grid:
    if content.startswith(b"PAR1"):
        return _read_parquet(source, content)
    encoding = json.detect_encoding(content)
    lines = _decoded_lines(source, content, encoding)
    if all(map(str.isspace, lines)):
        raise ToolkitError(f"{source} is empty. Give a table with a header and at least one row.")
    if suffix in (".jsonl", ".ndjson", ".json") or lines[0].startswith('{"'):
        return _read_json(source, lines)
    header = find_header(lines, "," if suffix == ".csv" else "\t")
    if suffix == ".txt" and not (header and _heads_a_table(*header)):
        kept = {place: [line.rstrip("\r\n")] for place, line in enumerate(lines, 1) if line.strip()}
        return Grid(source, [INPUT], list(kept.values()), list(kept), ["it is plain text"])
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


def _heads_a_table(_start: int, separator: str, names: list[str]) -> bool:
    """In a .txt file, a line such as "Text, you fool" is a sentence."""
    return len(find_columns(names)) > 1 or (separator == "\t" and len(names) > 1)


def _read_json(source: str, lines: list[str]) -> Grid:
    """JSON Lines, or one array of objects."""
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
    for place, record in records.items():
        if not isinstance(record, dict):
            raise ToolkitError(f'{source}, row {place}: expected an object, such as {{"text": "..."}}.')
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    check_size(source, rows=len(records), cells=len(records) * len(header))
    rows = [[_cell(record.get(name)) for name in header] for record in records.values()]
    # Only JSON can hold these. In outputs, `validate` lists them with the other faults.
    outputs = find_columns(header).get(OUTPUT, [])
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
            check_size(source, size=(size := size + batch.nbytes))
            rows += map(list, zip(*(map(_cell, column.to_pylist()) for column in batch.columns), strict=True))
        header = file.schema_arrow.names
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        cause = first_line(error)
        raise ToolkitError(f"{source} is a damaged Parquet file ({cause}). Write it again.") from None
    return Grid(source, header, rows, list(range(1, len(rows) + 1)), ["it is Parquet, not TSV"])


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode()
    return "" if value is None or value != value else str(value)
