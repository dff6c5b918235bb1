"""Each edition, seed and set of settings is trained into a folder of its own, which the matching run finds."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from toolkit.base.console import note
from toolkit.base.files import Stored, cache_dir, digest
from toolkit.base.privacy import publishable, revealed
from toolkit.base.settings import flatten
from toolkit.sources.editions import DEFAULT_EDITION, current_edition
from toolkit.sources.records import SYSTEM_RECORD
from toolkit.system.contract import Origin, System
from toolkit.task.edition import Edition

VARIANT_FILE = ".variant.json"

_PLAIN_PART = re.compile(r"[a-z\d_.]{1,32}=[a-z\d][a-z\d._+-]{0,23}")
_MOST_SPELLED = 3


class Variant(Stored):
    """What a folder was trained with."""

    edition: str = DEFAULT_EDITION  # a preset's name, or a file's absolute path
    edition_name: str = ""
    seed: int = 0
    given: list[str] = []  # the dotted keys that the user set
    values: dict[str, str] = {}  # a hash of each setting, by dotted key
    finished: float | None = None  # when, in seconds since 1970
    # Each value of the setting `stage` so far, with the keys that it was given.
    stages: dict[str, list[str]] = {}

    @classmethod
    def of(cls, system_class: type[System], settings: Any, origin: Origin, seed: int) -> Self:
        ignored = {"trained", "use_trained", *system_class.same_training}
        given = [key for key in flatten(origin.overrides) if key.partition(".")[0] not in ignored]
        values = {key: digest(value) for key, value in _values(settings, origin).items()}
        edition = current_edition()
        stages = {str(getattr(settings, "stage", "all")): given}
        return cls(
            edition=edition.source,
            edition_name=edition.name,
            seed=seed,
            given=given,
            values=values,
            stages=stages,
        )

    def after(self, earlier: Self) -> Self:
        """One stage's variant, in a folder that keeps the other stages of an earlier one."""
        kept = [key for key in earlier.given if key not in self.given and key in earlier.values]
        values = self.values | {key: earlier.values[key] for key in kept}
        return self.model_copy(
            update={"given": [*self.given, *kept], "values": values, "stages": earlier.stages | self.stages}
        )

    def can_take(self, stage: str, wanted: Self, in_sweep: bool) -> bool:
        """Whether training one stage in this folder replaces nothing that was made with other settings."""
        earlier = self.stages.get(stage, self.stages.get("all"))
        if earlier is not None:
            return self.agrees_with(wanted, {*earlier, *wanted.given})
        return not in_sweep and self.agrees_with(wanted, set(self.given).intersection(wanted.given))

    def has_edition_of(self, other: Self) -> bool:
        """An edition's file may have moved since."""
        has_moved = Path(self.edition).is_absolute() and not Path(self.edition).exists()
        return self.edition == other.edition or (has_moved and self.edition_name == other.edition_name)

    def agrees_with(self, other: Self, keys: set[str]) -> bool:
        return all(self.values.get(key) == other.values.get(key) for key in keys)


def folder_for_run(system_class: type[System], settings: Any, origin: Origin, seed: int) -> Path:
    """The training that does not contradict the run's own --set, or else a folder that holds none.

    Of several, the run takes its own edition's before PAN 2025's, then the one with its seed, then the one
    with exactly its settings, then the latest.
    """
    wanted = Variant.of(system_class, settings, origin, seed)
    named = _named_folder(settings)
    name = system_class.training_name(origin.recipe, settings)
    trainings = _trainings(origin, name, named)
    if named and not trainings:
        return named
    finished = {folder: found for folder, found in trainings.items() if found.finished}
    candidates = (
        {folder: found for folder, found in finished.items() if named or found.has_edition_of(wanted)}
    ) or {folder: found for folder, found in finished.items() if found.edition == DEFAULT_EDITION}
    varied = {key for found in candidates.values() for key in found.given}
    asked = varied.intersection(wanted.given)
    # A handle runs another base model as it is, while the system's other trained models stay in use.
    for keys in (asked, asked - _model_settings(system_class)):
        ranks = {
            folder: (
                found.seed == seed,
                bool(found.values) and found.agrees_with(wanted, varied),
                found.finished,
            )
            for folder, found in candidates.items()
            if found.agrees_with(wanted, keys)
        }
        if ranks:
            return max(ranks, key=ranks.__getitem__)
    return folder_for_training(system_class, settings, origin, seed, in_sweep=bool(named))


def folder_for_training(
    system_class: type[System], settings: Any, origin: Origin, seed: int, *, in_sweep: bool = False
) -> Path:
    """The folder of this very variant. A recipe's first training goes by the recipe's name alone."""
    wanted = Variant.of(system_class, settings, origin, seed)
    named = _named_folder(settings)
    if named and not in_sweep:
        return named
    name = system_class.training_name(origin.recipe, settings)
    trainings = _trainings(origin, name, named)
    for folder, found in trainings.items():
        same_settings = found.agrees_with(wanted, {*found.given, *wanted.given})
        if found.has_edition_of(wanted) and found.seed == seed and same_settings:
            return folder
    if stage := _single_stage(origin):
        for folder, found in _nearest_first(trainings, wanted):
            if found.seed == seed and found.can_take(stage, wanted, in_sweep):
                return folder

    home = (named or _system_folder(origin)) / name
    is_ordinary = wanted.edition == DEFAULT_EDITION and seed == 0 and not in_sweep
    if is_ordinary and home not in trainings:
        return home
    edition = [edition_label(current_edition())] if wanted.edition != DEFAULT_EDITION else []
    label = [*edition, *settings_label(settings, origin, wanted.given), f"seed{seed}"]
    folder = home.with_name(f"{name}+{'-'.join(label)}")
    return (
        folder.with_name(f"{folder.name}-{digest(wanted.model_dump())[:6]}")
        if folder in trainings
        else folder
    )


def inherit_other_stages(system: System) -> None:
    """Start the new folder of a single stage as a copy of the nearest training, whose other stages it needs."""
    origin, folder, named = system.origin, system.trained_dir, _named_folder(system.settings)
    if not _single_stage(origin) or folder == named or any(folder.glob("[!.]*")):
        return
    wanted = Variant.of(type(system), system.settings, origin, system.runtime.seed)
    trainings = _trainings(origin, system.training_name(origin.recipe, system.settings), named)
    if nearest := [(source, found) for source, found in _nearest_first(trainings, wanted) if found.finished]:
        source, found = nearest[0]
        note(f"The other stages are taken from {source}.")
        own_state = shutil.ignore_patterns(".lock", VARIANT_FILE, ".*.unfinished", ".next", ".logs")
        shutil.copytree(source, folder, ignore=own_state, copy_function=_link_or_copy, dirs_exist_ok=True)
        found.model_copy(update={"finished": None, "stages": {}}).write(folder / VARIANT_FILE)


def mark_variant(system: System, *, finished: bool) -> None:
    """Say in the system's trained folder what it is being trained with."""
    file = system.trained_dir / VARIANT_FILE
    variant = Variant.of(type(system), system.settings, system.origin, system.runtime.seed)
    earlier = Variant.read(file) if file.exists() else _unmarked(system.trained_dir)
    if earlier and _single_stage(system.origin):
        variant = variant.after(earlier)
    variant.finished = earlier.finished if earlier else None
    if finished:
        variant.finished = time.time()
    variant.write(file)


def settings_label(settings: Any, origin: Origin, keys: list[str]) -> list[str]:
    """Parts of a folder's name for these settings: `beams=4`, and a hash for what that does not say in full."""
    shown, values = flatten(shown_settings(settings, origin)), _values(settings, origin)
    names = Counter(key.rpartition(".")[2] for key in values)
    spelled: list[str] = []
    hashed = {}
    for key in sorted(keys):
        name = key.rpartition(".")[2]
        whole = str(values[key]).lower() if isinstance(values[key], bool) else str(values[key])
        short = whole.rpartition("/")[2].lower()  # a model's id without its owner
        part = f"{key if names[name] > 1 else name}={short}"
        is_public = key in shown and shown[key] == values[key]
        is_spelled = is_public and _PLAIN_PART.fullmatch(part) and len(spelled) < _MOST_SPELLED
        if is_spelled:
            spelled.append(part)
        if not is_spelled or short != whole:
            hashed[key] = values[key]
    return [*spelled, digest(hashed)[:6]] if hashed else spelled


def _values(settings: Any, origin: Origin) -> dict[str, Any]:
    """Each setting by its dotted key. One that its type has reshaped is also there as the user gave it."""
    return flatten(origin.overrides) | flatten(revealed(settings))


def shown_settings(settings: Any, origin: Origin, models: Mapping[str, str] | None = None) -> dict[str, Any]:
    """A system's settings as they may be published."""
    given = {tuple(key.split(".")) for key in flatten(origin.overrides)}
    given |= {tuple(key.split(".")) for key in origin.overrides}
    return publishable(settings, given, built_in=origin.is_built_in, models=models or ())


def edition_label(edition: Edition) -> str:
    """An edition's name as a part of a path."""
    if edition.is_preset:
        return edition.source
    return re.sub(r"\W+", "-", edition.name.lower()).strip("-")[:40] or "edition"


def _model_settings(system_class: type[System]) -> set[str]:
    """The settings that name the models of a system's trainable handles."""
    declared = (value for cls in system_class.__mro__ for value in vars(cls).values())
    return {value.setting for value in declared if getattr(value, "trained_as", None)}


def _single_stage(origin: Origin) -> str | None:
    """The stage, if the user has asked for one alone."""
    stage = origin.overrides.get("stage", "all")
    return None if stage == "all" else str(stage)


def _nearest_first(trainings: Mapping[Path, Variant], wanted: Variant) -> list[tuple[Path, Variant]]:
    """The trainings of the same edition: by their seed, the number of settings that agree, and their time."""

    def nearness(item: tuple[Path, Variant]) -> tuple[bool, int, float]:
        found = item[1]
        agreeing = sum(found.agrees_with(wanted, {key}) for key in wanted.given)
        return found.seed == wanted.seed, agreeing, found.finished or 0

    own = [item for item in trainings.items() if item[1].has_edition_of(wanted)]
    return sorted(own, key=nearness, reverse=True)


def _link_or_copy(source: str, target: str) -> None:
    """A link takes no room. Models are replaced and never changed in place, so two folders can share them."""
    try:
        Path(target).hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)


def _named_folder(settings: Any) -> Path | None:
    named = getattr(settings, "trained", None)
    return Path(named).expanduser() if named else None


def _system_folder(origin: Origin) -> Path:
    return cache_dir() / "trained" / origin.name


def _trainings(origin: Origin, name: str, named: Path | None) -> dict[Path, Variant]:
    """The recipe's trainings in the cache, or those that a sweep has made within a named folder."""
    trainings = {}
    for folder in sorted((named or _system_folder(origin)).glob("*/")):
        if folder.name == name or folder.name.startswith(f"{name}+"):
            file = folder / VARIANT_FILE
            if file.is_file():
                trainings[folder] = Variant.read(file)
            elif not named and (variant := _unmarked(folder)):
                trainings[folder] = variant
    return trainings


def _unmarked(folder: Path) -> Variant | None:
    """A training that was pulled from the Hub or made by an earlier release. Its settings are not known."""
    times = [file.stat().st_mtime for file in folder.glob("[!.]*")]
    record = folder / SYSTEM_RECORD
    return Variant(finished=record.stat().st_mtime if record.exists() else max(times)) if times else None
