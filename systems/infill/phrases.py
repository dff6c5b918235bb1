"""Describing spans and their possible replacements to the matcher."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from toolkit.editing.sentence import Sentence
from toolkit.editing.words import UNSPACED

from .encoder import Encoder


class Phrase(NamedTuple):
    """A possible replacement."""

    keys: list[str]
    ids: list[int]
    vector: Tensor  # from the matcher
    meaning: Tensor  # the direction of its tokens' mean embedding
    offence: float  # the log odds of its worst word


def describe_span(sentence: Sentence, states: Tensor, start: int, end: int) -> Tensor:
    """The span's mean state and embedding, and the states of its last word and of its neighbours."""
    in_context = states[:, : states.shape[1] // 2].float()
    nothing = torch.zeros(in_context.shape[1])
    left = nothing if sentence.breaks[start] else in_context[start - 1]
    right = nothing if sentence.breaks[end] else in_context[end]
    return torch.cat([states[start:end].float().mean(0), in_context[end - 1], left, right])


def describe_phrases(encoder: Encoder, sequences: Sequence[Sequence[int]]) -> Tensor:
    """Each phrase's mean, first and last embedding. The last shows its ending. A deletion has zeros."""
    described = torch.zeros(len(sequences), 3 * encoder.width)
    for row, ids in zip(described, sequences, strict=True):
        if ids:
            embedded = encoder.embed(ids)
            row[:] = torch.cat([embedded.mean(0), embedded[0], embedded[-1]])
    return described


def phrase_ids(encoder: Encoder, texts: Sequence[str], lang: str) -> list[list[int]]:
    """Each text's tokens as they are within a sentence, where Chinese and Japanese have no space before them."""
    if lang not in UNSPACED:
        return encoder.tokenise(texts)
    lead, *sequences = encoder.tokenise(["。", *(f"。{text}" for text in texts)])
    return [ids[len(lead) :] for ids in sequences]
