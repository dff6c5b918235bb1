"""The files that make up a published model or submission. Nothing else travels, in either direction."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import Stored, file_digest, text_digest
from toolkit.base.privacy import public, storable
from toolkit.results.folder import MANIFEST, SCORES, SUBMISSION, Manifest
from toolkit.sources.checkpoints import read_config
from toolkit.sources.model_files import network_files, tokenizer_files, weight_files
from toolkit.sources.records import MODEL_RECORD, SYSTEM_RECORD, ModelRecord, ModelSummary, SystemRecord
from toolkit.tables import format_table, read_table

Files = dict[str, Path | bytes]  # by their names in the repository

_PLAIN_NAME = re.compile(r"\w[\w.-]*")
# Formats that hold data alone. Any other, such as a pickle, could hold code.
_DATA_FORMATS = (
    ".safetensors",
    ".json",
    ".jsonl",
    ".toml",
    ".tsv",
    ".csv",
    ".txt",
    ".model",
    ".spm",
    ".jinja",
)
_RESULT_FILE = re.compile(rf"{SUBMISSION}|{MANIFEST}|{SCORES}/[\w-]+-[0-9a-f]{{8}}\.(?:json|tsv)")
# What transformers notes about where it loaded from. Loading does not need it.
_ORIGIN_KEY = re.compile(r"_?name_or_path|\w+_(?:file|dir|spm)|(?:hf_|auth_|use_auth_)?token")
_CERTAIN_PATH = re.compile(r"(?:~|\.\.)?/[^\s/]+/|[A-Za-z]:\\")
_REDO = "Its owner must run `toolkit train` again."


def result_names(available: Iterable[str]) -> list[str]:
    return sorted(filter(_RESULT_FILE.fullmatch, available))


def model_names(system: SystemRecord, available: Collection[str]) -> list[str]:
    """The record, the files that it lists for each model, their attachments, and the local bases of adapters."""
    bases = {model.base_copy for model in system.models.values() if model.base_copy}
    if not system.models or not all(map(_PLAIN_NAME.fullmatch, [*system.models, *bases])):
        raise ToolkitError(f"{SYSTEM_RECORD} does not list the models' folders by plain names. {_REDO}")
    names = {SYSTEM_RECORD}
    for part, model in system.models.items():
        names.update(f"{part}/{name}" for name in _data_files([MODEL_RECORD, *_own_files(model)]))
        names.update(_data_files(model.attachments.values()))
    for base in bases:
        inside = _names_below(base, available)
        names.update(
            f"{base}/{name}" for name in _data_files(network_files(inside) + tokenizer_files(inside))
        )
    return sorted(names.intersection(available))


def _own_files(model: ModelSummary) -> list[str]:
    """Format 1 copied every file with "token" in its name from a network's base, even one with a Hub token."""
    if not weight_files(model.files):
        return list(model.files)
    return [name for name in model.files if "token" not in name or name in tokenizer_files(model.files)]


def _data_files(names: Iterable[str]) -> list[str]:
    return [name for name in names if _PLAIN_NAME.fullmatch(name) and name.endswith(_DATA_FORMATS)]


def model_files(folder: Path) -> tuple[SystemRecord, Files]:
    """A trained system as it is published. One that is not whole is an error."""
    system = SystemRecord.read(folder / SYSTEM_RECORD)
    files: Files = {name: folder / name for name in model_names(system, _names_in(folder))}
    for name in [name for name in files if name.endswith("config.json")]:
        config = read_config(folder / name)
        if (portable := _portable(config)) != config:
            files[name] = _json(portable)
    for part, summary in system.models.items():
        record = _whole_model(folder, part, summary, files)
        fields = public(record.model_dump(mode="json", exclude={"usage", "files"}))
        fields["usage"] = _portable(storable(record.usage))  # a prompt must stay as it is
        fields["files"] = {name: size(files[f"{part}/{name}"]) for name in _own_files(record)}
        files[f"{part}/{MODEL_RECORD}"] = _stored(ModelRecord(**fields))
        system.models[part] = ModelSummary(**fields)
    system.results = public(system.results)
    return system, files | {SYSTEM_RECORD: _stored(system)}


def _whole_model(folder: Path, part: str, summary: ModelSummary, files: Files) -> ModelRecord:
    """The record of one model, if all that it needs is among the files."""
    record = ModelRecord.find(folder / part)
    same = {"identity", "base_copy", "files"}
    if not record or record.model_dump(include=same) != summary.model_dump(include=same):
        raise ToolkitError(
            f"The model {part} is incomplete, or not the one that {SYSTEM_RECORD} lists. {_REDO}"
        )
    for name in (*_own_files(record), *record.attachments.values()):
        if not _data_files([name]):
            raise ToolkitError(
                f"{name} of the model {part} has an unusual name, or a format that could hold code. "
                f"Its owner must store it as one of {', '.join(_DATA_FORMATS)}, and train again."
            )
    for setting, name in record.attachments.items():
        if name not in files:
            raise ToolkitError(f"The {setting} that {part} was trained with is missing. {_REDO}")
    if record.base_copy and not weight_files(_names_below(record.base_copy, files)):
        raise ToolkitError(
            f"{record.base_copy} has no safetensors weights, and others can hold code. "
            "Its owner must save the base as safetensors, and train again."
        )
    return record


def result_files(folder: Path, manifest: Manifest) -> tuple[Manifest, Files]:
    """A result as it is published: its table, its manifest and its current scores."""
    file = folder / SUBMISSION
    if not file.is_file() or file_digest(file) != manifest.submission:
        raise ToolkitError(
            f"{SUBMISSION} of {manifest.name} is missing, or was edited after its run. Its owner must run it "
            "again, or push the folder that `toolkit score` makes of the edited table."
        )
    shown = manifest.public()
    files: Files = {SUBMISSION: file}
    table = read_table(file)
    ids = {name: cells for name, cells in table.extras.items() if name.lower() == "id"}
    if further := [name for name in table.extras if name not in ids]:
        note(f"Leaving out the columns {', '.join(further)}: they may hold references.")
        text = format_table(replace(table, extras=ids))
        files[SUBMISSION], shown.submission = text.encode(), text_digest(text)

    names = result_names(_names_in(folder))
    for name in [name for name in names if name.startswith(SCORES) and name.endswith(".json")]:
        summary = read_config(folder / name)
        if summary.get("submission") != manifest.submission:
            warn(f"{name} is left out: the submission has changed since it was scored.")
            continue
        files[name] = _json(_public_texts(summary) | {"references": None, "submission": shown.submission})
        if (rows := name.removesuffix(".json") + ".tsv") in names:
            files[rows] = folder / rows
    return shown, files | {MANIFEST: _stored(shown)}


def content_of(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def size(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def _names_in(folder: Path) -> list[str]:
    found = (file for pattern in ("*", "*/*") for file in folder.glob(pattern) if file.is_file())
    return [file.relative_to(folder).as_posix() for file in found]


def _names_below(folder: str, names: Iterable[str]) -> list[str]:
    return [name.removeprefix(f"{folder}/") for name in names if name.startswith(f"{folder}/")]


def _public_texts(value: Any) -> Any:
    """`public` for a summary of scores. Its keys say nothing about secrets: a metric may be `token_overlap`."""
    if isinstance(value, dict):
        return {key: _public_texts(item) for key, item in value.items()}
    return public(value)


def _portable(value: Any) -> Any:
    """A model's configuration without local paths. More careful than `public`: outputs depend on it."""
    if isinstance(value, dict):
        return {
            key: item if re.search("_token|template|prompt", key) else _portable(item)
            for key, item in value.items()
            if not (_ORIGIN_KEY.fullmatch(key) and isinstance(item, str))
        }
    if isinstance(value, list):
        return list(map(_portable, value))
    return public(value) if isinstance(value, str) and _CERTAIN_PATH.match(value) else value


def _json(value: object) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def _stored(record: Stored) -> bytes:
    return (record.model_dump_json(indent=2) + "\n").encode()
