"""One resumable training, on all workers."""

import math
import os
import shutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import PrinterCallback, TrainerCallback, TrainerState
from transformers.integrations import TensorBoardCallback
from transformers.utils import logging

from toolkit import workers
from toolkit.base.console import note, progress
from toolkit.base.errors import ToolkitError
from toolkit.models.loading import free_memory
from toolkit.runtime import Runtime
from toolkit.training.batches import Example, training_batches, validation_batches
from toolkit.training.engine import Arguments, BatchTrainer, ShardedTrainer
from toolkit.training.preparation import Kind, prepare
from toolkit.training.settings import Training


@dataclass
class Job:
    base: str
    kind: Kind
    train: Sequence[Example]
    validation: Sequence[Example]
    settings: Training
    work: Path  # for checkpoints
    runtime: Runtime
    out: Path
    done: int = 0  # steps

    def finish(self) -> tuple[Path, dict[str, Any]]:
        """Train from the last whole checkpoint. Return the best checkpoint and its figures."""
        state = _last_state(self.work)
        if state is None or state.global_step < state.max_steps:
            self.done = state.global_step if state else 0
            state = workers.together(self._work, self.runtime.torch_device.type)
        losses = {
            str(entry["step"]): entry["eval_loss"] for entry in state.log_history if "eval_loss" in entry
        }
        results = {
            "validation_loss": state.best_metric,
            "best_step": state.best_global_step,
            "losses": losses,
        }
        return self.work / f"checkpoint-{state.best_global_step}", results

    def _work(self) -> TrainerState:
        bars = logging.is_progress_bar_enabled()
        logging.disable_progress_bar()  # one for each checkpoint
        try:
            state = self._train()
        except torch.OutOfMemoryError:
            raise ToolkitError(
                f"Training the {self.out.name} exhausts the GPU's memory. Set its lora_rank (16, say), turn on "
                "activation_checkpointing, trade batch_size for accumulation, or turn on fsdp with --devices all."
            ) from None
        finally:
            if bars:
                logging.enable_progress_bar()
        free_memory()
        return state

    def _train(self) -> TrainerState:
        settings, runtime, name, device = (
            self.settings,
            self.runtime,
            self.out.name,
            self.runtime.torch_device,
        )
        rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        transformers.set_seed(runtime.seed)
        resume = str(self.work / f"checkpoint-{self.done}") if self.done else None
        # The Trainer restores weights by their stored names, and misses any that loading would rename.
        model = prepare(
            resume if resume and not settings.lora_rank else self.base, self.kind, settings, runtime
        )
        batches, accumulation = training_batches(self.train, settings, runtime.seed, rank, size)
        steps = len(batches) // accumulation
        interval = math.ceil(steps / settings.checkpoints)
        try:
            arguments = Arguments(
                output_dir=str(self.work),
                run_name=f"{self.out.parent.name}/{name}",
                num_train_epochs=1,
                gradient_accumulation_steps=accumulation,
                learning_rate=settings.learning_rate,
                weight_decay=settings.weight_decay,
                warmup_steps=round(settings.warmup * steps),
                activation_checkpointing=settings.activation_checkpointing,
                bf16=runtime.dtype(generating=True) == torch.bfloat16,
                use_cpu=device.type == "cpu",
                ddp_find_unused_parameters=True,
                eval_strategy="steps",
                eval_steps=interval,
                save_steps=interval,
                save_total_limit=2,
                metric_for_best_model="loss",
                logging_steps=10,
                report_to=settings.report_to or "none",
                disable_tqdm=True,
                seed=runtime.seed,
            )
            if device.index is not None:
                torch.cuda.set_device(device)
            trainer = (ShardedTrainer if settings.fsdp and size > 1 else BatchTrainer)(
                model,
                arguments,
                train_dataset=batches,
                eval_dataset=validation_batches(self.validation, settings.batch_size, rank, size),
            )
        except (ValueError, RuntimeError) as error:
            raise ToolkitError(f"Cannot start training the {name}: {error}") from error
        trainer.remove_callback(PrinterCallback)
        for callback in trainer.callback_handler.callbacks:
            if isinstance(callback, TensorBoardCallback) and callback.logging_dir is None:
                callback.logging_dir = str(self.out.parent / ".logs" / name)  # `work` is removed at the end
        if self.done:
            note(f"Resuming the {name} at step {self.done:,} of {steps:,}.")
        else:
            note(f"Training the {name}: {len(self.train):,} examples, {steps:,} steps, on {device}.")
        with progress(f"Training the {name}", steps, self.done) as advance:
            trainer.add_callback(_Report(advance))
            trainer.train(resume_from_checkpoint=resume)
        return trainer.state


def _last_state(work: Path) -> TrainerState | None:
    """The state of the newest checkpoint that is whole, as is the best one so far. Newer ones are removed."""
    for folder in sorted(work.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
        try:
            state = TrainerState.load_from_json(folder / "trainer_state.json")
            for holder in (folder, work / f"checkpoint-{state.best_global_step}"):
                for weights in list(holder.glob("*.safetensors")) or [holder / "model.safetensors"]:
                    safe_open(weights, "pt")
            if all(zipfile.is_zipfile(folder / file) for file in ("optimizer.pt", "scheduler.pt")):
                return state
        except (FileNotFoundError, ValueError, SafetensorError):
            pass
        shutil.rmtree(folder)
    return None


class _Report(TrainerCallback):
    def __init__(self, advance: Callable[[int], None]) -> None:
        self.advance = advance

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.advance(1)

    def on_evaluate(
        self, _: Any, state: TrainerState, __: Any, metrics: dict[str, float], **___: Any
    ) -> None:
        note(f"Step {state.global_step:,} of {state.max_steps:,}: validation loss {metrics['eval_loss']:.4f}")
