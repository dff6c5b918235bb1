"""What would otherwise fail after an hour's download: settings, data, models' names, and disk space."""

import shutil
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import adapter_base, files_in, local_folder, locate, read_config, resolve
from toolkit.sources.downloads import Download, download_folder
from toolkit.sources.editions import current_edition
from toolkit.sources.model_files import weight_files
from toolkit.sources.records import MODEL_RECORD
from toolkit.system import Need, System
from toolkit.training.settings import Training

Found = dict[tuple[str, bool], Path | Download]  # by name, and whether the weights are wanted

_WORTH_SAYING = 10**9


class _Demand(NamedTuple):
    folder: Path
    size: int
    cure: str


def check(system: System, *, training: bool, languages: Collection[str] = ()) -> None:
    """Refuse a run on `languages` (by default all), or a training, that cannot finish, and say what it needs.

    No weights are fetched. With everything cached, nothing is said and the network is not used.
    """
    # A system's own `languages` may be those of a training that is yet to be done.
    needs = list(system.needs(languages or system.origin.languages or current_edition().languages, training))
    found = _locate_all(needs)
    room = sum(
        _training_bytes(need, need.training, found) for need in needs if isinstance(need.training, Training)
    )
    _check_room(found, system.trained_dir, room)


def check_device(runtime: Runtime) -> None:
    """Refuse a device that is not there, or int8 where it cannot run. The defaults need no look at torch."""
    if runtime.device not in ("auto", "cpu") or runtime.precision == "int8":
        _ = runtime.torch_device


def check_downloads(names: Iterable[str | Need]) -> None:
    """The same for models alone. `Need(name, weights=False)` stands for a tokenizer."""
    _check_room(_locate_all([Need(name) if isinstance(name, str) else name for name in names]), Path(), 0)


def _locate_all(needs: Sequence[Need]) -> Found:
    wanted = dict.fromkeys((str(need.name), need.weights) for need in needs if need.name)
    found: Found = {}
    faults: list[str] = []
    for name, weights in wanted:
        comes_with_weights = not weights and (name, True) in wanted
        if name.startswith("builtin:") or comes_with_weights:
            continue
        try:
            place = found[name, weights] = locate(name, weights)
            if isinstance(place, Download):
                place.check_access()
        except ToolkitError as error:
            faults.append(_without_repeated_cure(str(error), faults))
    if faults:
        raise ToolkitError("\n".join(faults))
    for (name, weights), place in list(found.items()):
        if isinstance(place, Download) and "adapter_config.json" in place.sizes:
            place = resolve(name, weights=False).path
        if isinstance(place, Path) and (base := adapter_base(place)) and (base, weights) not in found:
            found[base, weights] = locate(base, weights)
    return found


def _without_repeated_cure(message: str, earlier: Sequence[str]) -> str:
    """A download's message has the form "Cannot fetch ... (cause). Cure", and one cure serves all."""
    cause, _, cure = message.partition("). ")
    return f"{cause})." if cure and any(cure in other for other in earlier) else message


def _training_bytes(need: Need, training: Training, found: Found) -> int:
    """The most that a fine-tuning has on disk at a time."""
    name = str(need.name)
    if not (place := found.get((name, True))):
        raise ToolkitError(f"There is no model to train in {name!r}. Name a folder or a Hub id.")
    sizes = (
        place.sizes if isinstance(place, Download) else {f.name: f.stat().st_size for f in files_in(place)}
    )
    stored = sum(sizes[file] for file in weight_files(sizes))
    if training.lora_rank:  # adapters are small, but a local base is copied beside them
        return stored if local_folder(name) else 0
    if "config.json" not in sizes:
        return 0
    config = read_config(resolve(name, weights=False).path / "config.json")
    weights = stored * (2 if "16" in str(config.get("dtype") or config.get("torch_dtype")) else 1)
    width = config.get("d_model") or config.get("hidden_size") or config.get("dim", 0)
    embeddings = 4 * width * config.get("vocab_size", 0)
    if not config.get("tie_word_embeddings", True):
        embeddings *= 2
    frozen = embeddings if training.freeze_embeddings else 0
    # fp32 weights and AdamW's two moments. The best and the last checkpoint stay while the next is written.
    checkpoint = weights + 2 * max(0, weights - frozen)
    while_training = min(3, training.checkpoints) * checkpoint
    while_saving = min(2, training.checkpoints) * checkpoint + weights
    return int(max(while_training, while_saving))


def _check_room(found: Found, trained: Path, room: int) -> None:
    downloads = {name: place for (name, _), place in found.items() if isinstance(place, Download)}
    sizes = {name: size for name, download in downloads.items() if (size := download.missing_bytes)}
    demands: list[_Demand] = []
    if sizes:
        cache = download_folder()
        lines = [f"  {_size(size):>8}  {name}" for name, size in sizes.items()]
        note("\n".join([f"To download, {_size(sum(sizes.values()))} into {cache}:", *lines]))
        demands.append(_Demand(cache, sum(sizes.values()), "move the downloads with HF_HUB_CACHE"))
    if room:
        # A resumed training has its checkpoints on disk already.
        room -= sum(file.stat().st_size for file in trained.glob(".*.unfinished/**/*") if file.is_file())
        if room >= _WORTH_SAYING:
            note(f"Training needs up to {_size(room)} in {trained} for its checkpoints.")
        # What has been trained may be up to date, and then needs no room.
        if room > 0 and not any(trained.glob(f"*/{MODEL_RECORD}")):
            demands.append(_Demand(trained, room, "train elsewhere with TOOLKIT_CACHE, or with a lora_rank"))
    _check_disks(demands)


def _check_disks(demands: Sequence[_Demand]) -> None:
    by_disk: dict[int, list[_Demand]] = {}
    for demand in demands:
        folder = demand.folder.absolute()
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        by_disk.setdefault(existing.stat().st_dev, []).append(demand._replace(folder=existing))
    for sharing in by_disk.values():
        folder, needed = sharing[0].folder, sum(demand.size for demand in sharing)
        if needed > (free := shutil.disk_usage(folder).free):
            raise ToolkitError(
                f"This needs {_size(needed)} on the disk of {folder}, which has {_size(free)} free. "
                f"Make room, or {', or '.join(demand.cure for demand in sharing)}."
            )


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(0.1, count / 1e6):.1f} MB"
