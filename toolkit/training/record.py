"""A system's trained models: finishing a training, and finding what it made."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest, file_digest, write_atomic
from toolkit.base.privacy import HIDDEN, storable, without_secrets_of
from toolkit.sources.checkpoints import IN_CACHE, local_folder, resolve
from toolkit.sources.records import (
    MODEL_RECORD,
    SYSTEM_RECORD,
    ModelRecord,
    ModelSummary,
    SystemRecord,
    fingerprint,
)
from toolkit.system import System
from toolkit.task.rows import Row


def is_local(model: str) -> bool:
    return model.startswith(IN_CACHE) or Path(model).expanduser().is_dir()


def started_from(record: ModelRecord, model: str) -> bool:
    """Whether `model` names the base of this training. Nothing is downloaded to tell."""
    if model and is_local(model):
        return resolve(model).revision in (record.base_revision, record.settings.get("continued_from"))
    return model in (record.base, f"{record.base}@{record.base_revision}")


def save_tables(folder: Path, tables: Mapping[str, str | bytes], **fields: Any) -> None:
    """Store a model that is no network: its files by name, then its record with these `fields`."""
    (folder / MODEL_RECORD).unlink(missing_ok=True)  # so that a half-replaced folder is never run
    for name, content in tables.items():
        write_atomic(folder / name, content)
    record = ModelRecord(
        identity=digest([file_digest(folder / name) for name in tables]),
        files={name: (folder / name).stat().st_size for name in tables},
        **fields,
    )
    record.settings, record.usage = storable(record.settings), storable(record.usage)
    record.write(folder / MODEL_RECORD)


def attach(system: System, setting: str) -> str:
    """Copy the file that a setting names into the trained folder. Put the returned name in the model's `usage`."""
    file = Path(getattr(system.settings, setting)).expanduser()
    name = f"{setting}-{file_digest(file)}{file.suffix}"
    write_atomic(system.trained_dir / name, file.read_bytes())
    return name


def finish(
    system: System, parts: Sequence[str], languages: Iterable[str], results: dict[str, Any] | None = None
) -> bool:
    """Write the system's record if the model folders `parts` are all finished. Call it after each stage."""
    folder = system.trained_dir
    models = {part: record for part in parts if (record := ModelRecord.find(folder / part))}
    if len(models) < len(parts):
        return False
    for part, record in models.items():
        _remove_declared_secrets(system, record, folder / part)
    earlier = SystemRecord.read(folder / SYSTEM_RECORD) if (folder / SYSTEM_RECORD).is_file() else None
    SystemRecord(
        system=system.origin.name,
        recipe=system.origin.recipe,
        languages=list(languages),
        models={part: ModelSummary(**record.model_dump()) for part, record in models.items()},
        results=_without_secrets(system, results or {}),
    ).write(folder / SYSTEM_RECORD)
    _remove_unused_copies(folder, earlier)
    system.forget_models()
    return True


def _remove_declared_secrets(system: System, record: ModelRecord, folder: Path) -> None:
    """A record is made without the settings whose names say secret. Only the system knows those declared so."""
    cleaned = _without_secrets(system, record.settings), _without_secrets(system, record.usage)
    if cleaned != (record.settings, record.usage):
        record.settings, record.usage = cleaned
        record.write(folder / MODEL_RECORD)


def _without_secrets(system: System, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(system, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(system, item) for item in value]
    return without_secrets_of(system.settings, value) if isinstance(value, str) else value


def _remove_unused_copies(folder: Path, earlier: SystemRecord | None) -> None:
    """Remove the bases and attachments that only replaced models needed."""
    records = [ModelRecord.read(file) for file in folder.glob(f"*/{MODEL_RECORD}")]
    in_use = {name for record in records for name in (record.base_copy, *record.attachments.values())}
    for copy in folder.glob("base-" + "[0-9a-f]" * 16):
        if copy.name not in in_use:
            shutil.rmtree(copy)
    for model in earlier.models.values() if earlier else ():
        for name in set(model.attachments.values()) - in_use:
            (folder / Path(name).name).unlink(missing_ok=True)


def trained_models(system: System) -> dict[str, ModelRecord]:
    """The system's models by folder, or none if no training has finished. A broken folder is an error."""
    folder = system.trained_dir
    if not (folder / SYSTEM_RECORD).is_file():
        if getattr(system.settings, "trained", None):
            raise ToolkitError(
                f"{folder} holds no finished training: it has no {SYSTEM_RECORD}. Check the path, or run "
                "`toolkit train` with the same settings."
            )
        return {}
    listed = SystemRecord.read(folder / SYSTEM_RECORD)
    models = {}
    for part, summary in listed.models.items():
        record = ModelRecord.find(folder / part)
        if record is None or record.identity != summary.identity:
            raise ToolkitError(
                f"{folder / part} is incomplete, or is not the model that {SYSTEM_RECORD} lists. Run "
                "`toolkit train` again to finish it, or fetch the folder again."
            )
        models[part] = record
    return models


class Trained(NamedTuple):
    folder: Path
    record: ModelRecord


def after_preferences(part: str) -> str:
    """The folder of a model that was tuned on preferences. While it is listed, it runs in the place of `part`."""
    return f"{part}-orpo"


def trained_model(system: System, part: str, setting: str = "model") -> Trained | None:
    """The model to run as `part`: the trained one, unless the user set `setting` to another than its base.

    None means that the setting's own value is to be run, and that it is no product of a training.
    """
    folder, chosen = system.trained_dir, getattr(system.settings, setting)
    models = trained_models(system)
    if after_preferences(part) in models:
        if system.origin.overrides.get("stage") == "pairs":  # the model as it was before
            return local_model(str(folder / part)) or local_model(chosen)
        part = after_preferences(part)
    trained = models.get(part)
    if models and not trained and SystemRecord.read(folder / SYSTEM_RECORD).system != system.origin.name:
        raise ToolkitError(f"{folder} has no {part}. Name a folder that {system.origin.name} trained.")
    if trained and (setting not in system.origin.overrides or started_from(trained, chosen)):
        return Trained(folder / part, trained)
    named = local_model(chosen)
    if trained and not named:
        warn(f"Using {setting}={chosen} as it is, and not the {part} trained from {trained.base}.")
    return named


def local_model(name: str) -> Trained | None:
    """The model of this name, if it is a folder that a training made."""
    folder = local_folder(name)
    record = ModelRecord.find(folder) if folder else None
    return Trained(folder, record) if folder and record else None


def as_trained(system: System, model: Trained | None) -> Any:
    """The system's settings, with the `usage` that a model was trained under, unless the user set others."""
    if not model:
        return system.settings
    files = {key: str(model.folder.parent / name) for key, name in model.record.attachments.items()}
    given = {key.partition(".")[0] for key in system.origin.overrides}
    usage = {
        key: value
        for key, value in (model.record.usage | files).items()
        if key in type(system.settings).model_fields and key not in given and HIDDEN not in str(value)
    }
    return system.settings.model_copy(update=usage)


def local_records(models: Iterable[str]) -> list[ModelRecord]:
    """The records of those of a run's models that this toolkit trained."""
    return [trained.record for name in models if (trained := local_model(name))]


def trained_on(models: Iterable[ModelRecord]) -> list[dict[str, Any]]:
    """For `Provenance.trained_on`."""
    entries = (
        source.model_dump() | model.model_dump(include={"base", "base_revision", "usage"})
        for model in models
        for source in model.data
    )
    return list({digest(entry): entry for entry in entries}.values())


def seen_by(models: Iterable[ModelRecord], rows: Sequence[Row]) -> list[bool]:
    """For `System.has_seen`."""
    seen = {mark for model in models for mark in model.seen}
    return [bool(seen) and fingerprint(row.text) in seen for row in rows]
