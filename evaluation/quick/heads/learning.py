"""Training the heads on stored encoder states."""

import math
import random
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from evaluation.quick.heads.encoder import WIDTH
from evaluation.quick.heads.model import Logits, TokenHeads, ToneHead
from evaluation.quick.heads.states import Encoded
from toolkit.base.console import note

EPOCHS = 4
BATCH = 64
RATE = 1.5e-3
WEIGHT_DECAY = 0.2
CHANNEL_DROPOUT = 0.15
TOKEN_LOSS_WEIGHT = 8  # where the fault lies teaches more than whether there is one
VALIDATION_SHARE = 0.03

TONE_EPOCHS = 5
TONE_BATCH = 256
TONE_RATE = 1e-3


def train_token_heads(examples: Sequence[Encoded]) -> TokenHeads:
    rng = random.Random(0)
    torch.manual_seed(0)
    shuffled = rng.sample(examples, len(examples))
    held_back = math.ceil(VALIDATION_SHARE * len(shuffled))
    validation, training = shuffled[:held_back], shuffled[held_back:]

    heads = TokenHeads()
    heads.spread, heads.mean = torch.std_mean(_states(training[:2000]), dim=0)
    optimiser = torch.optim.AdamW(heads.parameters(), RATE, weight_decay=WEIGHT_DECAY, fused=True)
    steps = EPOCHS * math.ceil(len(training) / BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE, total_steps=steps, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    for epoch in range(1, EPOCHS + 1):
        heads.train()
        rng.shuffle(training)
        for start in range(0, len(training), BATCH):
            batch = training[start : start + BATCH]
            logits = heads(_drop_channels(_states(batch), heads.mean), _lengths(batch))
            optimiser.zero_grad()
            _loss(logits, batch).backward()
            optimiser.step()
            schedule.step()
        note(f"Epoch {epoch} of {EPOCHS}. {_validate(heads.eval(), validation)}")
    return heads


def train_tone_head(examples: Sequence[Encoded]) -> ToneHead:
    torch.manual_seed(0)
    labelled = [example for example in examples if example.toxic is not None]
    means = torch.stack([_states([example]).mean(dim=0) for example in labelled])
    toxic = torch.tensor([example.toxic for example in labelled]).float()

    head = ToneHead()
    head.spread, head.mean = torch.std_mean(means, dim=0)
    optimiser = torch.optim.AdamW(head.parameters(), TONE_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    steps = TONE_EPOCHS * math.ceil(len(labelled) / TONE_BATCH)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, start_factor=1, end_factor=0, total_iters=steps)
    for _ in range(TONE_EPOCHS):
        for batch in torch.randperm(len(labelled)).split(TONE_BATCH):
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(head(means[batch]), toxic[batch]).backward()
            optimiser.step()
            schedule.step()
    return head.eval()


def _loss(logits: Logits, batch: Sequence[Encoded]) -> Tensor:
    toxic = torch.tensor([float(bool(example.toxic)) for example in batch])
    labelled = torch.tensor([float(example.toxic is not None) for example in batch])
    damaged = torch.tensor([float(example.faulty.any()) for example in batch])
    faulty = torch.from_numpy(np.concatenate([example.faulty for example in batch])).float()
    return (
        binary_cross_entropy_with_logits(logits.toxic, toxic, weight=labelled)
        + binary_cross_entropy_with_logits(logits.damaged, damaged)
        + TOKEN_LOSS_WEIGHT * binary_cross_entropy_with_logits(logits.faulty, faulty)
    )


@torch.inference_mode()
def _validate(heads: TokenHeads, examples: Sequence[Encoded]) -> str:
    logits = heads(_states(examples), _lengths(examples))
    labelled = [at for at, example in enumerate(examples) if example.toxic is not None]
    toxicity = roc_auc_score([examples[at].toxic for at in labelled], logits.toxic[labelled])
    damage = roc_auc_score([example.faulty.any() for example in examples], logits.damaged)
    return f"AUC on {len(examples):,} held-back examples: toxicity {toxicity:.3f}, damage {damage:.3f}."


def _drop_channels(states: Tensor, mean: Tensor) -> Tensor:
    """Dropout around the mean, with one mask for a batch. A mask for each token would double the time."""
    kept = torch.nn.functional.dropout(torch.ones(WIDTH), CHANNEL_DROPOUT)
    return states.mul_(kept).add_(mean * (1 - kept))


def _states(examples: Sequence[Encoded]) -> Tensor:
    return torch.from_numpy(np.concatenate([example.states for example in examples])).float()


def _lengths(examples: Sequence[Encoded]) -> list[int]:
    return [len(example.states) for example in examples]
