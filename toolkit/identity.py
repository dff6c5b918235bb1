"""All that decides a run's outputs, so that rows made under other conditions are never reused."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from toolkit.checkpoints import resolve
from toolkit.errors import ToolkitError
from toolkit.files import ROOT, digest, file_digest, files_digest
from toolkit.results import MANIFEST, RESULTS
from toolkit.system import System
from toolkit.tables import Table

_PACKAGES = ("textdetox-toolkit", "torch", "transformers", "tokenizers", "sentence-transformers", "peft")
_CODE = (".py", ".toml")
_FILE = "file "


def package_versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def identify(system: System, inputs: Table) -> dict[str, str]:
    """A hash for each thing that the outputs depend on. Models are added as the system loads them."""
    folder = system.origin.folder
    own = list(_walk(folder))
    ours = [file for part in ("toolkit", "evaluation", "baselines", "systems") for file in _walk(ROOT / part)]
    settings = system.settings.model_dump(mode="json")
    data = {file.relative_to(folder).as_posix(): file for file in own if file.suffix not in _CODE}
    data.update(_named_files("", settings))
    return {
        "inputs": digest([inputs.rows, inputs.extras]),
        "settings": digest([settings, system.runtime.seed, system.runtime.precision]),
        "code": files_digest(folder, (file for file in own if file.suffix in _CODE)),
        "toolkit version": digest([files_digest(ROOT, ours), package_versions()]),
        "training": digest(system.provenance().model_dump()),
    } | {_FILE + name: file_digest(file) for name, file in data.items() if file.stat().st_size}


def changes(
    before: Mapping[str, str],
    now: Mapping[str, str],
    models: Mapping[str, str],
    tokenizers: Mapping[str, str],
) -> list[str]:
    """What differs since an earlier run, which had the identity `before` and loaded these revisions.

    Files that have come or gone do not count, or a system's own log would stop it from resuming.
    """
    changed = [part for part, value in before.items() if now.get(part, value) != value]
    if changed:
        return changed
    for revisions, weights in ((models, True), (tokenizers, False)):
        for name, revision in revisions.items():
            with suppress(ToolkitError):
                if resolve(name, weights=weights).revision == revision:
                    continue
            changed.append(f"model {name}")
    return list(dict.fromkeys(changed))


def _walk(folder: Path) -> Iterator[Path]:
    """The files that a system may read: no hidden files, docs, logs, environments or results."""
    for parent, folders, files in os.walk(folder):
        if parent != str(folder) and any(f in (MANIFEST, "pyvenv.cfg", ".lock") for f in files):
            folders.clear()
            continue
        folders[:] = [
            name for name in folders if name[0] != "." and name not in ("__pycache__", RESULTS.name)
        ]
        paths = (Path(parent, name) for name in files if name[0] != ".")
        yield from (path for path in paths if path.suffix not in (".md", ".log", ".out") and path.is_file())


def _named_files(key: str, value: object) -> Iterator[tuple[str, Path]]:
    """The files that settings name, directly or by their folder: weights, word lists, prompts."""
    if isinstance(value, dict | list):
        for part, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _named_files(f"{key}.{part}".lstrip("."), inner)
    elif isinstance(value, str) and any(char.isalnum() for char in value):
        # os.path, unlike pathlib, answers False for a prompt that is too long to be a path.
        if os.path.isfile(value):  # noqa: PTH113
            yield f"of {key}", Path(value)
        elif os.path.isdir(value):  # noqa: PTH112
            yield from ((f"{f.name} of {key}", f) for f in Path(value).glob("[!.]*") if f.is_file())
