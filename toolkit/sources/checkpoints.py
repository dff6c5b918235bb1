"""From a model's name to its files and revision, without importing torch."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir, files_digest
from toolkit.sources.downloads import Download
from toolkit.sources.model_files import needed_files, weight_files
from toolkit.sources.records import ModelRecord

# Names a folder inside the cache, so that manifests and protocol files hold no machine's paths.
IN_CACHE = "cache:"

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?")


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
    whole = Download(name, needed_files, "weights")
    download = whole if weights else Download(name, partial(needed_files, weights=False), "tokenizer")
    # The tokenizer beside the weights comes first: one that was fetched alone may be of another commit.
    if folder := whole.cached() or download.cached():
        return folder
    try:
        listed = download.sizes
    except ToolkitError:
        # Without the Hub, whatever another program has downloaded is worth a try.
        folder = download.unlisted()
        if folder and (not weights or weight_files([file.name for file in files_in(folder)])):
            return folder
        raise
    if weights and not weight_files([Path(file).name for file in listed]):
        raise ToolkitError(f"{name} has no safetensors or PyTorch weights. Choose a transformers checkpoint.")
    return download


def local_folder(name: str) -> Path | None:
    in_cache = name.startswith(IN_CACHE)
    folder = cache_dir() / name.removeprefix(IN_CACHE) if in_cache else Path(name).expanduser()
    return folder if name and folder.is_dir() else None


def files_in(folder: Path, weights: bool = True) -> list[Path]:
    """The files of a model's folder that loading might read."""
    found = (file for glob in ("*", "*/*") for file in folder.glob(glob) if file.is_file())
    paths = [file.relative_to(folder).as_posix() for file in found]
    return [folder / path for path in needed_files(paths, weights)]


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
