"""From examples to the batches of each training step, which add up alike for any number of workers."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.trainer_pt_utils import get_length_grouped_indices

from toolkit.training.settings import Training

Example = Mapping[str, Sequence[float]]

NO_LOSS = -100


class Batch(NamedTuple):
    examples: Sequence[Example]
    share: float  # of its step's targets, and so of the step's loss
    number: int  # among all workers' batches


def training_batches(
    examples: Sequence[Example], settings: Training, seed: int, rank: int, workers: int
) -> tuple[list[Batch], int]:
    """One worker's batches for all epochs, and how many of them make a step."""
    stream, size = _in_training_order(examples, settings, seed), settings.batch_size * settings.accumulation
    each = math.ceil(settings.accumulation / workers)
    steps = (stream[start : start + size] for start in range(0, len(stream), size))
    return _split(list(steps), each * workers)[rank::workers], each


def validation_batches(examples: Sequence[Example], size: int, rank: int, workers: int) -> list[Batch]:
    each = math.ceil(len(examples) / size / workers)
    return _split([sorted(examples, key=_length)], each * workers)[rank::workers]


def collate(examples: Sequence[Example], padding: int) -> dict[str, torch.Tensor]:
    """Padded tensors. For preferences, the chosen outputs fill the first half and the rejected ones the second."""
    if _is_preference(examples[0]):
        rejected = [
            {"input_ids": one["rejected_input_ids"], "labels": one["rejected_labels"]} for one in examples
        ]
        examples = [*examples, *rejected]

    def pad(rows: Sequence[Sequence[float]], value: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=value)

    return {
        "input_ids": pad([example["input_ids"] for example in examples], padding),
        "attention_mask": pad([[1] * len(example["input_ids"]) for example in examples], 0),
        "labels": pad([example["labels"] for example in examples], NO_LOSS),
    }


def _split(steps: Sequence[Sequence[Example]], parts: int) -> list[Batch]:
    batches: list[Batch] = []
    for step in steps:
        total = _targets(step)
        for start, stop in pairwise(len(step) * part // parts for part in range(parts + 1)):
            # A worker without an example still has to take part, so it gets one that counts for nothing.
            batches.append(
                Batch(step[start:stop] or step[:1], _targets(step[start:stop]) / total, len(batches))
            )
    return batches


def _is_preference(example: Example) -> bool:
    return "rejected_labels" in example


def _targets(examples: Sequence[Example]) -> int:
    """What the loss is a mean over: preferences, or else tokens."""
    if examples and _is_preference(examples[0]):
        return len(examples)
    return sum(label != NO_LOSS for example in examples for label in example["labels"])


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
        last = len(batches) - 1  # it may be short, so it stays last
        mixed = [*torch.randperm(last, generator=generator).tolist(), last]
        order += [chosen[place] for batch in mixed for place in batches[batch]]
    return [examples[index] for index in order]


def _length(example: Example) -> int:
    return len(example["input_ids"]) + len(example["labels"])
