"""transformers' Trainer, made to train alike on any number of workers, and to stop on a loss that is not finite."""

import math
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.utils.data import DataLoader
from transformers import Trainer, TrainingArguments
from transformers.trainer_utils import EvalLoopOutput

from toolkit.base.errors import ToolkitError, first_line
from toolkit.models.memory import is_out_of_memory
from toolkit.training.batches import Batch, collate
from toolkit.training.orpo import mean_log_probabilities, orpo_loss
from toolkit.workers import lost_contact


class Arguments(TrainingArguments):
    """Left alone, one process moves to the first GPU, and multiplies the batch by the number of GPUs."""

    @property
    def device(self) -> torch.device:
        found = super().device
        return torch.device("cuda", torch.cuda.current_device()) if found.type == "cuda" else found

    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)


class BatchTrainer(Trainer):
    """Its data sets are lists of this worker's `Batch`es. A step's loss is the mean over all of its targets."""

    loss_is_scaled_for_ga = True
    orpo_beta: float | None = None  # set where the examples are preferences

    def get_train_dataloader(self) -> DataLoader:
        return self._loader(self.train_dataset)

    def get_eval_dataloader(self, _: object = None) -> DataLoader:
        return self._loader(self.eval_dataset)

    def _loader(self, batches: Any) -> DataLoader:
        padding = getattr(self.model.config, "pad_token_id", None) or 0

        def inputs(one: Sequence[Batch]) -> dict[str, Any]:
            return collate(one[0].examples, padding) | {"share": one[0].share, "number": one[0].number}

        return DataLoader(batches, collate_fn=inputs)

    def compute_loss(self, model: Any, inputs: dict[str, Any], **_: Any) -> Tensor:
        share, number = inputs.pop("share"), inputs.pop("number")
        # Dropout must be the same whichever worker has the batch, and after a resume.
        torch.manual_seed(self.args.seed * 1_000_003 + number)
        # Gradients are averaged over the workers.
        loss = self._mean_loss(model, inputs) * share * self.args.world_size
        # The Trainer itself leaves a non-finite loss out of its logs, and goes on.
        if not math.isfinite(value := loss.item()):
            raise ToolkitError(
                f"The loss became {value} after {self.state.global_step:,} steps, so training stopped and no "
                "model was replaced. Lower the learning_rate, or use --precision fp32."
            )
        return loss

    def _mean_loss(self, model: Any, inputs: dict[str, Any]) -> Tensor:
        if self.orpo_beta is None:
            return model(**inputs).loss
        log_probabilities = mean_log_probabilities(model, inputs, self.model.config.is_encoder_decoder)
        chosen, rejected = log_probabilities.chunk(2)
        return orpo_loss(chosen, rejected, self.orpo_beta).mean()

    @torch.no_grad()
    def evaluation_loop(self, batches: DataLoader, **_: Any) -> EvalLoopOutput:
        self.model.eval()
        own = sum(self.compute_loss(self.model, self._prepare_inputs(inputs)) for inputs in batches)
        return EvalLoopOutput(
            None, None, {"eval_loss": self.accelerator.reduce(own, "mean").item()}, len(batches)
        )

    def _save_checkpoint(self, *arguments: Any) -> None:
        try:
            super()._save_checkpoint(*arguments)
        except (OSError, RuntimeError, SafetensorError) as error:
            if lost_contact(error) or is_out_of_memory(error):
                raise
            raise ToolkitError(
                f"Cannot save a checkpoint in {self.args.output_dir} ({first_line(error)}). Free some disk "
                "space: the same command resumes from the checkpoint before."
            ) from error

    def _save_rng_state(self, _: str) -> None:
        """Each batch has a seed of its own."""

    _load_rng_state = _save_rng_state


class ShardedTrainer(BatchTrainer):
    """FSDP: each worker holds a part of the weights, gradients and optimiser state.

    Checkpoints are gathered into the plain Trainer's files, so that either can resume from the other's.
    """

    # Reduced after each batch, gradients stay sharded while they accumulate.
    _defer_fsdp_gradient_reduction = staticmethod(nullcontext)

    def __init__(self, model: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(model, *arguments, **options)
        mesh = torch.distributed.init_device_mesh(self.args.device.type, (self.args.world_size,))
        blocks = [
            module for module in model.modules() if type(module).__name__ in (model._no_split_modules or ())
        ]
        for module in (*reversed(blocks), model):
            fully_shard(module, mesh=mesh)
        # T5 hands a view of its position bias from block to block, and never writes to it.
        warnings.filterwarnings("ignore", "FSDP2-wrapped module .*T5Block. returned a view")
        self.is_distributed_loading_by_transformers = True  # or the Trainer wraps it in DDP as well

    def _load_from_checkpoint(self, *_: Any) -> None:
        """The model was loaded from it before it was sharded."""

    def save_model(self, output_dir: str, **_: Any) -> None:
        weights = self._gathered(self.model.state_dict(keep_vars=True), {})
        if self.args.should_save:
            self.model.save_pretrained(output_dir, state_dict=weights)

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        state = self._gathered(self.optimizer.state_dict(), {})
        if self.args.should_save:
            torch.save(state, Path(output_dir, "optimizer.pt"))
            torch.save(self.lr_scheduler.state_dict(), Path(output_dir, "scheduler.pt"))

    def _load_optimizer_and_scheduler(self, checkpoint: str) -> None:
        stored = torch.load(Path(checkpoint, "optimizer.pt"), "cpu", weights_only=True, mmap=True)
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        for index, moments in stored["state"].items():
            mesh, placements = weights[index].device_mesh, weights[index].placements
            for name in moments.keys() - {"step"}:
                moments[name] = distribute_tensor(moments[name], mesh, placements, src_data_rank=None)
        self.optimizer.load_state_dict(stored)
        self.lr_scheduler.load_state_dict(torch.load(Path(checkpoint, "scheduler.pt"), weights_only=True))

    def _gathered(self, value: Any, seen: dict[int, Tensor | None]) -> Any:
        """Whole tensors, on the first worker's CPU. Tied weights stay one tensor."""
        if isinstance(value, dict):
            return {key: self._gathered(inner, seen) for key, inner in value.items()}
        if isinstance(value, DTensor) and id(value) not in seen:
            whole = value.full_tensor().detach()
            seen[id(value)] = whole.cpu() if self.args.should_save else None
        return seen.get(id(value), value)
