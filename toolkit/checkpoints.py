"""From a model's name to its files and revision, without importing torch."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from toolkit.errors import ToolkitError, first_line
from toolkit.files import cache_dir, files_digest, recall, remember

# Names a folder inside the cache, so that manifests and protocol files hold no machine's paths.
IN_CACHE = "cache:"

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?")
# The top level, and the numbered folders of a sentence-transformers model.
_PLACE = r"(\d+_\w+/)?"
_DESCRIPTION = re.compile(_PLACE + r"[^/]+\.(json|txt|model|spm|jinja)")
_SAFETENSORS = re.compile(_PLACE + r"[^/]+\.safetensors")
_TORCH_WEIGHTS = re.compile(_PLACE + r"(pytorch|adapter)_model[^/]*\.bin")


class Checkpoint(NamedTuple):
    name: str
    path: Path
    revision: str  # the Hub commit, or a hash of a local folder's files


def resolve(name: str | Path, *, weights: bool = True) -> Checkpoint:
    """Find a folder or a Hub model (`id` or `id@revision`), downloading it on first use.

    With `weights=False`, only the configuration and the tokenizer are fetched.
    """
    name = str(name)
    folder = (
        cache_dir() / name.removeprefix(IN_CACHE) if name.startswith(IN_CACHE) else Path(name).expanduser()
    )
    if name and folder.is_dir():
        found = (file.relative_to(folder).as_posix() for glob in ("*", "*/*") for file in folder.glob(glob))
        revision = files_digest(folder, (folder / file for file in _needed(found, weights)))
        if folder.absolute().is_relative_to(cache_dir()):
            name = IN_CACHE + folder.absolute().relative_to(cache_dir()).as_posix()
        return Checkpoint(name, folder, revision)
    if not _HUB_ID.fullmatch(name):
        raise ToolkitError(f"The model {name!r} is neither a folder nor a Hub id. Check the path.")
    snapshot = _snapshot(name, weights)
    return Checkpoint(name, snapshot, snapshot.name)


def _needed(files: Iterable[str], weights: bool) -> list[str]:
    """The files that loading reads: never code, and one copy of the weights."""
    files = list(files)
    needed = [file for file in files if _DESCRIPTION.fullmatch(file)]
    if weights:
        safe = [file for file in files if _SAFETENSORS.fullmatch(file)]
        covered = {Path(file).parent for file in safe}
        needed += safe
        needed += [f for f in files if _TORCH_WEIGHTS.fullmatch(f) and Path(f).parent not in covered]
    return needed


def _snapshot(name: str, weights: bool) -> Path:
    """A complete earlier download needs no network, and keeps scores on one revision."""
    key = f"snapshot {name} {weights}"
    match recall(key):
        case [str(folder), list(files)] if all(Path(folder, file).exists() for file in files):
            return Path(folder)

    from huggingface_hub import HfApi, snapshot_download

    repo, _, revision = name.partition("@")
    try:
        files = _needed(HfApi().list_repo_files(repo, revision=revision or None), weights)
        folder = snapshot_download(repo, revision=revision or None, allow_patterns=files)
    except Exception as error:
        return _earlier_download(repo, revision or None, weights, error)
    remember(key, [folder, files])
    return Path(folder)


def _earlier_download(repo: str, revision: str | None, weights: bool, error: Exception) -> Path:
    """The copy that another program left in the Hub's cache, when the Hub does not answer."""
    from huggingface_hub import try_to_load_from_cache

    markers = ["config.json", "adapter_config.json"]
    if weights:
        markers = ["model.safetensors", "pytorch_model.bin", "adapter_model.safetensors"]
        markers += ["model.safetensors.index.json", "pytorch_model.bin.index.json"]
    for marker in markers:
        if isinstance(file := try_to_load_from_cache(repo, marker, revision=revision), str):
            return Path(file).parent
    cause = first_line(error) or type(error).__name__
    raise ToolkitError(
        f"Cannot fetch the model {repo} ({cause.rstrip('.')}). Check its name and your connection, run "
        "`hf auth login` if it is gated or private, or name a folder that holds a copy."
    ) from error
