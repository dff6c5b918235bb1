"""A toxicity classifier by name, for systems that rank or gate their candidates."""

from collections.abc import Callable, Sequence

import numpy as np

from evaluation.protocols import NGRAMS, TOKENIZERS
from toolkit.base.files import ROOT, files_digest
from toolkit.runtime import Runtime
from toolkit.task.rows import Row


def quick_revision() -> str:
    """A hash of the shipped n-gram classifier."""
    folder = ROOT / "evaluation" / "quick" / "weights"
    return files_digest(folder, [folder / "classifier.npz"])


def load_neutrality(name: str, runtime: Runtime) -> Callable[[Sequence[Row]], np.ndarray]:
    """A function from rows to p(neutral). `name` is a Hub id, a folder or `builtin:ngrams`."""
    if name == NGRAMS:
        from evaluation.quick.classifier import neutrality

        return neutrality

    from toolkit.models.encoders import ToxicityClassifier

    classifier = ToxicityClassifier(name, runtime, TOKENIZERS.get(name))
    return lambda rows: classifier.neutrality([row.text for row in rows])
