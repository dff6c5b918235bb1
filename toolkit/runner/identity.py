"""All that decides a run's outputs, so that rows made under other conditions are never reused.

An identity has a hash for each such thing. Most are known before the run. The files that the system turns out
to read are added as it goes, and its models and data sets are the run's `Sources`.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir, digest, file_digest, files_digest, walk_files
from toolkit.base.privacy import settings_digest
from toolkit.base.reports import is_report
from toolkit.results.folder import MANIFEST, SUBMISSION, Sources
from toolkit.sources import datasets
from toolkit.sources.checkpoints import resolve
from toolkit.sources.editions import current_edition
from toolkit.system import Provenance, System
from toolkit.system.code import CODE_SUFFIXES, code_digests
from toolkit.system.inputs import all_inputs_toxic
from toolkit.system.loader import code_folders, find_system
from toolkit.system.usage import Usage, usage_of
from toolkit.tables import Table

Identity = dict[str, str]

_PACKAGES = ("textdetox-toolkit", "torch", "transformers", "tokenizers", "sentence-transformers", "peft")
_KERNEL_FOLDERS = ("/proc", "/sys")  # their files change by themselves
# Stands for the hash of a file that the run itself writes, such as a log.
WRITTEN = "written by the run"


@cache
def package_versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def identify(system: System, inputs: Table, provenance: Provenance) -> Identity:
    edition, runtime, code = current_edition(), system.runtime, usage_of(system).code
    settings = settings_digest(system.settings)
    files = {name: _path_digest(path) for name, path in _known_paths(system).items()}
    return {
        "inputs": digest([inputs.rows, inputs.extras]),
        "settings": digest([settings, runtime.seed, runtime.precision]),
        "variant": digest([settings, runtime.precision, code.get("code")]),  # what all seeds have in common
        "edition": digest([edition.name, edition.protected, all_inputs_toxic()]),
        "toolkit version": digest(package_versions()),
        "training": digest([provenance.model_dump(), _path_digest(system.trained_dir)]),
        **code,
        **files,
    }


def discovered(system: System) -> Identity:
    """Entries for what the system has read or written so far."""
    usage, folders, known = usage_of(system), code_folders(system.origin.folder), _known_paths(system)
    paths = {*_named_paths(system.settings, usage), *map(_from_here, usage.helpers)}
    own_data = set(known.values())
    for path in map(Path, usage.read_directly.copy()):
        # Its own code and data are in the identity already, and models are among its sources.
        is_own = path in own_data or (path.suffix in CODE_SUFFIXES and any(map(path.is_relative_to, folders)))
        ignored = [cache_dir(), *map(Path, _KERNEL_FOLDERS)]
        is_ignored = any(map(path.is_relative_to, ignored)) or "snapshots" in path.parts
        if not is_own and not is_ignored and not path.name.startswith(".") and path.is_file():
            paths.add(_from_here(path))
    names = []
    for origin, settings in usage.parts:
        names.append(f"system {origin.name if origin.is_built_in else _from_here(origin.folder)}")
        paths.update(_named_paths(settings, usage), [origin.trained] if origin.trained else [])
    for name in (*names, *(f"path {path}" for path in paths)):
        if name not in usage.digests and (found := _present_digest(name)):
            usage.digests[name] = found

    known |= {f"path {path}": path for path in paths}
    return usage.digests | {name: WRITTEN for name, path in known.items() if _is_among(path, usage.written)}


def appeared(system: System, identity: Identity) -> Identity:
    """Entries for the files that have appeared since `identify`. They are outputs, and no cause to start over."""
    return {name: WRITTEN for name in _known_paths(system) if name not in identity}


def has_stale_data(system: System) -> bool:
    """Whether a file or a data set has changed since this loaded system read it."""
    usage = usage_of(system)
    read = discovered(system) if usage.digests else {}
    return bool(changes(read, {}, Sources(datasets=usage.datasets)))


def changes(before: Identity, now: Identity, loaded: Sources) -> list[str]:
    """What differs since an earlier run, which had the identity `before` and loaded those sources."""
    if "settings" in before and "edition" not in before:
        return ["toolkit version"]
    changed = []
    for name in {**before, **now}:
        if name == "variant" or before.get(name) == WRITTEN:
            continue
        # A module can be found in one process and not yet in another. Its file is then among the paths.
        if name.startswith("module ") and not (name in before and name in now):
            continue
        if before.get(name) != (now.get(name) or _present_digest(name)):
            changed.append(name)
    return changed or _changed_sources(loaded)


def _changed_sources(loaded: Sources) -> list[str]:
    checks: list[tuple[str, Mapping[str, str], Callable[[str], str]]] = [
        ("model", loaded.models, lambda name: resolve(name).revision),
        ("model", loaded.tokenizers, lambda name: resolve(name, weights=False).revision),
        ("data set", loaded.datasets, datasets.revision),
    ]
    changed = []
    for kind, revisions, present_revision in checks:
        for name, revision in revisions.items():
            with suppress(ToolkitError):
                if present_revision(name) == revision:
                    continue
            changed.append(f"{kind} {name}")
    return list(dict.fromkeys(changed))


def _present_digest(entry: str) -> str | None:
    """The hash that an entry which a run discovered would have now."""
    kind, _, name = entry.partition(" ")
    with suppress(OSError, ToolkitError):
        if kind == "path" and Path(name).exists():
            return _path_digest(Path(name))
        if kind == "system":
            folders = code_folders(find_system(name))
            return digest([code_digests(folders), [_path_digest(folder) for folder in folders]])
    return None


def _path_digest(path: Path) -> str:
    if (path / SUBMISSION).is_file() and (path / MANIFEST).is_file():  # scoring a result does not change it
        return file_digest(path / SUBMISSION)
    return file_digest(path) if path.is_file() else files_digest(path, walk_files(path))


def _known_paths(system: System) -> dict[str, Path]:
    """The data in the system's folder, and what its settings plainly name, by their entries' names."""
    paths = {f"path {path}": path for path in _named_paths(system.settings)}
    for folder in code_folders(system.origin.folder):
        for file in walk_files(folder):
            with suppress(FileNotFoundError):  # another worker's scratch file
                is_data = file.suffix not in CODE_SUFFIXES and file.stat().st_size > 0
                if is_data and (system.origin.is_built_in or not is_report(file)):
                    paths.setdefault(f"file {file.relative_to(folder).as_posix()}", file)
    return paths


def _named_paths(settings: Any, usage: Usage | None = None) -> Iterator[Path]:
    """The files and folders that settings name.

    A bare word such as `tt` is a path only if its type is Path, or the system is seen to open it.
    """
    for value in _values(settings.model_dump()):
        if isinstance(value, str | Path) and any(map(str.isalnum, str(value))):
            path = Path(os.path.expanduser(value))  # noqa: PTH111 (Path raises on a prompt that starts with ~)
            is_bare_word = isinstance(value, str) and len(path.parts) == 1 and not {".", "/"} & set(value)
            is_there = os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113 (and on a long one)
            if is_there and (not is_bare_word or (usage and _is_among(path, usage.opened))):
                yield path


def _values(value: object) -> Iterator[object]:
    if isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    else:
        yield value


def _is_among(path: Path, files: set[str]) -> bool:
    """Whether the path, or something within it, is one of these absolute paths."""
    absolute = os.path.abspath(path)  # noqa: PTH100 (as `watching` has it)
    return absolute in files or any(file.startswith(absolute + os.sep) for file in files)


def _from_here(path: Path) -> Path:
    """A path within the working folder is kept relative, so that a project can be moved."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
