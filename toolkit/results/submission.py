"""Reading a submission, and whether the official scorer could."""

from pathlib import Path

from toolkit.results.folder import MANIFEST, Manifest, result_folder, table_path
from toolkit.tables import Table, current_hints, read_table


def read_submission(path: Path, lang: str | None = None, inputs: Table | None = None) -> Table:
    """A result folder, a table or a zip. A file of outputs alone is paired with `inputs`."""
    if folder := result_folder(path):  # the toolkit wrote it, so its columns are the official ones
        id_names = current_hints().columns.get("id") or Manifest.read(folder / MANIFEST).columns.get("id", [])
        return read_table(table_path(path), lang, columns={"id": id_names})
    return read_table(table_path(path), lang, role="submission", inputs=inputs)


def form_fault(table: Table) -> str | None:
    """Why the official scorer would not read the table's file as it stands, or None if it would."""
    if not table.quirks:
        return None
    return (
        f"The official scorer would not read {table.source} as it stands: {'; '.join(table.quirks)}. "
        "`toolkit pack` writes it in the official form."
    )


def zip_fault(path: Path, table: Table) -> str | None:
    """`form_fault` for a zip, which is uploaded as it is. Any other file has still to be packed."""
    return form_fault(table) if path.suffix.lower() == ".zip" else None
