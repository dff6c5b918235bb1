"""The loss of ORPO (Hong et al., 2024, arXiv:2403.07691), which needs no reference model."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, logsigmoid

from toolkit.training.batches import NO_LOSS

_NEARLY_ZERO = -1e-6  # the odds of a certain output are infinite


def orpo_loss(chosen: Tensor, rejected: Tensor, beta: float) -> Tensor:
    """For each preference: the usual loss on the chosen output, and a penalty on low odds against the rejected.

    Both arguments are mean log-probabilities of an output's tokens.
    """
    return -chosen - beta * logsigmoid(_log_odds(chosen) - _log_odds(rejected))


def mean_log_probabilities(model: Any, inputs: dict[str, Tensor], is_encoder_decoder: bool) -> Tensor:
    """For each row of a batch, the mean log-probability of its labels."""
    labels = inputs["labels"]
    if is_encoder_decoder:
        logits = model(**inputs).logits
    else:
        # Only the answers count, and logits for the long prompts before them would take most of the memory.
        first = int((labels != NO_LOSS).any(0).int().argmax())
        labels = labels[:, first:]
        shown = {"input_ids": inputs["input_ids"], "attention_mask": inputs["attention_mask"]}
        logits = model(**shown, logits_to_keep=labels.shape[1] + 1).logits[:, -labels.shape[1] - 1 : -1]
    losses = cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none").view_as(labels)
    return -losses.sum(1) / (labels != NO_LOSS).sum(1)


def _log_odds(log_probability: Tensor) -> Tensor:
    log_probability = log_probability.clamp(max=_NEARLY_ZERO)
    return log_probability - torch.log(-torch.expm1(log_probability))
