"""A submission that is ready to be scored, and the result folder that its scores go to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from evaluation.metrics import Triple
from evaluation.references import References
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import file_digest, locked, text_digest, write_atomic
from toolkit.results.folder import MANIFEST, SUBMISSION, Manifest, result_folder, save_result, table_path
from toolkit.tables import Table, format_table, read_table


@dataclass
class Entry:
    folder: Path | None  # None until a table that stands alone has been filed
    manifest: Manifest
    table: Table
    references: References
    matched: list[int]

    def triples(self) -> Iterator[list[Triple]]:
        """For each matched row, a triple for each of its references."""
        assert self.table.outputs is not None
        for index in self.matched:
            row, output = self.table.rows[index], self.table.outputs[index]
            yield [Triple(row.text, output, reference, row.lang) for reference in self.references.by_row[row]]

    @property
    def copies(self) -> int:
        """How many outputs are a reference, and not simply their input."""
        rows, outputs, references = self.table.rows, self.table.outputs or [], self.references.by_row
        return sum(rows[i].text != outputs[i] and outputs[i] in references[rows[i]] for i in self.matched)

    def file_away(self, results: Path) -> Path:
        """Give a table a result folder, so that the leaderboard finds it. An earlier one keeps its own."""
        if self.folder:
            return self.folder
        manifest, references = self.manifest, self.references
        manifest.split = references.split
        group = results / (references.file.stem if references.file else str(references.split))
        for name in (manifest.name, f"{manifest.name}-{manifest.submission[:6]}"):
            folder = group / name
            with suppress(ToolkitError), locked(folder):
                # A kill may have left a draft of the manifest, or the manifest without its table.
                if all(file.name.startswith((".lock", f".{MANIFEST}")) for file in folder.iterdir()):
                    if name != manifest.name:
                        note(f"{self.table.source} is filed as {name}: {manifest.name} is an earlier table.")
                    manifest.name = name
                    save_result(folder, manifest, format_table(self.table))
                if (folder / MANIFEST).exists():
                    filed, table = Manifest.read(folder / MANIFEST), folder / SUBMISSION
                    if filed.submission == manifest.submission and not table.exists():
                        write_atomic(table, format_table(self.table))
                    if table.exists() and file_digest(table) == manifest.submission:
                        self.manifest = filed
                        return folder
        raise ToolkitError(f"Cannot file {self.table.source}: {folder} is in use. Give --out another folder.")


def entry_names(paths: Sequence[Path]) -> list[str]:
    """A name for each table: its file's, or with its folder's where that says nothing or is shared."""
    files = [table_path(path).resolve() for path in paths]
    stems = Counter(file.stem for file in set(files))
    names = [
        file.parent.name
        if file.stem == "submission"
        else f"{file.parent.name}-" * (stems[file.stem] > 1) + file.stem
        for file in files
    ]
    return [
        "".join(c if c.isprintable() else "_" for c in name).strip(". ") or "submission" for name in names
    ]


def open_submission(path: Path, name: str, lang: str | None) -> tuple[Path | None, Manifest, Table]:
    """Its result folder if it has one, its manifest or a new one under `name`, and its table."""
    file, folder = table_path(path), result_folder(path)
    table, origin = read_table(file, lang), {}
    if folder:
        manifest = Manifest.read(folder / MANIFEST)
        if manifest.submission == file_digest(file):
            return folder, manifest, table
        note(f"{file} was edited after its run, so it is scored as an entry of its own.")
        name, origin = (
            f"{name}-edited",
            manifest.model_dump(include={"split", "provenance", "models", "seen_rows"}),
        )
        if manifest.seen_rows and len(table.rows) != sum(manifest.rows.values()):
            origin["seen_rows"] = [(0, len(table.rows))]  # no telling which they are now
    try:
        fingerprint = text_digest(format_table(table))
    except UnicodeEncodeError:
        raise ToolkitError(f"{file} holds a lone surrogate. `toolkit validate` names the row.") from None
    rows, now = Counter(row.lang for row in table.rows), datetime.now(UTC).isoformat(timespec="seconds")
    return None, Manifest(name=name, submission=fingerprint, rows=rows, created=now, **origin), table
