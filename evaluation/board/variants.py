"""Runs of one system: seeds are folded into one entry, and variants are named by the settings that differ."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import Any

from evaluation.board.results import Result
from toolkit.base.files import digest
from toolkit.base.privacy import HIDDEN, WITHHELD, public

_LONGEST_VALUE = 40
_SEED_IN_NAME = re.compile(r"[-_ ]?seed[-_=]?\d+")
_NUMBERING = re.compile(r"[-_. ]+(s|run)?\d*$")  # what is left of `-run1` and `-run2`


def fold_seeds(results: Sequence[Result]) -> list[list[Result]]:
    """The results in groups that differ in nothing but the seed, each in the order of its seeds."""
    groups: defaultdict[tuple[str, int], list[Result]] = defaultdict(list)
    runs: Counter[tuple[str, int | None]] = Counter()
    # A second run of one seed starts another group, and names that the toolkit gave go together.
    for result in sorted(
        results, key=lambda result: (not _has_default_name(result), result.manifest.seed or 0)
    ):
        variant = _variant(result)
        groups[variant, runs[variant, result.manifest.seed]].append(result)
        runs[variant, result.manifest.seed] += 1
    return [sorted(group, key=lambda result: result.manifest.seed or 0) for group in groups.values()]


def _variant(result: Result) -> str:
    """A hash of all that must be equal for two results to be folded."""
    manifest = result.manifest
    if manifest.system is None or manifest.seed is None:
        return str(result.folder)
    made = manifest.identity.get("variant") or [
        manifest.settings,
        manifest.precision,
        manifest.identity.get("code"),
    ]
    # A run may take a training whose settings are not its own. The weights that a model started from vary by seed.
    trainings = [model.get("settings", {}) | {"continued_from": None} for model in manifest.trainings]
    data = [record.get("source") for record in manifest.provenance.trained_on]
    rows = {lang: (means.n, means.complete) for lang, means in result.scores.languages.items()}
    keys = {lang: digest(own.keys.tobytes().hex()) for lang, own in result.rows.items()}
    return digest([manifest.system, manifest.recipe, made, trainings, data, rows, keys, result.marks])


def repeats_a_training(group: Sequence[Result]) -> bool:
    """Whether some of a group's seeds ran the very same trained models."""
    trainings = {digest(result.manifest.trainings) for result in group}
    return bool(group[0].manifest.trainings) and len(trainings) < len(group)


def entry_labels(groups: Sequence[Sequence[Result]]) -> list[str]:
    """A distinct name for each group. A name that the user gave a folder is kept."""
    names = [shared_name(group) for group in groups]
    siblings = defaultdict(list)
    for index, group in enumerate(groups):
        manifest = group[0].manifest
        if manifest.system and all(map(_has_default_name, group)):
            siblings[manifest.system, manifest.recipe].append(index)
    for indices in siblings.values():
        labels = _labels([groups[index][0] for index in indices])
        for index, label in zip(indices, labels, strict=False):
            if labels.count(label) == 1:  # or else they differ in more than their settings
                names[index] = label

    counts = Counter(names)
    shared = [index for index, name in enumerate(names) if counts[name] > 1]
    folders = [groups[index][0].folder.absolute() for index in shared]
    for index, folder in zip(shared, folders, strict=True):
        names[index] = _distinct_tail(folder, folders)
    return names


def _has_default_name(result: Result) -> bool:
    return result.manifest.default_name == result.folder.name


def shared_name(group: Sequence[Result]) -> str:
    """The name of a group's folder, or what the names of its folders share."""
    if len(group) == 1:
        return public(group[0].name)
    names = {_SEED_IN_NAME.sub("", result.name) for result in group}
    shared = commonprefix(sorted(names))  # noqa: RUF071 (these are names, not paths)
    if len(names) > 1:
        shared = _NUMBERING.sub("", shared)
    return public(shared if len(shared) > 1 else group[0].manifest.system)


def _labels(results: Sequence[Result]) -> list[str]:
    """Names such as `seq2seq beams=4`. There are none if a value that differs is long or not public."""
    settings = [dict(_flat(result.public_facts["settings"])) for result in results]
    keys = dict.fromkeys(key for own in settings for key in own)
    differing = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    values = [own[key] for own in settings for key in differing if key in own]
    if not differing or any(len(value) > _LONGEST_VALUE or value in (HIDDEN, WITHHELD) for value in values):
        return []
    # A key goes by its last part, unless two would then be alike.
    last_parts = {key: key.rpartition(".")[2] for key in differing}
    counts = Counter(last_parts.values())
    short = {key: last if counts[last] == 1 else key for key, last in last_parts.items()}
    labels = []
    for result, own in zip(results, settings, strict=True):
        manifest = result.manifest
        recipe = manifest.recipe if manifest.recipe and f"-{manifest.recipe}" in result.name else None
        system = "-".join(filter(None, [public(manifest.system), recipe]))
        labels.append(" ".join([system, *(f"{short[key]}={own[key]}" for key in differing if key in own)]))
    return labels


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each setting by its dotted key, with its value as --set would give it."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield prefix + key, "+".join(value) or "none"
        else:
            yield prefix + key, value if value and isinstance(value, str) else json.dumps(value)


def _distinct_tail(folder: Path, folders: Sequence[Path]) -> str:
    """The fewest last parts of a folder's path that no other folder shares."""
    for length in range(1, len(folder.parts)):
        if sum(other.parts[-length:] == folder.parts[-length:] for other in set(folders)) == 1:
            break
    return "".join(char if char.isprintable() else "_" for char in "/".join(folder.parts[-length:]))
