"""Fine-tuning into a folder that only ever holds a finished model."""

import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import resolve
from toolkit.sources.records import MODEL_RECORD, DataRecord, ModelRecord, fingerprint
from toolkit.training.batches import Example
from toolkit.training.loop import Job
from toolkit.training.preparation import Kind
from toolkit.training.record import is_local
from toolkit.training.settings import Training

_TOKENIZER_FILES = ("*token*", "*vocab*", "merges.txt", "*.model", "*.spm", "*.jinja")
_MODEL_FILES = ("*config.json", "*.safetensors", "*.index.json")


def fine_tune(
    base: str,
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
) -> ModelRecord:
    """Leave in `out` the checkpoint with the lowest validation loss, unless it is there already.

    An example holds `input_ids` and `labels`: the target's ids for "seq2seq", the input's ids with -100
    where no loss counts for "causal", and `[0.0]` or `[1.0]` for a one-logit "classifier".
    `data`, the toxic `inputs` behind the examples and `usage` go into the record, as does what `measure`
    returns for the new model's folder. With LoRA, `out` is an adapter: see `ModelRecord.backbone`.
    """
    if not train or not validation:
        raise ToolkitError(f"Too few examples to train and validate the {out.name}. Give it more data.")
    if out.exists() and any(out.iterdir()) and not (out / MODEL_RECORD).is_file():
        raise ToolkitError(f"{out} holds files that no training made. Move them, or train elsewhere.")
    origin, adapter = resolve(base), settings.lora_rank > 0
    if (origin.path / "adapter_config.json").exists() and not (origin.path / "config.json").exists():
        raise ToolkitError(
            f"{base} is an adapter, which cannot be trained further. Start from its base model."
        )
    # What the base has learnt from, the new model knows too.
    earlier = ModelRecord.find(origin.path)
    record = ModelRecord(
        identity="",
        base=origin.path.resolve().name if is_local(base) else base,
        base_revision=origin.revision,
        base_copy=f"base-{origin.revision}" if adapter and is_local(base) else None,
        adapter=adapter,
        settings=settings.model_dump(exclude={"report_to", "activation_checkpointing", "fsdp"}),
        seed=runtime.seed,
        data=[*(earlier.data if earlier else ()), *data],
        examples={"train": len(train), "validation": len(validation)},
        usage=dict(usage or {}),
        seen=sorted({*map(fingerprint, inputs), *(earlier.seen if earlier else ())}),
    )
    record.identity = digest([record.model_dump(exclude={"base"}), kind, list(train), list(validation)])
    if record.base_copy:
        _copy_base(origin.path, out.parent / record.base_copy)
    if (current := ModelRecord.find(out)) and current.identity == record.identity:
        note(f"The {out.name} is up to date.")
        return current

    # Checkpoints lie under their identity, so other data or settings can never resume from them.
    unfinished = out.with_name(f".{out.name}.unfinished")
    work = unfinished / record.identity
    best, record.results = Job(base, kind, train, validation, settings, work, runtime, out).finish()
    new = work / out.name
    shutil.rmtree(new, ignore_errors=True)
    _copy(origin.path, new, _TOKENIZER_FILES)
    _copy(best, new, _MODEL_FILES)
    if adapter:
        config = new / "adapter_config.json"
        fields = json.loads(config.read_bytes()) | {
            "base_model_name_or_path": record.base.partition("@")[0],
            "revision": None if record.base_copy else record.base_revision,
        }
        config.write_text(json.dumps(fields, indent=2), encoding="utf-8")
    record.files = {file.name: file.stat().st_size for file in sorted(new.iterdir())}
    record.results |= measure(new) if measure else {}
    record.write(new / MODEL_RECORD)

    if out.exists():
        shutil.rmtree(work / "replaced", ignore_errors=True)
        out.rename(work / "replaced")
    new.rename(out)
    shutil.rmtree(unfinished)
    note(f"Saved the {out.name} in {out} (validation loss {record.results['validation_loss']:.4f}).")
    return record


def _copy(source: Path, target: Path, patterns: Sequence[str]) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for file in {file for pattern in patterns for file in source.glob(pattern) if file.is_file()}:
        shutil.copyfile(file, target / file.name)


def _copy_base(source: Path, target: Path) -> None:
    """An adapter is useless without its base, and a local one cannot be fetched again."""
    if not target.is_dir():
        draft = target.with_name(f".{target.name}")
        weights = () if any(source.glob("*.safetensors")) else ("pytorch_model*.bin",)
        _copy(source, draft, (*_TOKENIZER_FILES, *_MODEL_FILES, *weights))
        draft.rename(target)
