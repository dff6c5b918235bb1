"""All that decides a run's outputs, so that rows made under other conditions are never reused."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.base.files import ROOT, digest, file_digest, files_digest
from toolkit.results.folder import MANIFEST, RESULTS, Sources
from toolkit.sources import datasets
from toolkit.sources.checkpoints import resolve
from toolkit.system import System
from toolkit.system.loader import find_system
from toolkit.tables import Table

_PACKAGES = ("textdetox-toolkit", "torch", "transformers", "tokenizers", "sentence-transformers", "peft")
_CODE = (".py", ".toml")
_NO_PART_IN_A_RUN = {"cli", "hub", "template", "board", "published"}
# Stands for the hash of a file that the run itself writes, such as a log.
_WRITTEN = "written by the run"


def package_versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def identify(system: System, inputs: Table) -> dict[str, str]:
    """A hash for each thing that the outputs depend on, but for the `Sources` that the system will load."""
    folder, trained = system.origin.folder, system.trained_dir
    ours = [file for part in ("toolkit", "evaluation", "baselines") for file in _walk(ROOT / part)]
    ours = [file for file in ours if _NO_PART_IN_A_RUN.isdisjoint(file.relative_to(ROOT).parts)]
    return {
        "inputs": digest([inputs.rows, inputs.extras]),
        "settings": digest(
            [system.settings.model_dump(mode="json"), system.runtime.seed, system.runtime.precision]
        ),
        "code": files_digest(folder, (file for file in _walk(folder) if file.suffix in _CODE)),
        "toolkit version": digest([files_digest(ROOT, ours), package_versions()]),
        "training": digest([system.provenance().model_dump(), files_digest(trained, _walk(trained))]),
    } | {name: file_digest(file) for name, file in _data_files(system).items()}


def written_files(system: System, identity: Mapping[str, str]) -> dict[str, str]:
    """Entries for the files that have appeared since `identify`. They are outputs, and no cause to start over."""
    return {name: _WRITTEN for name in _data_files(system) if name not in identity}


def changes(before: Mapping[str, str], now: Mapping[str, str], loaded: Sources) -> list[str]:
    """What differs since an earlier run, which had the identity `before` and loaded those sources."""
    # A file that a setting names and that is not there can only be one to write.
    parts = [
        part
        for part in {**before, **now}
        if not part.startswith("file of ") or (part in before and part in now)
    ]
    if changed := [part for part in parts if before.get(part) not in (now.get(part), _WRITTEN)]:
        return changed
    checks: list[tuple[str, Mapping[str, str], Callable[[str], str]]] = [
        ("model", loaded.models, lambda name: resolve(name).revision),
        ("model", loaded.tokenizers, lambda name: resolve(name, weights=False).revision),
        ("data set", loaded.datasets, datasets.revision),
    ]
    for kind, revisions, current in checks:
        for name, revision in revisions.items():
            with suppress(ToolkitError):
                if current(name) == revision:
                    continue
            changed.append(f"{kind} {name}")
    return list(dict.fromkeys(changed))


def _data_files(system: System) -> dict[str, Path]:
    """The files, other than empty ones, in the system's folder or named by its settings."""
    folder = system.origin.folder
    files = {file.relative_to(folder).as_posix(): file for file in _walk(folder) if file.suffix not in _CODE}
    files.update(_named_files("", system.settings.model_dump(mode="json")))
    return {f"file {name}": file for name, file in files.items() if _size(file)}


def _size(file: Path) -> int:
    with suppress(FileNotFoundError):  # another worker's scratch file
        return file.stat().st_size
    return 0


def _walk(folder: Path) -> Iterator[Path]:
    """The files that a system may read: no hidden files, README, logs, environments or results."""
    for parent, folders, files in os.walk(folder):
        if parent != str(folder) and any(name in (MANIFEST, "pyvenv.cfg", ".lock") for name in files):
            folders.clear()
            continue
        folders[:] = [
            name for name in folders if name[0] != "." and name not in ("__pycache__", RESULTS.name)
        ]
        paths = (Path(parent, name) for name in files if name[0] != "." and name != "README.md")
        yield from (path for path in paths if path.suffix not in (".log", ".out") and path.is_file())


def _named_files(key: str, value: object) -> Iterator[tuple[str, Path]]:
    """The files that settings name, directly or by their folder: weights, word lists, prompts, other systems."""
    if isinstance(value, dict | list):
        for part, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _named_files(f"{key}.{part}".lstrip("."), inner)
    elif isinstance(value, str) and any(char.isalnum() for char in value):
        # A prompt is a setting too, and may be too long to be a path.
        with suppress(OSError, RuntimeError, ToolkitError):
            path = find_system(value) if key.endswith(".system") else Path(value).expanduser()
            if path.is_file():
                yield f"of {key}", path
            for file in _walk(path) if key.endswith(".system") else filter(Path.is_file, path.glob("[!.]*")):
                yield f"{file.relative_to(path).as_posix()} in {key}", file
