"""One resumable run of transformers' Trainer."""

import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainerState, TrainingArguments
from transformers.integrations import TensorBoardCallback
from transformers.trainer_pt_utils import get_length_grouped_indices
from transformers.utils import logging

from toolkit.console import note, progress
from toolkit.errors import ToolkitError
from toolkit.models.loading import free_memory, load_model
from toolkit.runtime import Runtime
from toolkit.training.settings import Training

Kind = Literal["seq2seq", "causal", "classifier"]
Example = Mapping[str, Sequence[float]]

_KINDS = {
    "seq2seq": ("AutoModelForSeq2SeqLM", "SEQ_2_SEQ_LM"),
    "causal": ("AutoModelForCausalLM", "CAUSAL_LM"),
    "classifier": ("AutoModelForSequenceClassification", "SEQ_CLS"),
}
# One logit under binary cross-entropy.
_BINARY_HEAD = {
    "id2label": {0: "toxic"},
    "label2id": {"toxic": 0},
    "problem_type": "multi_label_classification",
    "ignore_mismatched_sizes": True,
    "new_head": True,
}
_ATTENTION = r".*\.([qkvo]|([qkvo]|out)_(proj|lin)|query|key|value)"


def run_trainer(
    base: str,
    kind: Kind,
    train: Sequence[Example],
    validation: Sequence[Example],
    settings: Training,
    work: Path,
    runtime: Runtime,
    out: Path,
) -> tuple[Path, dict[str, Any]]:
    """Train in `work`, from its last whole checkpoint. Return the best checkpoint and its figures."""
    state = _last_state(work)
    if state is None or state.global_step < state.max_steps:
        try:
            state = _train(base, kind, train, validation, settings, work, runtime, out, state)
        except torch.OutOfMemoryError:
            raise ToolkitError(
                f"Training the {out.name} exhausts the GPU's memory. Set its lora_rank (16, say), "
                "turn on activation_checkpointing, or trade batch_size for accumulation."
            ) from None
        free_memory()
    losses = {str(entry["step"]): entry["eval_loss"] for entry in state.log_history if "eval_loss" in entry}
    results = {"validation_loss": state.best_metric, "best_step": state.best_global_step, "losses": losses}
    return work / f"checkpoint-{state.best_global_step}", results


def _train(
    base: str,
    kind: Kind,
    train: Sequence[Example],
    validation: Sequence[Example],
    settings: Training,
    work: Path,
    runtime: Runtime,
    out: Path,
    state: TrainerState | None,
) -> TrainerState:
    transformers.set_seed(runtime.seed)
    resume = str(work / f"checkpoint-{state.global_step}") if state else None
    # The Trainer restores weights by their stored names, and misses any that loading would rename.
    model = _prepare(resume if resume and not settings.lora_rank else base, kind, settings, runtime)
    stream = _in_training_order(train, settings, runtime.seed)
    steps = math.ceil(len(stream) / (settings.batch_size * settings.accumulation))
    interval = math.ceil(steps / settings.checkpoints)
    device = runtime.torch_device
    try:
        arguments = _OneDevice(
            output_dir=str(work),
            run_name=f"{out.parent.name}/{out.name}",
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            per_device_train_batch_size=settings.batch_size,
            per_device_eval_batch_size=settings.batch_size,
            gradient_accumulation_steps=settings.accumulation,
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            warmup_steps=round(settings.warmup * steps),
            activation_checkpointing=settings.activation_checkpointing,
            bf16=runtime.dtype(generating=True) == torch.bfloat16,
            use_cpu=device.type == "cpu",
            dataloader_pin_memory=device.type == "cuda",
            eval_strategy="steps",
            eval_steps=interval,
            save_steps=interval,
            save_total_limit=2,
            metric_for_best_model="loss",
            prediction_loss_only=True,
            label_names=["labels"],
            remove_unused_columns=False,
            logging_steps=10,
            report_to=settings.report_to or "none",
            disable_tqdm=True,
            seed=runtime.seed,
        )
        if device.type == "cuda":
            torch.cuda.set_device(device.index or 0)
        trainer = _Trainer(
            model,
            arguments,
            data_collator=partial(_collate, padding=getattr(model.config, "pad_token_id", None) or 0),
            train_dataset=stream,
            eval_dataset=sorted(validation, key=_length),
        )
    except (ValueError, RuntimeError) as error:
        raise ToolkitError(f"Cannot start training the {out.name}: {error}") from error
    # Only causal models average their loss over a whole accumulation; others take the argument and ignore it.
    trainer.model_accepts_loss_kwargs &= kind == "causal"
    trainer.remove_callback(PrinterCallback)
    for callback in trainer.callback_handler.callbacks:
        if isinstance(callback, TensorBoardCallback) and callback.logging_dir is None:
            callback.logging_dir = str(out.parent / ".logs" / out.name)  # `work` is removed at the end
    done = state.global_step if state else 0
    if done:
        note(f"Resuming the {out.name} at step {done:,} of {steps:,}.")
    else:
        note(f"Training the {out.name}: {len(train):,} examples, {steps:,} steps, on {device}.")
    with progress(f"Training the {out.name}", steps, done) as advance:
        trainer.add_callback(_Report(advance))
        trainer.train(resume_from_checkpoint=resume)
    return trainer.state


def _prepare(name: str, kind: Kind, settings: Training, runtime: Runtime) -> Any:
    auto_class, task = _KINDS[kind]
    # Updates vanish in bf16, so only frozen weights are held in it.
    dtype = runtime.dtype(generating=True) if settings.lora_rank else torch.float32
    head: dict[str, Any] = _BINARY_HEAD if kind == "classifier" else {}
    model = load_model(getattr(transformers, auto_class), name, runtime, dtype, **head)
    embeddings = [layer for layer in (model.get_input_embeddings(), model.get_output_embeddings()) if layer]
    if embeddings[0].weight is not embeddings[-1].weight:
        model.config.tie_word_embeddings = False  # or any later `tie_weights()` overwrites mT5's head
    for layer in embeddings:
        layer.requires_grad_(not settings.freeze_embeddings)
    for module in () if settings.dropout else model.modules():
        for rate in ("p", "dropout", "attention_dropout", "activation_dropout"):
            if isinstance(getattr(module, rate, None), float):
                setattr(module, rate, 0.0)
    if not settings.lora_rank:
        return model

    from peft import LoraConfig, get_peft_model

    lora = LoraConfig(
        task_type=task,
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha or 2 * settings.lora_rank,
        lora_dropout=settings.lora_dropout,
        target_modules=settings.lora_targets or _ATTENTION,
    )
    try:
        return get_peft_model(model, lora)
    except ValueError as error:
        raise ToolkitError(f"Cannot add LoRA to {name}: {error} Set lora_targets.") from None


def _in_training_order(examples: Sequence[Example], settings: Training, seed: int) -> list[Example]:
    """All epochs in one list, shuffled into batches of similar length.

    The Trainer's own length grouping draws another order after a resume, and so repeats and skips examples.
    """
    generator = torch.Generator().manual_seed(seed)
    order: list[int] = []
    for epoch in range(math.ceil(settings.epochs)):
        share = min(1, settings.epochs - epoch)
        chosen = torch.randperm(len(examples), generator=generator)[
            : math.ceil(share * len(examples))
        ].tolist()
        lengths = [_length(examples[index]) for index in chosen]
        grouped = get_length_grouped_indices(lengths, settings.batch_size, generator=generator)
        batches = [
            grouped[at : at + settings.batch_size] for at in range(0, len(grouped), settings.batch_size)
        ]
        mixed = [*torch.randperm(len(batches) - 1, generator=generator).tolist(), -1]  # the short one last
        order += [chosen[place] for batch in mixed for place in batches[batch]]
    return [examples[index] for index in order]


def _length(example: Example) -> int:
    return len(example["input_ids"]) + len(example["labels"])


def _collate(batch: Sequence[Example], padding: int) -> dict[str, torch.Tensor]:
    def pad(rows: Sequence[Sequence[float]], value: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)

    return {
        "input_ids": pad([example["input_ids"] for example in batch], padding),
        "attention_mask": pad([[1] * len(example["input_ids"]) for example in batch], 0),
        "labels": pad([example["labels"] for example in batch], -100),
    }


def _last_state(work: Path) -> TrainerState | None:
    """The newest whole checkpoint's state, which is written last. Newer ones were cut short."""
    for folder in sorted(work.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
        try:
            return TrainerState.load_from_json(folder / "trainer_state.json")
        except (OSError, ValueError):
            shutil.rmtree(folder)
    return None


def _require_finite(loss: float, step: int) -> None:
    if not math.isfinite(loss):
        raise ToolkitError(
            f"The loss became {loss} after {step:,} steps, so training stopped and no model was replaced. "
            "Lower the learning_rate, or use --precision fp32."
        )


class _OneDevice(TrainingArguments):
    """Left alone, the Trainer moves to the first GPU, and multiplies the batch by the number of GPUs."""

    @property
    def device(self) -> torch.device:
        found = super().device
        return torch.device("cuda", torch.cuda.current_device()) if found.type == "cuda" else found

    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)


class _Trainer(Trainer):
    def training_step(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        # The Trainer itself leaves a non-finite loss out of its logs, and goes on.
        loss = super().training_step(*args, **kwargs)
        _require_finite(loss.item(), self.state.global_step)
        return loss

    def save_model(self, *args: Any, **kwargs: Any) -> None:
        bars = logging.is_progress_bar_enabled()
        logging.disable_progress_bar()
        super().save_model(*args, **kwargs)
        if bars:
            logging.enable_progress_bar()


class _Report(TrainerCallback):
    def __init__(self, advance: Callable[[int], None]) -> None:
        self.advance = advance

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.advance(1)

    def on_evaluate(
        self, _: Any, state: TrainerState, __: Any, metrics: dict[str, float], **___: Any
    ) -> None:
        _require_finite(metrics["eval_loss"], state.global_step)
        note(f"Step {state.global_step:,} of {state.max_steps:,}: validation loss {metrics['eval_loss']:.4f}")
