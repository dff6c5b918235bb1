"""Giving a table from elsewhere a result folder, so that the leaderboard finds it.

A new table takes the place of an earlier one that has its name and answers the same inputs. The earlier
result is kept beside it, under its name and hash, with a file that says it is superseded.
"""

import glob
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evaluation.scoring.intake import Submission, folder_name
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import file_digest, write_atomic
from toolkit.results.folder import MANIFEST, SUBMISSION, Manifest, edition_link, path_from, save_result
from toolkit.sources.editions import DEFAULT_EDITION
from toolkit.system.variants import edition_label
from toolkit.tables import format_table, read_table

SUPERSEDED = "superseded"


def is_superseded(folder: Path) -> bool:
    """Whether a later table of the same name has taken this result's place on the leaderboard."""
    return (folder / SUPERSEDED).is_file()


def find_filed(submission: Submission, results: Path) -> Path | None:
    """The folder that already holds this very table."""
    for folder, filed in _namesakes(_group(submission, results), submission.manifest.name):
        table = folder / SUBMISSION
        is_intact = not table.exists() or file_digest(table) == filed.submission
        if filed.submission == submission.manifest.submission and is_intact:
            return folder
    return None


def file_away(submission: Submission, results: Path) -> tuple[Path, Manifest]:
    """The table's result folder under `results`, with its manifest. Filing it again changes nothing."""
    from filelock import FileLock

    group, name = _group(submission, results), submission.manifest.name
    group.mkdir(parents=True, exist_ok=True)
    with FileLock(group / ".lock"):
        folder = find_filed(submission, results)
        for other, filed in list(_namesakes(group, name)):
            if other != folder and _is_earlier_version(other, filed, submission):
                _supersede(other, filed, name, submission)
        if not folder:
            folder = _free_folder(group, submission)
            save_result(folder, _with_links(submission, folder), format_table(submission.table))
        elif is_superseded(folder):
            (folder / SUPERSEDED).unlink()
            if not (group / name).exists():
                folder = folder.rename(group / name)
        if not (folder / SUBMISSION).exists():  # after a kill, or in a clone
            write_atomic(folder / SUBMISSION, format_table(submission.table))
    return folder, Manifest.read(folder / MANIFEST)


def _group(submission: Submission, results: Path) -> Path:
    """The folder of the results that answer the same inputs."""
    references = submission.references
    if submission.edition.source != DEFAULT_EDITION:
        results = results / edition_label(submission.edition)
    if references.file:
        return results / folder_name(references.file.stem)
    return results / (references.split or f"inputs-{references.digest[:6]}")


def _name_with_hash(name: str, manifest: Manifest) -> str:
    return f"{name}-{manifest.submission[:6]}"


def _namesakes(group: Path, name: str) -> Iterator[tuple[Path, Manifest]]:
    for folder in [group / name, *sorted(group.glob(f"{glob.escape(name)}-??????"))]:
        with suppress(ToolkitError, OSError):
            manifest = Manifest.read(folder / MANIFEST)
            if folder.name in (name, _name_with_hash(name, manifest)):
                yield folder, manifest


def _is_earlier_version(folder: Path, filed: Manifest, submission: Submission) -> bool:
    """A run's own result is never replaced, nor is a table of other inputs, as for another language."""
    if filed.system or is_superseded(folder):
        return False
    try:
        return not set(read_table(folder / SUBMISSION).rows).isdisjoint(submission.table.rows)
    except (ToolkitError, OSError):
        return not filed.rows.keys().isdisjoint(submission.manifest.rows)


def _supersede(folder: Path, filed: Manifest, name: str, submission: Submission) -> None:
    write_atomic(folder / SUPERSEDED, f"A later table named {name} took the place of this one.\n")
    kept = folder.with_name(_name_with_hash(name, filed))
    if not kept.exists():
        folder = folder.rename(kept)
    note(f"{submission.table.source} replaces the earlier entry {name}, which is kept in {folder}.")


def _free_folder(group: Path, submission: Submission) -> Path:
    name = submission.manifest.name
    for folder in (group / name, group / _name_with_hash(name, submission.manifest)):
        # A kill may have left a lock or a draft there.
        if not folder.exists() or (folder.is_dir() and all(file.name[0] == "." for file in folder.iterdir())):
            if folder.name != name:
                note(f"{submission.table.source} is filed as {folder.name}, since {name} is another result.")
            return folder
    raise ToolkitError(
        f"Cannot file {submission.table.source}: {folder} is in use. Give --out another folder."
    )


def _with_links(submission: Submission, folder: Path) -> Manifest:
    """The manifest with what a bare `toolkit score` needs to find the references again."""
    references = submission.references
    links = {
        "edition": edition_link(submission.edition, folder),
        "split": references.split,
        "references": path_from(folder, references.file) if references.file else None,
        "columns": references.columns,
    }
    return submission.manifest.model_copy(update=links)
