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
from toolkit.models.memory import is_out_of_memory
from toolkit.runtime import Runtime
from toolkit.training.batches import Example, training_batches, validation_batches
from toolkit.training.engine import Arguments, BatchTrainer, ShardedTrainer
from toolkit.training.preparation import Kind, prepare
from toolkit.training.settings import Training
from toolkit.training.sharding import should_shard


@dataclass
class TrainingJob:
    base: str
    kind: Kind
    train: Sequence[Example]
    validation: Sequence[Example]
    settings: Training
    work: Path  # for checkpoints
    runtime: Runtime
    out: Path
    orpo_beta: float | None = None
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
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise ToolkitError(
                f"Training the {self.out.name} exhausts the memory. Set its lora_rank (16, say), turn on "
                "activation_checkpointing, trade batch_size for accumulation, or use several GPUs with --devices all."
            ) from None
        finally:
            if bars:
                logging.enable_progress_bar()
        free_memory()
        return state

    def _train(self) -> TrainerState:
        name = self.out.name
        transformers.set_seed(self.runtime.seed)
        resume = str(self.work / f"checkpoint-{self.done}") if self.done else None
        # The Trainer restores weights by their stored names, and misses any that loading would rename.
        start = resume if resume and not self.settings.lora_rank else self.base
        model = prepare(start, self.kind, self.settings, self.runtime)
        try:
            trainer, steps = self._trainer(model)
        except (ValueError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise
            raise ToolkitError(f"Cannot start training the {name}: {error}") from error
        if self.done:
            note(f"Resuming the {name} at step {self.done:,} of {steps:,}.")
        else:
            device = self.runtime.torch_device
            note(f"Training the {name}: {len(self.train):,} examples, {steps:,} steps, on {device}.")
        with progress(f"Training the {name}", steps, self.done) as advance:
            trainer.add_callback(_Report(advance))
            trainer.train(resume_from_checkpoint=resume)
        return trainer.state

    def _trainer(self, model: Any) -> tuple[BatchTrainer, int]:
        """This worker's trainer, and the number of steps."""
        settings, device = self.settings, self.runtime.torch_device
        rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        batches, accumulation = training_batches(self.train, settings, self.runtime.seed, rank, size)
        steps = len(batches) // accumulation
        arguments = self._arguments(steps, accumulation)
        if device.index is not None:
            torch.cuda.set_device(device)
        trainer_class = ShardedTrainer if should_shard(model, settings, size, device) else BatchTrainer
        validation = validation_batches(self.validation, settings.batch_size, rank, size)
        trainer = trainer_class(model, arguments, train_dataset=batches, eval_dataset=validation)
        trainer.orpo_beta = self.orpo_beta
        trainer.remove_callback(PrinterCallback)
        for callback in trainer.callback_handler.callbacks:
            if isinstance(callback, TensorBoardCallback) and callback.logging_dir is None:
                # Not in `work`, which is removed at the end.
                callback.logging_dir = str(self.out.parent / ".logs" / self.out.name)
        return trainer, steps

    def _arguments(self, steps: int, accumulation: int) -> Arguments:
        settings, runtime = self.settings, self.runtime
        interval = math.ceil(steps / settings.checkpoints)
        return Arguments(
            output_dir=str(self.work),
            run_name=f"{self.out.parent.name}/{self.out.name}",
            num_train_epochs=1,  # the batches hold all epochs
            gradient_accumulation_steps=accumulation,
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            warmup_steps=round(settings.warmup * steps),
            activation_checkpointing=settings.activation_checkpointing,
            bf16=runtime.dtype(generating=True) == torch.bfloat16,
            use_cpu=runtime.torch_device.type == "cpu",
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
