"""Training examples as encoder states. The encoder is frozen, so each text passes through it only once."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluation.quick.heads.encoder import LAYERS, TokenEncoder
from evaluation.quick.heads.examples import Example
from toolkit.base.files import digest
from toolkit.models.batching import map_batches
from toolkit.models.packed import token_budget

LONGEST_EXAMPLE = 64  # tokens. Longer texts are unlike the task's, and would take much of the time.


class Encoded(NamedTuple):
    states: np.ndarray  # [tokens, WIDTH], mapped from a file
    toxic: bool | None
    faulty: np.ndarray  # for each token


def encode(examples: Sequence[Example], encoder: TokenEncoder, cache: Path) -> list[Encoded]:
    """The examples that are short enough. Their states are kept in `cache`, so a second call is free."""
    tokenised = zip(examples, encoder.tokenize([example.text for example in examples]), strict=True)
    short = [(example, tokens) for example, tokens in tokenised if len(tokens) <= LONGEST_EXAMPLE]
    sequences = [tokens.ids for _, tokens in short]
    runtime = encoder.runtime
    path = cache / f"{digest([sequences, LAYERS, runtime.models, runtime.precision])}.npy"
    if not path.exists():
        _write_states(sequences, encoder, path)
    ends = np.cumsum([len(sequence) for sequence in sequences])
    states = np.split(np.asarray(np.load(path, mmap_mode="r")), ends[:-1])

    encoded = []
    for (example, tokens), own in zip(short, states, strict=True):
        first, last = example.fault
        faulty = np.array([start < last and end > first for start, end in tokens.offsets])
        encoded.append(Encoded(own, example.toxic, faulty))
    return encoded


def _write_states(sequences: list[list[int]], encoder: TokenEncoder, path: Path) -> None:
    def states(batch: list[list[int]]) -> list[np.ndarray]:
        together = encoder.states(batch).half().cpu()
        return [own.numpy() for own in together.split([len(sequence) for sequence in batch])]

    lengths = [len(sequence) for sequence in sequences]
    found = map_batches(states, sequences, lengths, token_budget(encoder.runtime.torch_device))
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part.npy")
    np.save(unfinished, np.concatenate(found))
    unfinished.replace(path)
