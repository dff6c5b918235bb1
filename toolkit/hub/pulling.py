"""Fetching a model or a submission. Its files are downloaded and checked before anything is replaced."""

import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir, file_digest, locked, write_atomic
from toolkit.hub.client import Revision, look_up
from toolkit.hub.contents import Files, content_of, model_files, model_names, result_files, result_names
from toolkit.results.folder import MANIFEST, RESULTS, SUBMISSION, Manifest, save_result
from toolkit.sources.editions import DEFAULT_EDITION
from toolkit.sources.hub_errors import explained
from toolkit.sources.records import SYSTEM_RECORD, SystemRecord
from toolkit.system.loader import built_in_systems, load_system, reset_system
from toolkit.system.variants import VARIANT_FILE, folder_for_training

_RECORDS = {"model": SYSTEM_RECORD, "dataset": MANIFEST}


def pull(
    repo_id: str,
    *,
    revision: str | None = None,
    out: str | Path | None = None,
    kind: str | None = None,
    force: bool = False,
) -> Path:
    """Fetch a trained system or a result, and return its folder. Only `force` replaces a different one."""
    with explained(f"pull {repo_id}"):
        source = _find(repo_id, revision, [kind] if kind else list(_RECORDS))
        fetch = _pull_model if source.kind == "model" else _pull_result
        return fetch(source, Path(out) if out else None, force)


def _find(repo_id: str, revision: str | None, kinds: list[str]) -> Revision:
    existing = []
    refusals: list[Exception] = []
    for kind in kinds:
        try:
            existing.append(look_up(repo_id, kind, revision))
        except (GatedRepoError, RevisionNotFoundError) as error:
            refusals.insert(0, error)  # this says more than that the other kind does not exist
        except RepositoryNotFoundError as error:
            refusals.append(error)
    if not existing:
        raise refusals[0]
    pushed = [source for source in existing if _RECORDS[source.kind] in source.files]
    if len(pushed) > 1:
        raise ToolkitError(
            f"{repo_id} is both a model and a data set. Choose with --type model or --type dataset."
        )
    if not pushed:
        kind = existing[0].kind
        cure = f"To run a plain model: --set model={repo_id}" if kind == "model" else "Check the name."
        raise ToolkitError(f"{repo_id} has no {_RECORDS[kind]}, so `toolkit push` did not make it. {cure}")
    return pushed[0]


def _pull_result(source: Revision, out: Path | None, force: bool) -> Path:
    manifest = source.read(MANIFEST, Manifest)
    folder = out or _result_home(manifest)
    with locked(folder):
        same = _holds_result(folder, manifest)
        if not same:
            _refuse_if_taken(folder, MANIFEST, force)
        with _downloaded(source, result_names(source.files)) as download:
            shown, files = result_files(download, manifest)
            if not same:
                save_result(folder, shown, content_of(files[SUBMISSION]).decode())
            _place({name: file for name, file in files.items() if not (folder / name).exists()}, folder)
    note(f"Pulled revision {source.commit}. To check its scores: toolkit score {shlex.quote(str(folder))}")
    return folder


def _result_home(manifest: Manifest) -> Path:
    edition = [] if manifest.edition == DEFAULT_EDITION else [Path(manifest.edition).stem]
    inputs = manifest.split or Path(manifest.input or "pulled").stem
    return RESULTS.joinpath(*map(_plain, [*edition, inputs, manifest.name]))


def _holds_result(folder: Path, manifest: Manifest) -> bool:
    """Whether the folder is of the same submission. In a clone it has the manifest, and lacks the table."""
    table = folder / SUBMISSION
    with suppress(ToolkitError, FileNotFoundError):
        if Manifest.read(folder / MANIFEST).submission == manifest.submission:
            return not table.exists() or file_digest(table) == manifest.submission
    return False


def _pull_model(source: Revision, out: Path | None, force: bool) -> Path:
    system = source.read(SYSTEM_RECORD, SystemRecord)
    names, home = model_names(system, source.files), _home(system, force)
    if out:
        folder = out
    elif home and (force or _is_empty(home) or _holds_training(home, system)):
        folder = home
    else:
        folder = _in_cache("pulled", source)
    with locked(folder):
        if not _holds_training(folder, system):
            _refuse_if_taken(folder, SYSTEM_RECORD, force)
        if not (_holds_training(folder, system) and _is_whole(folder)):
            with _downloaded(source, names) as download:
                _, files = model_files(download)
                # Weights in another form would be loaded in place of the new ones.
                for part in {name.partition("/")[0] for name in files if "/" in name}:
                    shutil.rmtree(folder / part, ignore_errors=True)
                (folder / VARIANT_FILE).unlink(missing_ok=True)  # it describes the training that is replaced
                _place(files, folder)
    command = ["toolkit", "run", _plain(system.system), "--recipe", _plain(system.recipe)]
    if folder != home:
        command += ["--set", f"trained={folder}"]
    note(f"Pulled revision {source.commit}. Run it: {shlex.join(command)}")
    return folder


def _holds_training(folder: Path, system: SystemRecord) -> bool:
    """Whether the folder is of the same training, as it was made or as it was pulled, even if only in part."""
    with suppress(ToolkitError, FileNotFoundError):
        return system == SystemRecord.read(folder / SYSTEM_RECORD) or system == model_files(folder)[0]
    return False


def _is_whole(folder: Path) -> bool:
    with suppress(ToolkitError):
        return bool(model_files(folder))
    return False


def _home(record: SystemRecord, force: bool) -> Path | None:
    """Where a run of the recipe looks for its models. Only a built-in system is loaded to ask it."""
    built_in = {folder.name: folder for folder in built_in_systems().values()}
    if record.system not in built_in:
        return cache_dir() / "trained" / _plain(record.system) / _plain(record.recipe)
    with suppress(ToolkitError):
        system = load_system(built_in[record.system], record.recipe)
        if force:  # never replace a training that was made with settings of the user's
            reset_system(system, folder_for_training(type(system), system.settings, system.origin, seed=0))
        if not record.languages or any(map(system.supports, record.languages)):
            return system.trained_dir
    return None


def _in_cache(place: str, source: Revision) -> Path:
    return cache_dir().joinpath(place, *map(_plain, f"{source.repo_id}/{source.commit}".split("/")))


def _plain(name: str) -> str:
    """A name from the Hub as one part of a path."""
    return re.sub(r"[^\w+=.-]", "_", name).strip(".")[:100] or "_"


def _is_empty(folder: Path) -> bool:
    return {path.name for path in folder.glob("*")} <= {".lock"}


def _refuse_if_taken(folder: Path, record: str, force: bool) -> None:
    if _is_empty(folder):
        return
    try:
        (Manifest if record == MANIFEST else SystemRecord).read(folder / record)
    except (ToolkitError, FileNotFoundError):
        raise ToolkitError(f"{folder} holds other files. Use --out for a new or empty folder.") from None
    if not force:
        what = "result" if record == MANIFEST else "training"
        raise ToolkitError(f"{folder} holds a different {what}. Use --out for another folder, or --force.")


@contextmanager
def _downloaded(source: Revision, names: list[str]) -> Iterator[Path]:
    """A folder with the files. After a dropped connection the finished ones stay there for the next pull."""
    download = _in_cache("downloads", source)
    with locked(download):
        for name in names:
            source.download(name, download)
        try:
            yield download
        except ToolkitError as error:
            raise ToolkitError(f"{source.repo_id} is not usable. {error}") from None
        finally:
            shutil.rmtree(download, ignore_errors=True)


def _place(files: Files, folder: Path) -> None:
    """A system's record comes first, so that the next pull recognises a folder that was left half filled."""
    for name in sorted(files, key=lambda name: name != SYSTEM_RECORD):
        content = files[name]
        if isinstance(content, bytes):
            write_atomic(folder / name, content)
        else:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.move(content, folder / name)
