"""Taking in a submission: its table, its edition, and the references that it answers."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from evaluation.scoring.references import References
from evaluation.scoring.stored import Scores
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest, file_digest, text_digest
from toolkit.results.folder import (
    MANIFEST,
    SCORES,
    SUBMISSION,
    Manifest,
    linked_edition,
    result_folder,
    table_path,
)
from toolkit.results.submission import read_submission, zip_fault
from toolkit.sources.editions import chosen_edition, current_edition, use_edition
from toolkit.tables import InputsNeededError, Table, current_hints, format_table
from toolkit.tables.hints import Named
from toolkit.task.edition import Edition

_LONGEST_NAME = 100  # in bytes, which leaves room in a file's name for a suffix


@dataclass
class Submission:
    folder: Path | None  # None for a table that stands alone, which gets its folder once it is scored
    manifest: Manifest
    table: Table
    edition: Edition
    references: References
    matched: list[int]  # the rows to score
    earlier: Scores | None = None  # the stored scores whose rows are reused


@dataclass
class Intake:
    """Opens submissions under one command's options. References that several share are read once."""

    split: str | None = None
    file: Path | None = None
    reference_free: bool = False
    _read: dict[str, References] = field(default_factory=dict)
    _unreachable: set[str] = field(default_factory=set)  # data sets

    def __post_init__(self) -> None:
        if self.split and self.file:
            raise ToolkitError("Give either --split or --references, not both.")

    def open(self, path: Path, name: str) -> Submission:
        folder = result_folder(path)
        manifest = Manifest.read(folder / MANIFEST) if folder else None
        if folder and not (folder / SUBMISSION).is_file():
            raise ToolkitError(
                f"{folder} has no {SUBMISSION}, so its figures cannot be computed. They stay self-reported."
            )
        with use_edition(self._edition_of(folder, manifest)) as edition:
            table = self._table(path)
            references = self._references_for(path, table, manifest)
        matched = references.match(table)
        if not (manifest and manifest.submission == file_digest(table_path(path))):
            folder, manifest = None, _new_manifest(name, table, manifest)
        return Submission(folder, manifest, table, edition, references, matched)

    def _edition_of(self, folder: Path | None, manifest: Manifest | None) -> Edition:
        if chosen_edition() or not (folder and manifest):
            return current_edition()
        try:
            return linked_edition(manifest.edition, folder)
        except ToolkitError:
            if self.file:  # it is not needed to find the references
                return current_edition()
            raise

    def _table(self, path: Path) -> Table:
        """A file that lacks the inputs, or their language, takes them from what the options name."""
        named = None
        with suppress(ToolkitError):  # they may in turn need the submission; if not, the fault shows later
            named = self._named_references(None)
        try:
            table = read_submission(path, inputs=named.table if named else None)
        except InputsNeededError:
            self._named_references(None)  # a fault of theirs is the cause
            raise
        if fault := zip_fault(path, table):
            raise ToolkitError(fault)
        return table

    def _named_references(self, table: Table | None) -> References | None:
        if self.file:
            return self._of_file(self.file, current_hints().columns, table)
        return self._of_split(self.split) if self.split else None

    def _references_for(self, path: Path, table: Table, manifest: Manifest | None) -> References:
        """Those that the options name, or its run, or the table itself. Else those of the split it answers."""
        if named := self._named_references(table):
            return named
        folder = result_folder(path)
        if folder and manifest:
            if manifest.split in current_edition().splits:
                return self._of_split(str(manifest.split))
            if remembered := self._remembered_file(folder, manifest):
                return self._of_file(*remembered, table)
        elif table.references and not self.reference_free:
            note(f"Scoring {table.source} against the references in its own columns.")
            return self._of_file(path, current_hints().columns, table)
        if evident := self._evident_split(table):
            return evident
        if not self.reference_free:
            note(
                f"No references are known for {table.source}, so it is scored without. --references names them."
            )
        return References.of_inputs(table)

    def _remembered_file(self, folder: Path, manifest: Manifest) -> tuple[Path, Named] | None:
        """The file of references that its run read, or else the one that the folder was last scored against."""
        links = [(manifest.references, manifest.columns)]
        for summary in sorted((folder / SCORES).glob("*.json"), key=os.path.getmtime, reverse=True):
            with suppress(ToolkitError, OSError):
                scores = Scores.read(summary)
                links.append((scores.references, scores.reference_columns))
        files = [(Path(os.path.relpath(folder.resolve() / link)), columns) for link, columns in links if link]
        for file, columns in files:
            if file.exists():
                return file, current_hints().columns or columns
        if files and not self.reference_free:
            raise ToolkitError(
                f"The references of {folder} are not at {files[0][0]} any more. Name them with --references, "
                "or score it with --reference-free."
            )
        return None

    def _evident_split(self, table: Table) -> References | None:
        edition = current_edition()
        for name in dict.fromkeys([edition.default_split, *edition.splits]):
            dataset = edition.split(name).dataset
            if dataset in self._unreachable:
                continue
            try:
                references = self._of_split(name)
            except ToolkitError as error:
                if not dataset:
                    raise
                self._unreachable.add(dataset)
                note(f"No submission is compared with the {name} split, which is out of reach. {error}")
                continue
            if references.is_answered_by(table):
                return references
        return None

    def _of_split(self, name: str) -> References:
        key = digest([current_edition().source, name])
        if key not in self._read:
            self._read[key] = References.of_split(name, self.reference_free)
        return self._read[key]

    def _of_file(self, file: Path, columns: Named, submission: Table | None) -> References:
        """A file that lacks the inputs, or their language, takes them from the submission."""
        key = digest([file, columns])
        try:
            if key not in self._read:
                self._read[key] = References.of_file(file, None, columns, None, self.reference_free)
            return self._read[key]
        except ToolkitError:
            if submission is None:
                raise
            return References.of_file(file, None, columns, submission, self.reference_free)


def entry_names(paths: Sequence[Path]) -> list[str]:
    """A name for each submission: its file's, or with its folder's where that says nothing or is shared."""
    files = [Path(os.path.realpath(path / SUBMISSION if os.path.isdir(path) else path)) for path in paths]  # noqa: PTH112
    folders_of_stem = Counter(stem for _, stem in {(file.parent, file.stem) for file in files})
    names = {}
    for file in files:
        if file.stem == "submission":
            names[file] = file.parent.name
        elif folders_of_stem[file.stem] > 1:
            names[file] = f"{file.parent.name}-{file.stem}"
        else:
            names[file] = file.stem
    # Two files of one command are two entries, even if they differ only in their suffix or a folder far above.
    uses = Counter(name.casefold() for name in names.values())
    for file, name in names.items():
        if uses[name.casefold()] > 1:
            names[file] = f"{name}-{digest(file)[:4]}"
    return [folder_name(names[file]) for file in files]


def folder_name(name: str) -> str:
    name = "".join(char if char.isprintable() else "_" for char in name).strip(". ") or "submission"
    if len(name.encode()) <= _LONGEST_NAME:
        return name
    return f"{name.encode()[: _LONGEST_NAME - 5].decode(errors='ignore')}-{digest(name)[:4]}"


def _new_manifest(name: str, table: Table, of_run: Manifest | None) -> Manifest:
    """For a table from elsewhere, or for a run's table that was edited, which keeps the run's marks."""
    try:
        submission = text_digest(format_table(table))
    except UnicodeEncodeError:
        raise ToolkitError(
            f"{table.source} holds a lone surrogate. `toolkit validate` names the row."
        ) from None
    rows, now = Counter(row.lang for row in table.rows), datetime.now(UTC).isoformat(timespec="seconds")
    manifest = Manifest(name=name, submission=submission, rows=rows, created=now)
    if of_run:
        note(f"{table.source} was edited after its run, so it is scored as an entry of its own.")
        manifest.name = f"{name}-edited"
        manifest.provenance, manifest.models = of_run.provenance, of_run.models
        manifest.seen_rows = of_run.seen_rows
        if of_run.seen_rows and len(table.rows) != sum(of_run.rows.values()):
            manifest.seen_rows = [(0, len(table.rows))]  # there is no telling which they are now
    return manifest
