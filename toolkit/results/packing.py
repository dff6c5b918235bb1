"""Writing a valid submission in the form that a contest takes."""

import io
import json
import zipfile
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.reports import write_report
from toolkit.results.folder import MANIFEST, SUBMISSION, Manifest, result_folder, table_path
from toolkit.results.validation import Validation, validate
from toolkit.tables import Columns, Table, format_table, read_table, use_hints
from toolkit.tables.writing import fill_in
from toolkit.task.edition import Edition
from toolkit.task.rows import Row

# Each format with the suffixes that ask for it. The first is that of its default name.
FORMATS = {"codalab": (".zip",), "tira": (".jsonl", ".ndjson"), "table": (".tsv", ".csv")}
_ERRORS_SHOWN = 10


def pack(
    submission: Path | str,
    out: Path | str | None = None,
    *,
    format: str | None = None,
    split: str | None = None,
    input: Path | str | None = None,
    languages: Sequence[str] = (),
    columns: Columns | None = None,
    edition: Edition | str | Path | None = None,
) -> Path:
    """Validate, then write one of `FORMATS`, by default the CodaLab zip beside the table. Returns its path."""
    with use_hints(columns):
        report = validate(submission, split=split, input=input, languages=languages, edition=edition)
        return write_packed(report, Path(submission), out, format, input)


def write_packed(
    report: Validation, submission: Path, out: Path | str | None, format: str | None, input: Path | str | None
) -> Path:
    """The same rows always give the same bytes, and a file that differs is never replaced."""
    format = format or _format_of(Path(out or ""))
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if report.errors:
        lines = report.errors[:_ERRORS_SHOWN]
        if len(report.errors) > _ERRORS_SHOWN:
            lines.append(
                f"... and {len(report.errors) - _ERRORS_SHOWN:,} more, which `toolkit validate` lists."
            )
        raise ToolkitError("\n".join(["Nothing was packed. Fix these first:", *lines]))
    target = Path(out) if out else _default_path(submission, format)
    if format == "codalab":
        content = zipped(format_table(Table(report.table.source, report.table.rows, report.table.outputs)))
    elif format == "tira":
        content = _for_tira(report).encode()
    else:
        file, columns = _input_file(submission, input)
        with use_hints(columns):
            text = _input_table(report.table, file, target)
        content = zipped(text) if target.suffix.lower() == ".zip" else text.encode()
    if target.exists() and (target.is_dir() or target.read_bytes() != content):
        raise ToolkitError(f"{target} exists and differs. Remove it, or name another file with --out.")
    write_report(target, content)
    return target


def _format_of(out: Path) -> str:
    if out.suffix.lower() in (".xlsx", ".parquet", ".json", ".txt"):
        raise ToolkitError(f"pack does not write {out.suffix} files. Name a .zip, .jsonl, .tsv or .csv file.")
    return next((name for name, suffixes in FORMATS.items() if out.suffix.lower() in suffixes), "codalab")


def _default_path(submission: Path, format: str) -> Path:
    table = table_path(submission)
    ending = "" if format == "codalab" else f"-{format}"
    return table.with_name(f"{table.stem}{ending}{FORMATS[format][0]}")


def zipped(table: str) -> bytes:
    member = zipfile.ZipInfo(SUBMISSION)  # dated 1980
    member.create_system, member.external_attr = 3, 0o100644 << 16
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, table, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def json_lines(records: Iterable[Mapping[str, object]]) -> str:
    return "".join(f"{json.dumps(record)}\n" for record in records)


def tira_lines(ids: Iterable[str], outputs: Iterable[str]) -> str:
    """TIRA's form: an id and a text on each line."""
    return json_lines({"id": row_id, "text": output} for row_id, output in zip(ids, outputs, strict=True))


def _for_tira(report: Validation) -> str:
    """TIRA's form, under the ids of the inputs if they have any."""
    table = report.table
    if report.expected and report.expected.ids:
        ids, outputs = report.expected.ids, _outputs_for(report.expected, table)
    elif table.ids:
        ids, outputs = table.ids, dict(enumerate(table.outputs or ()))
    else:
        raise ToolkitError(
            f"TIRA joins on ids, and {table.source} has none. Give the file that has them as --input, "
            "or name their column with --columns id=NAME."
        )
    first_index: dict[str, int] = {}
    for index in outputs:
        if not ids[index].strip() or first_index.setdefault(ids[index], index) != index:
            raise ToolkitError(
                f"TIRA joins on ids, and {ids[index]!r} is blank or repeated. Give each row its own."
            )
    return tira_lines([ids[index] for index in outputs], outputs.values())


def _input_file(submission: Path, given: Path | str | None) -> tuple[Path, Columns | None]:
    """The file of inputs, and what --columns said of it when the submission was made."""
    if given:
        return table_path(Path(given)), None
    if folder := result_folder(submission):
        manifest = Manifest.read(folder / MANIFEST)
        if manifest.input_file and (folder.resolve() / manifest.input_file).is_file():
            return folder.resolve() / manifest.input_file, manifest.columns
    raise ToolkitError("A table with the input's own columns needs the input file. Name it with --input.")


def _input_table(table: Table, file: Path, target: Path) -> str:
    inputs = read_table(file, table.only_language, role="inputs")
    outputs = _outputs_for(inputs, table)
    if len(outputs) < len(table.rows):
        raise ToolkitError(f"{file} has changed since the run. Name the file that it read with --input.")
    by_place = {(inputs.places or [])[index]: output for index, output in outputs.items()}
    return fill_in(file, by_place, "," if target.suffix.lower() == ".csv" else "\t")


def _outputs_for(inputs: Table, table: Table) -> dict[int, str]:
    """The table's outputs, by the index of their input and in the inputs' order."""
    # Where an input stands twice, its id says which output is whose.
    use_ids = bool(table.ids and inputs.ids) and set(zip(table.rows, table.ids or (), strict=False)).issubset(
        zip(inputs.rows, inputs.ids or (), strict=False)
    )

    def keys(of: Table) -> list[tuple[Row, str]]:
        return list(zip(of.rows, of.ids if use_ids and of.ids else [""] * len(of.rows), strict=True))

    waiting: defaultdict[tuple[Row, str], deque[str]] = defaultdict(deque)
    for key, output in zip(keys(table), table.outputs or (), strict=True):
        waiting[key].append(output)
    return {index: waiting[key].popleft() for index, key in enumerate(keys(inputs)) if waiting.get(key)}
