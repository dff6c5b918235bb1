"""The files that make up a published model or submission. Nothing else travels, in either direction."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import Stored, file_digest, text_digest
from toolkit.base.privacy import public
from toolkit.results.folder import MANIFEST, SCORES, SUBMISSION, Manifest
from toolkit.sources.checkpoints import read_config
from toolkit.sources.records import MODEL_RECORD, SYSTEM_RECORD, ModelRecord, ModelSummary, SystemRecord
from toolkit.tables import format_table, read_table
from toolkit.task.languages import LANGUAGES

Files = dict[str, Path | bytes]  # by their names in the repository

_FOLDER = re.compile(r"\w[\w.-]*")
# A network's weights, or for a model that is no network, a table for each language or one for all.
_WEIGHTS = rf"(?:adapter_)?model(?:-\d+-of-\d+)?\.safetensors|(?:weights|{'|'.join(LANGUAGES)})\.json"
# No code and no pickles. Names are spelt out, since "*token*" would also take a file that holds one.
_MODEL_FILE = re.compile(
    r"(?:(?:generation_|adapter_|tokenizer_)?config|tokenizer|special_tokens_map|added_tokens|(?:target_)?vocab"
    r"|model\.safetensors\.index|training)\.json|(?:vocab|merges)\.txt|chat_template\.jinja|[\w.]+\.(?:model|spm)"
    f"|{_WEIGHTS}"
)
_LEXICON = re.compile(r"lexicon-[0-9a-f]{16}\.tsv")
_RESULT_FILE = re.compile(rf"{SUBMISSION}|{MANIFEST}|{SCORES}/[\w-]+-[0-9a-f]{{8}}\.(?:json|tsv)")
# What transformers notes about where it loaded from. Loading does not need it.
_ORIGIN_KEY = re.compile(r"_?name_or_path|\w+_(?:file|dir|spm)|(?:hf_|auth_|use_auth_)?token")
_CERTAIN_PATH = re.compile(r"(?:~|\.\.)?/[^\s/]+/|[A-Za-z]:\\")
_REDO = "Its owner must run `toolkit train` again."


def result_names(available: Iterable[str]) -> list[str]:
    return sorted(filter(_RESULT_FILE.fullmatch, available))


def model_names(record: SystemRecord, available: Iterable[str]) -> list[str]:
    """The record, its models, the local bases of its adapters, and a lexicon that a model was trained with."""
    folders = {*record.models, *(model.base_copy for model in record.models.values() if model.base_copy)}
    if not record.models or not all(map(_FOLDER.fullmatch, folders)):
        raise ToolkitError(
            f"{SYSTEM_RECORD} does not list the models' folders by plain names. Train it again."
        )
    used = [value for model in record.models.values() for value in model.usage.values()]

    def belongs(name: str) -> bool:
        folder, _, file = name.rpartition("/")
        if folder:
            return folder in folders and bool(_MODEL_FILE.fullmatch(file))
        return name == SYSTEM_RECORD or (name in used and bool(_LEXICON.fullmatch(name)))

    return sorted(filter(belongs, available))


def model_files(folder: Path) -> tuple[SystemRecord, Files]:
    """A trained system as it is published. One that is not whole is an error."""
    system = SystemRecord.read(folder / SYSTEM_RECORD)
    files: Files = {name: folder / name for name in model_names(system, _names_in(folder))}
    for name in [name for name in files if name.endswith("config.json")]:
        config = read_config(folder / name)
        if (portable := _portable(config)) != config:
            files[name] = _json(portable)

    for part, summary in system.models.items():
        record = ModelRecord.find(folder / part)
        if not record or (record.identity, record.base_copy) != (summary.identity, summary.base_copy):
            raise ToolkitError(
                f"The model {part} is incomplete, or not the one that {SYSTEM_RECORD} lists. {_REDO}"
            )
        for own in filter(None, (part, record.base_copy)):
            if not any(re.fullmatch(f"{re.escape(own)}/(?:{_WEIGHTS})", name) for name in files):
                raise ToolkitError(
                    f"{own} has no safetensors weights, and others can hold code. "
                    "Its owner must save the base as safetensors, and train again."
                )
        if any(_LEXICON.fullmatch(str(value)) and value not in files for value in record.usage.values()):
            raise ToolkitError(f"The lexicon that {part} was trained with is missing. {_REDO}")
        fields = public(record.model_dump(mode="json")) | {
            "usage": _portable(record.usage),  # a prompt must stay as it is, whatever it looks like
            "files": {
                name: size(files[f"{part}/{name}"]) for name in record.files if f"{part}/{name}" in files
            },
        }
        files[f"{part}/{MODEL_RECORD}"] = _stored(ModelRecord(**fields))
        system.models[part] = ModelSummary(**fields)
    system.results = public(system.results)
    return system, files | {SYSTEM_RECORD: _stored(system)}


def result_files(folder: Path, manifest: Manifest) -> tuple[Manifest, Files]:
    """A result as it is published: its table, its manifest and its current scores."""
    file = folder / SUBMISSION
    if not file.is_file() or file_digest(file) != manifest.submission:
        raise ToolkitError(
            f"{SUBMISSION} of {manifest.name} is missing, or was edited after its run. Its owner must run it "
            "again, or push the folder that `toolkit score` makes of the edited table."
        )
    # Without `identity`, which hashes private settings and names local files.
    shown = Manifest.model_validate(public(manifest.model_dump(mode="json", exclude={"identity"})))
    files: Files = {SUBMISSION: file}
    table = read_table(file)
    if further := [name for name in table.extras if name.lower() != "id"]:
        note(f"Leaving out the columns {', '.join(further)}: they may hold references.")
        text = format_table(
            replace(table, extras={k: v for k, v in table.extras.items() if k not in further})
        )
        files[SUBMISSION], shown.submission = text.encode(), text_digest(text)

    scores = [name for name in result_names(_names_in(folder)) if name.startswith(SCORES)]
    for name in (name for name in scores if name.endswith(".json")):
        summary = read_config(folder / name)
        if summary.get("submission") != manifest.submission:
            warn(f"{name} is left out: the submission has changed since it was scored.")
            continue
        files[name] = _json(public(summary) | {"references": None, "submission": shown.submission})
        if (rows := name.removesuffix(".json") + ".tsv") in scores:
            files[rows] = folder / rows
    return shown, files | {MANIFEST: _stored(shown)}


def size(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def _names_in(folder: Path) -> list[str]:
    found = (file for pattern in ("*", "*/*") for file in folder.glob(pattern) if file.is_file())
    return [file.relative_to(folder).as_posix() for file in found]


def _portable(value: Any) -> Any:
    """A model's configuration without local paths. More careful than `public`: outputs depend on it."""
    if isinstance(value, dict):
        return {
            key: item if re.search("_token|template", key) else _portable(item)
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
