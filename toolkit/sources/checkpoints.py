"""From a model's name to its files and revision, without importing torch."""

import json
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir, files_digest
from toolkit.sources.downloads import Download
from toolkit.sources.records import ModelRecord

# Names a folder inside the cache, so that manifests and protocol files hold no machine's paths.
IN_CACHE = "cache:"

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?")
# The top level, and the numbered folders of a sentence-transformers model.
_FILE = re.compile(r"(\d+_\w+/|)([^/]+)")
_DESCRIPTIONS = (".json", ".txt", ".model", ".spm", ".jinja")
_SHARD = r"(?!consolidated|adapter_|.*\.[bf][fp]\d).*\d"
# A file that shows a form of the weights to be there, and all files of that form. transformers takes the first.
_MODEL_FORMS = {
    "model.safetensors": r"model\.safetensors",
    "model.safetensors.index.json": rf"{_SHARD}\.safetensors",
    "pytorch_model.bin": r"pytorch_model\.bin",
    "pytorch_model.bin.index.json": rf"{_SHARD}\.bin",
}
_ADAPTER_FORMS = {name: re.escape(name) for name in ("adapter_model.safetensors", "adapter_model.bin")}


class Checkpoint(NamedTuple):
    name: str
    path: Path
    revision: str  # the Hub commit, or a hash of a local folder's files


def resolve(name: str | Path, *, weights: bool = True) -> Checkpoint:
    """Find a folder or a Hub model (`id` or `id@revision`), downloading it on first use.

    With `weights=False`, only the configuration and the tokenizer are fetched.
    """
    name = str(name)
    if folder := local_folder(name):
        revision = files_digest(folder, files_in(folder, weights))
        if folder.absolute().is_relative_to(cache_dir()):
            name = IN_CACHE + folder.absolute().relative_to(cache_dir()).as_posix()
        return Checkpoint(name, folder, revision)
    found = locate(name, weights)
    snapshot = found if isinstance(found, Path) else found.fetch()
    return Checkpoint(name, snapshot, snapshot.name)


def locate(name: str, weights: bool) -> Path | Download:
    """A model's folder if it is on this machine, and else its download, which the Hub has said it will serve."""
    if folder := local_folder(name):
        return folder
    if not _HUB_ID.fullmatch(name):
        raise ToolkitError(f"The model {name!r} is neither a folder nor a Hub id. Check the path.")
    whole = Download(name, partial(_needed, weights=True), "weights")
    download = whole if weights else Download(name, partial(_needed, weights=False), "tokenizer")
    # The tokenizer beside the weights comes first: one that was fetched alone may be of another commit.
    if folder := (not weights and whole.cached()) or download.cached():
        return folder
    try:
        _, sizes = download.listing
    except ToolkitError:
        if folder := download.unlisted():
            return folder
        raise
    if weights and all(file.endswith(_DESCRIPTIONS) for file in sizes):
        raise ToolkitError(f"{name} has no safetensors or PyTorch weights. Choose a transformers checkpoint.")
    return download


def local_folder(name: str) -> Path | None:
    in_cache = name.startswith(IN_CACHE)
    folder = cache_dir() / name.removeprefix(IN_CACHE) if in_cache else Path(name).expanduser()
    return folder if name and folder.is_dir() else None


def files_in(folder: Path, weights: bool = True) -> list[Path]:
    found = (file for glob in ("*", "*/*") for file in folder.glob(glob) if file.is_file())
    return [folder / file for file in _needed((f.relative_to(folder).as_posix() for f in found), weights)]


def read_config(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ToolkitError(f"Cannot read {file} ({error}). Restore it, or fetch it again.") from None


def adapter_base(folder: Path) -> str | None:
    """The model, at its revision, that a folder with nothing but a peft adapter belongs on."""
    if not (folder / "adapter_config.json").is_file() or (folder / "config.json").is_file():
        return None
    if record := ModelRecord.find(folder):
        return record.backbone(folder)
    config = read_config(folder / "adapter_config.json")
    if not (base := config.get("base_model_name_or_path")):
        raise ToolkitError(f"The adapter_config.json in {folder} names no base model. Add that.")
    return f"{base}@{config['revision']}" if config.get("revision") and not local_folder(base) else base


def _needed(files: Iterable[str], weights: bool) -> list[str]:
    """The files that loading reads: never code, and one copy of the weights."""
    places: dict[str, list[str]] = {}
    for match in filter(None, map(_FILE.fullmatch, files)):
        places.setdefault(match[1], []).append(match[2])
    needed = []
    for place, names in places.items():
        needed += [place + name for name in names if name.endswith(_DESCRIPTIONS)]
        for forms in (_MODEL_FORMS, _ADAPTER_FORMS) if weights else ():
            other = r"(?!adapter_model).*\.safetensors" if forms is _MODEL_FORMS else ""
            pattern = next((pattern for mark, pattern in forms.items() if mark in names), other)
            needed += [place + name for name in names if re.fullmatch(pattern, name)]
    return needed
