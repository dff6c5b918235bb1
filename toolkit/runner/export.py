"""`run --out FILE`: a finished result's table as a file of the format that its name asks for."""

import csv
import io
import json
from collections.abc import Callable
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.base.reports import write_report
from toolkit.results.folder import SUBMISSION
from toolkit.results.packing import json_lines, tira_lines, zipped
from toolkit.tables import Table, format_table, read_table
from toolkit.task.rows import COLUMNS


def names_a_file(out: Path) -> bool:
    return out.suffix.lower() in _WRITERS and not out.is_dir()


def export(folder: Path, file: Path) -> None:
    write_report(file, _WRITERS[file.suffix.lower()](read_table(folder / SUBMISSION)))


def one_line(text: str) -> str:
    """For formats in which a line break would put every later output beside the wrong input."""
    return text.replace("\r\n", " ").replace("\n", " ")


def _records(table: Table) -> list[dict[str, str]]:
    cells = zip(table.rows, table.outputs or (), *table.extras.values(), strict=True)
    names = [*COLUMNS, *table.extras]
    return [
        dict(zip(names, (row.text, output, row.lang, *rest), strict=True)) for row, output, *rest in cells
    ]


def _json_lines(table: Table) -> str:
    """With ids, TIRA's form, as `pack` writes it."""
    return tira_lines(table.ids, table.outputs or ()) if table.ids else json_lines(_records(table))


def _csv(table: Table) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, [*COLUMNS, *table.extras])
    writer.writeheader()
    writer.writerows(_records(table))
    return text.getvalue()


def _parquet(table: Table) -> bytes:
    import pyarrow.parquet

    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(_records(table)), content)
    return content.getvalue()


def _workbook(table: Table) -> bytes:
    from openpyxl import Workbook
    from openpyxl.utils.exceptions import IllegalCharacterError

    book, content = Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    try:
        for cells in ([*COLUMNS, *table.extras], *(list(record.values()) for record in _records(table))):
            sheet.append(cells)
    except IllegalCharacterError:
        raise ToolkitError(
            "A workbook cannot hold the control characters in these texts. Name a .tsv."
        ) from None
    for row in sheet.iter_rows():
        for cell in row:
            cell.data_type = "s"  # or a text that starts with = would be a formula
    book.save(content)
    return content.getvalue()


_WRITERS: dict[str, Callable[[Table], str | bytes]] = {
    ".tsv": format_table,
    ".zip": lambda table: zipped(format_table(Table(table.source, table.rows, table.outputs))),
    ".txt": lambda table: "".join(f"{one_line(output)}\n" for output in table.outputs or ()),
    ".json": lambda table: json.dumps(_records(table), indent=2, ensure_ascii=False) + "\n",
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".csv": _csv,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
