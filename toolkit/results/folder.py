"""A result folder: `submission.tsv`, `manifest.json` and `scores/`."""

import json
import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import Stored, digest, file_digest, write_atomic
from toolkit.base.privacy import public, storable, withhold_texts
from toolkit.base.reports import is_report
from toolkit.sources.editions import DEFAULT_EDITION, PRESETS, load_edition
from toolkit.system import Provenance
from toolkit.system.loader import built_in_systems
from toolkit.tables import read_table
from toolkit.task.edition import Edition

RESULTS = Path("submissions")
SUBMISSION = "submission.tsv"
MANIFEST = "manifest.json"
SCORES = "scores"
EARLIER = ".earlier"  # keeps what a new result has replaced, where no run could make it again

_SCORES_FILE = re.compile(r".+-[0-9a-f]{8}\.(json|tsv)")


class Sources(BaseModel):
    """What a run loaded, each name with its revision."""

    models: dict[str, str] = {}
    tokenizers: dict[str, str] = {}
    datasets: dict[str, str] = {}


class Manifest(Sources, Stored):
    """How a submission was made. For a table that came from elsewhere, `system` is None."""

    name: str
    submission: str  # the hash of submission.tsv
    rows: dict[str, int]  # by language
    edition: str = DEFAULT_EDITION  # a preset's name, or a file by its path from the result folder
    split: str | None = None
    references: str | None = None  # the input file by its path from the result folder, if it holds references
    input: str | None = None  # the file's name, when the rows came from no split
    input_file: str | None = None  # that file by its path from the result folder
    columns: dict[str, list[str]] = {}  # what --columns said of it
    system: str | None = None
    recipe: str | None = None
    settings: dict[str, Any] = {}
    public_settings: dict[str, Any] | None = None  # `settings` as they may be published
    seed: int | None = None
    default_name: str | None = None  # the name that the toolkit gave the folder, unless the user chose one
    packages: dict[str, str] = {}
    device: str | None = None
    precision: str | None = None
    created: str | None = None
    seconds: float | None = None
    fallbacks: dict[str, list[int]] = {}  # reason to the rows, counted from 0, that fell back to their input
    provenance: Provenance = Provenance()
    trainings: list[dict[str, Any]] = []  # the `seed` and `settings` of each model that was trained here
    seen_rows: list[tuple[int, int]] = []  # half-open ranges of the rows that the system was trained on
    identity: dict[str, str] = {}  # hashes of all that decides the outputs

    @classmethod
    def upgrade(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Format 1 stored secrets in clear."""
        settings = fields.get("settings")
        return fields | {"settings": storable(settings)} if isinstance(settings, dict) else fields

    def public(self) -> "Manifest":
        """The manifest as it may be shown on a page or pushed to the Hub."""
        settings = self.public_settings
        if settings is None:  # it does not say which of them --set gave
            settings = public(self.settings)
            if self.system not in {folder.name for folder in built_in_systems().values()}:
                settings = withhold_texts(settings, but=[*self.models, *self.tokenizers])
        # The identity hashes secrets, and the references may be private.
        facts = self.model_dump(
            mode="json", exclude={"identity", "references", "input_file", "settings", "public_settings"}
        )
        # The keys of these are names that the toolkit did not choose, so they do not say what is secret.
        named: dict[str, Any] = {
            field: {public(name): value for name, value in facts.pop(field).items()}
            for field in (*Sources.model_fields, "packages", "fallbacks", "rows")
        }
        return Manifest(**public(facts), **named, settings=settings, public_settings=settings)

    def name_in(self, folder: Path) -> str:
        """A result goes by the name that its folder has now."""
        name = "".join(char if char.isprintable() else "_" for char in folder.resolve().name)
        return f"{name}-untuned" if self.provenance.untuned and "untuned" not in name else name


def edition_link(edition: Edition, folder: Path) -> str:
    """How a file in the result folder names an edition, so that the two can move together."""
    return edition.source if edition.is_preset else path_from(folder, Path(edition.source))


def linked_edition(link: str, folder: Path) -> Edition:
    """The edition that `edition_link` gave this name."""
    if link in PRESETS:
        return load_edition(link)
    file = folder.resolve() / link
    if not file.is_file():
        raise ToolkitError(
            f"{folder} belongs to the edition {link}, which is not there. Name it with --edition."
        )
    return load_edition(file, by_user=False)


def mend_edition_link(folder: Path, manifest: Manifest, edition: Edition) -> None:
    """Where a result's edition file has moved, remember the one that the user has named in its place."""
    is_lost = manifest.edition not in PRESETS and not (folder.resolve() / manifest.edition).is_file()
    if is_lost and not edition.is_preset:
        manifest.model_copy(update={"edition": edition_link(edition, folder)}).write(folder / MANIFEST)


def path_from(folder: Path, file: Path) -> str:
    return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()


def check_result_folder(folder: Path) -> None:
    """Refuse a folder in which a result would replace a file that the toolkit did not write, even if forced."""
    cure = "Use --out for another folder."
    if folder.exists() and not folder.is_dir():
        raise ToolkitError(f"{folder} is a file. {cure}")
    if (folder / MANIFEST).exists():
        try:
            Manifest.read(folder / MANIFEST)
        except ToolkitError as error:
            if not _is_manifest(folder / MANIFEST):
                raise ToolkitError(f"{folder} holds a {MANIFEST} that is no result's. {cure}") from error
            raise
    elif (folder / SUBMISSION).exists():
        raise ToolkitError(f"{folder} holds a {SUBMISSION} that was made elsewhere. {cure}")


def save_result(folder: Path, manifest: Manifest, table: str) -> None:
    """Write the table last: a folder is finished once it has one. Call this holding the folder's lock."""
    check_result_folder(folder)
    if (folder / MANIFEST).exists():
        _clear_away(folder, Manifest.read(folder / MANIFEST), manifest)
    manifest.write(folder / MANIFEST)
    write_atomic(folder / SUBMISSION, table)


def _clear_away(folder: Path, old: Manifest, new: Manifest) -> None:
    """Make room for a new table. The old one's scores and zip go with it, and all other files stay."""
    table, is_same = folder / SUBMISSION, old.submission == new.submission
    scores = [file for file in (folder / SCORES).glob("*") if _is_own_scores_file(file) and not is_same]
    if not is_same:
        _remove_own_zip(folder)
    # A clone holds a result's figures without its table, and a user may have edited a table.
    is_irreplaceable = file_digest(table) != old.submission if table.exists() else not is_same
    if is_irreplaceable:
        kept = folder / EARLIER / (file_digest(table) if table.exists() else digest(old.submission))
        for file in filter(Path.exists, (folder / MANIFEST, table, *scores)):
            write_atomic(kept / file.relative_to(folder), file.read_bytes())
        note(f"What {folder} held before is kept in {kept}.")
    for file in (*scores, table):
        file.unlink(missing_ok=True)
    with suppress(OSError):
        (folder / SCORES).rmdir()


def _remove_own_zip(folder: Path) -> None:
    """Otherwise the old table could be uploaded."""
    archive = zip_path(folder)
    if not archive.is_file():
        return
    if is_report(archive) or _holds_only(archive, folder / SUBMISSION):
        archive.unlink()
    else:
        warn(f"{archive} stays as it is, since the toolkit did not write it. It does not hold the new table.")


def _holds_only(archive: Path, table: Path) -> bool:
    with suppress(ToolkitError, zipfile.BadZipFile), zipfile.ZipFile(archive) as opened:
        packed, original = read_table(archive), read_table(table)
        same_rows = (packed.rows, packed.outputs) == (original.rows, original.outputs)
        return same_rows and opened.namelist() == [SUBMISSION]
    return False


def _is_own_scores_file(file: Path) -> bool:
    """A summary, or the row scores beside one."""
    return bool(_SCORES_FILE.fullmatch(file.name)) and "signature" in _keys_in(file.with_suffix(".json"))


def _is_manifest(file: Path) -> bool:
    return {"format", "submission"} <= _keys_in(file)


def _keys_in(file: Path) -> set[str]:
    with suppress(OSError, ValueError, AttributeError):
        return set(json.loads(file.read_bytes()).keys())
    return set()


def result_folder(path: Path) -> Path | None:
    """The result folder that `path` names, directly or by its table. None for a table that stands alone."""
    folder = path.parent if path.name == SUBMISSION else path
    return folder if (folder / MANIFEST).is_file() else None


def table_path(path: Path) -> Path:
    """The file to read for a SUBMISSION argument: a folder, a table or a zip."""
    return path / SUBMISSION if path.is_dir() else path


def zip_path(submission: Path) -> Path:
    """Where `pack` writes by default."""
    return table_path(submission).with_suffix(".zip")


def find_results(root: Path) -> list[Path]:
    """Every result folder at or below `root`."""
    folders = (manifest.parent for manifest in root.rglob(MANIFEST))
    return sorted(folder for folder in folders if EARLIER not in folder.relative_to(root).parts)


def locate(*names: str | Path) -> list[Path]:
    """Paths as they are, and bare names as result folders. A name in several splits follows its partner."""
    folders = find_results(RESULTS)
    choices = []
    for name in names:
        named = [folder for folder in folders if folder.parts[-len(Path(name).parts) :] == Path(name).parts]
        found = [Path(name)] if table_path(Path(name)).is_file() or result_folder(Path(name)) else named
        if not found:
            raise unknown("submission", str(name), sorted({folder.name for folder in folders}))
        choices.append(found)
    shared = set.intersection(*({path.parent.resolve() for path in found} for found in choices))
    paths = []
    for name, found in zip(names, choices, strict=True):
        beside_partners = [path for path in found if path.parent.resolve() in shared] or found
        if len(beside_partners) > 1:
            raise ToolkitError(f"{name} could be {' or '.join(map(str, found))}. Give the one you mean.")
        paths.append(beside_partners[0])
    return paths
