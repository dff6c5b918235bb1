"""Fetching a model or a submission. All is checked in a hidden folder before anything is replaced."""

import re
import shlex
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir, file_digest, locked, write_atomic
from toolkit.hub.client import LOGIN, Revision, explained, look_up
from toolkit.hub.contents import Files, model_files, model_names, result_files, result_names
from toolkit.results.folder import MANIFEST, RESULTS, SCORES, SUBMISSION, Manifest
from toolkit.sources.records import SYSTEM_RECORD, SystemRecord
from toolkit.system.loader import built_in_systems, load_system

_RECORDS = {"model": SYSTEM_RECORD, "dataset": MANIFEST}
_STAGING = ".pulling"
_MOVING = "moving"  # marks a staging folder whose files have begun to replace the old ones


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
    found = []
    cause = f"The Hub shows you no {' or '.join(kinds)} {repo_id}. Check the name. If it is private: {LOGIN}"
    for kind in kinds:
        try:
            source = look_up(repo_id, kind, revision)
        except GatedRepoError:
            cause = f"{repo_id} is gated. Ask for access on its page. {LOGIN}"
        except RevisionNotFoundError:
            cause = f"{repo_id} has no revision {revision}. Name one of its commits, branches or tags."
        except RepositoryNotFoundError:
            continue
        else:
            found += [source] if _RECORDS[kind] in source.files else []
            cause = f"{repo_id} has no {_RECORDS[kind]}, so `toolkit push` did not make it."
            cause += f" To run a plain model: --set model={repo_id}" if kind == "model" else ""
    if len(found) > 1:
        cause = f"{repo_id} is both a model and a data set. Choose with --type model or --type dataset."
    if len(found) != 1:
        raise ToolkitError(cause)
    return found[0]


def _pull_result(source: Revision, out: Path | None, force: bool) -> Path:
    manifest = source.read(MANIFEST, Manifest)
    folder = out or RESULTS / _plain(manifest.split or Path(manifest.input or "pulled").stem) / _plain(
        manifest.name
    )
    with locked(folder):
        same = False
        with suppress(ToolkitError, FileNotFoundError):
            # A clone has a result's manifest, and lacks its table.
            table = folder / SUBMISSION
            same = Manifest.read(folder / MANIFEST).submission == manifest.submission and (
                not table.exists() or file_digest(table) == manifest.submission
            )
        if not same:
            _refuse_if_taken(folder, MANIFEST, force)
        # The manifest stays out of the staging folder, or the leaderboard would find a result there.
        names = [name for name in result_names(source.files) if name != MANIFEST]
        files = _stage(source, names, folder, lambda staging: result_files(staging, manifest)[1])
        if same:
            _place({name: file for name, file in files.items() if not (folder / name).exists()}, folder, [])
        else:
            _place(files, folder, [MANIFEST, SCORES])
    ranking = f" Rank it: toolkit leaderboard {shlex.quote(str(folder.parent))}" * (folder / SCORES).is_dir()
    note(f"Pulled revision {source.commit}.{ranking}")
    return folder


def _pull_model(source: Revision, out: Path | None, force: bool) -> Path:
    system = source.read(SYSTEM_RECORD, SystemRecord)
    names = model_names(system, source.files)

    def holds_it(folder: Path) -> bool:
        with suppress(ToolkitError, FileNotFoundError):
            return model_files(folder)[0] == system
        return False

    home = _home(system)
    folder = out or cache_dir().joinpath(
        "pulled", *map(_plain, f"{source.repo_id}/{source.commit}".split("/"))
    )
    if not out and home and (force or _is_free(home) or holds_it(home)):
        folder = home
    with locked(folder):
        if not holds_it(folder):
            _refuse_if_taken(folder, SYSTEM_RECORD, force)
            files = _stage(source, names, folder, lambda staging: model_files(staging)[1])
            _place(files, folder, [SYSTEM_RECORD, *(name.partition("/")[0] for name in files)])
    command = ["toolkit", "run", _plain(system.system), "--recipe", _plain(system.recipe)]
    command += [] if folder == home else ["--set", f"trained={folder}"]
    note(f"Pulled revision {source.commit}. Run it: {shlex.join(command)}")
    return folder


def _home(record: SystemRecord) -> Path | None:
    """Where the system looks for its models. Only a built-in one is loaded to ask it."""
    for folder in built_in_systems().values():
        if folder.name == record.system:
            with suppress(ToolkitError):
                system = load_system(folder, record.recipe)
                return system.trained_dir if set(record.languages) & set(system.languages) else None
            return None
    return cache_dir() / "trained" / _plain(record.system) / _plain(record.recipe)


def _plain(name: str) -> str:
    """A name from the Hub as one part of a path."""
    return re.sub(r"[^\w+.-]", "_", name).strip(".")[:100] or "_"


def _is_free(folder: Path) -> bool:
    names = {path.name for path in folder.glob("*")}
    half_moved = (folder / _STAGING / _MOVING).exists() and names.isdisjoint(_RECORDS.values())
    return half_moved or names <= {".lock", _STAGING}


def _refuse_if_taken(folder: Path, record: str, force: bool) -> None:
    if _is_free(folder):
        return
    if not (folder / record).is_file():
        raise ToolkitError(f"{folder} holds other files. Use --out for a new or empty folder.")
    if not force:
        what = "result" if record == MANIFEST else "training"
        raise ToolkitError(f"{folder} holds a different {what}. Use --out for another folder, or --force.")


def _stage(source: Revision, names: list[str], folder: Path, check: Callable[[Path], Files]) -> Files:
    """After a dropped connection the finished files stay, and the next pull skips them."""
    staging = folder / _STAGING / _plain(source.commit or "")
    for name in names:
        source.download(name, staging)
    try:
        return check(staging)
    except ToolkitError as error:
        shutil.rmtree(staging, ignore_errors=True)
        raise ToolkitError(f"{source.repo_id} is not usable. {error}") from None


def _place(files: Files, folder: Path, replaced: list[str]) -> None:
    """The record is the first to go and the last to come, so a folder that has one is whole."""
    (folder / _STAGING / _MOVING).touch()
    for path in (folder / name for name in replaced):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for name, content in sorted(files.items(), key=lambda file: file[0] in _RECORDS.values()):
        if isinstance(content, bytes):
            write_atomic(folder / name, content)
        else:
            (folder / name).parent.mkdir(exist_ok=True)
            content.replace(folder / name)
    shutil.rmtree(folder / _STAGING)
