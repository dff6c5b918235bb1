"""Fine-tuning into a folder that only ever holds a finished model."""

import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.base.privacy import storable
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import adapter_base, resolve
from toolkit.sources.model_files import network_files, tokenizer_files
from toolkit.sources.records import MODEL_RECORD, DataRecord, ModelRecord, fingerprint
from toolkit.training.batches import Example
from toolkit.training.loop import TrainingJob
from toolkit.training.preparation import Kind
from toolkit.training.record import Trained, is_local
from toolkit.training.settings import Training


def fine_tune(
    base: str | Trained,
    kind: Kind,
    train: Sequence[Example],
    validation: Sequence[Example],
    settings: Training,
    out: Path,
    runtime: Runtime,
    *,
    data: Sequence[DataRecord] = (),
    inputs: Iterable[str] = (),
    usage: Mapping[str, Any] | None = None,
    measure: Callable[[Path], Mapping[str, Any]] | None = None,
    orpo_beta: float | None = None,
    ranked_by: Sequence[str] = (),
) -> ModelRecord:
    """Leave in `out` the checkpoint with the lowest validation loss, unless it is there already.

    `base` names a model, or is an earlier training to go on with: whole or as an adapter, as that was.
    An example holds `input_ids` and `labels`: the target's ids for "seq2seq", the input's ids with -100
    where no loss counts for "causal", and `[0.0]` or `[1.0]` for a one-logit "classifier". With `orpo_beta`
    it also holds a worse output, as `rejected_input_ids` and `rejected_labels`.
    `data`, the toxic `inputs` behind the examples, `usage` and `ranked_by` go into the record, as does what
    `measure` returns for the new model's folder. With LoRA, `out` is an adapter: see `ModelRecord.backbone`.
    """
    if not train or not validation:
        raise ToolkitError(f"Too few examples to train and validate the {out.name}. Give it more data.")
    if out.exists() and any(out.iterdir()) and not (out / MODEL_RECORD).is_file():
        raise ToolkitError(f"{out} holds files that no training made. Move them, or train elsewhere.")
    if isinstance(base, Trained):
        lora = {key: value for key, value in base.record.settings.items() if key.startswith("lora_")}
        settings = settings.model_copy(update=lora)
    name = str(base.folder) if isinstance(base, Trained) else base
    start = resolve(name)
    # What the base has learnt from, the new model knows too.
    earlier = ModelRecord.find(start.path)
    record = ModelRecord(
        identity="",
        **_describe_base(base, settings, out.parent),
        settings=settings.model_dump(exclude={"report_to", "activation_checkpointing", "fsdp"}),
        seed=runtime.seed,
        data=[*(earlier.data if earlier else ()), *data],
        examples={"train": len(train), "validation": len(validation)},
        usage=storable(usage or {}),
        seen=sorted({*map(fingerprint, inputs), *(earlier.seen if earlier else ())}),
        ranked_by=list(dict.fromkeys([*(earlier.ranked_by if earlier else ()), *ranked_by])),
    )
    if isinstance(base, Trained):
        record.settings["continued_from"] = start.revision
    if orpo_beta is not None:
        record.settings["orpo_beta"] = orpo_beta
    described = record.model_dump(exclude={"base"})
    record.identity = digest([described, kind, list(train), list(validation)])
    if (current := ModelRecord.find(out)) and current.identity == record.identity:
        note(f"The {out.name} is up to date.")
        return current

    # Checkpoints lie under their identity, so other data or settings can never resume from them.
    unfinished = out.with_name(f".{out.name}.unfinished")
    work = unfinished / record.identity
    best, record.results = TrainingJob(
        name, kind, train, validation, settings, work, runtime, out, orpo_beta
    ).finish()
    new = work / out.name
    _assemble(new, record, weights=best, tokenizer=start.path)
    record.results |= measure(new) if measure else {}
    record.write(new / MODEL_RECORD)

    if out.exists():
        shutil.rmtree(work / "replaced", ignore_errors=True)
        out.rename(work / "replaced")
    new.rename(out)
    shutil.rmtree(unfinished)
    note(f"Saved the {out.name} in {out} (validation loss {record.results['validation_loss']:.4f}).")
    return record


def _describe_base(base: str | Trained, settings: Training, trained: Path) -> dict[str, Any]:
    """The fields of a record that name its base. An adapter's local base is copied into the folder `trained`."""
    if isinstance(base, Trained):
        if copy := base.record.base_copy:
            _copy_base(base.folder.parent / copy, trained / copy)
        return base.record.model_dump(include={"base", "base_revision", "base_copy", "adapter"})
    origin, adapter = resolve(base), settings.lora_rank > 0
    if adapter_base(origin.path):
        raise ToolkitError(
            f"{base} is an adapter, which cannot be trained further. Start from its base model."
        )
    copy = f"base-{origin.revision}" if adapter and is_local(base) else None
    if copy:
        _copy_base(origin.path, trained / copy)
    name = origin.path.resolve().name if is_local(base) else base
    return {"base": name, "base_revision": origin.revision, "base_copy": copy, "adapter": adapter}


def _assemble(folder: Path, record: ModelRecord, weights: Path, tokenizer: Path) -> None:
    """Make a model's folder, which names no path of this machine, and list its files in the record."""
    shutil.rmtree(folder, ignore_errors=True)
    _copy(tokenizer, folder, tokenizer_files)
    _copy(weights, folder, network_files)
    if record.adapter:
        config = folder / "adapter_config.json"
        fields = json.loads(config.read_bytes()) | {
            "base_model_name_or_path": record.base.partition("@")[0],
            "revision": None if record.base_copy else record.base_revision,
        }
        config.write_text(json.dumps(fields, indent=2), encoding="utf-8")
    record.files = {file.name: file.stat().st_size for file in sorted(folder.iterdir())}


def _copy(source: Path, target: Path, choose: Callable[[list[str]], list[str]]) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in choose([file.name for file in source.iterdir() if file.is_file()]):
        shutil.copyfile(source / name, target / name)


def _copy_base(source: Path, target: Path) -> None:
    """An adapter is useless without its base, and a local one cannot be fetched again."""
    if not target.is_dir():
        draft = target.with_name(f".{target.name}")
        _copy(source, draft, tokenizer_files)
        _copy(source, draft, network_files)
        draft.rename(target)
