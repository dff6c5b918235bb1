"""The shipped heads as one of the scorer's models. Importing this does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evaluation.metrics import Model, ModelPool
from evaluation.metrics.similarity import LABSE
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import local_folder, read_config

FOLDER = Path(__file__).parent / "weights"
HEADS, NGRAMS, COEFFICIENTS = "heads.safetensors", "ngrams.npz", "coefficients.json"

_LABSE_VOCABULARY = 501_153


@dataclass(frozen=True)
class HeadsModel(Model):
    """`name` is where LaBSE is."""

    weights: Path = FOLDER / HEADS
    label = "heads"

    def load(self, runtime: Runtime) -> Any:
        from evaluation.quick.heads.encoder import TokenEncoder
        from evaluation.quick.heads.network import Network

        return Network(TokenEncoder(runtime, self.name), self.weights)

    def run(self, loaded: Any, items: list[str]) -> list[bytes]:
        return [logits.astype("<f4").tobytes() for logits in loaded.read(items)]

    def read(self, pool: ModelPool, texts: Sequence[str]) -> np.ndarray:
        """`Network.read`, through the scorer's cache."""
        return np.frombuffer(b"".join(pool.outputs(self, texts)), "<f4").reshape(-1, 3).astype(float)


def labse_beside(embedder: str) -> str:
    """The protocol's embedder if it is a copy of LaBSE, so that none is fetched. The heads fit no other."""
    folder = local_folder(embedder)
    if folder and (folder / "config.json").is_file():
        is_copy = read_config(folder / "config.json").get("vocab_size") == _LABSE_VOCABULARY
    else:
        is_copy = embedder.partition("@")[0] == LABSE
    return embedder if is_copy else LABSE
