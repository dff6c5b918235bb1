"""How far each member is trusted in each language."""

from collections.abc import Callable, Sequence

import numpy as np

from evaluation.metrics import Metrics, Triple
from toolkit import Row
from toolkit.console import note
from toolkit.files import Stored
from toolkit.splits import load_split
from toolkit.task import PARALLEL
from toolkit.training.record import fingerprint

from . import risk
from .members import Member

# A member's weight is exp(sharpness x its J): from all alike, to nearly the best alone.
_SHARPNESS = (0, 10, 30, 100)


class Weights(Stored):
    members: list[str]
    languages: dict[str, list[float]] = {}
    seen: list[str] = []  # the fingerprints of the inputs that they were fitted on

    def of(self, lang: str) -> list[float]:
        return self.languages.get(lang, [1.0] * len(self.members))

    def has_seen(self, rows: Sequence[Row]) -> list[bool]:
        seen = set(self.seen)
        return [fingerprint(row.text) in seen for row in rows]


def fit_weights(
    members: Sequence[Member],
    metrics: Metrics,
    choose: Callable[[Sequence[Row], Sequence[risk.Pool]], list[str]],
    limit: int,
) -> Weights:
    """Weigh the members by their J on `train`, as sharply as gives the consensus its best J there."""
    train = load_split("train")
    picked = [[i for i, row in enumerate(train.rows) if row.lang == lang][:limit] for lang in PARALLEL]
    train = train.select([index for indices in picked for index in indices])
    rows, references, langs = train.rows, train.outputs or [], np.array([row.lang for row in train.rows])

    def j(systems: Sequence[Sequence[str]]) -> np.ndarray:
        """[system, row]. A row without an output scores 0."""
        triples = [
            Triple(row.text, output or row.text, reference, row.lang)
            for outputs in systems
            for row, output, reference in zip(rows, outputs, references, strict=True)
        ]
        sta, sim, fl, _ = metrics.measure(triples)
        return (sta * sim * fl).reshape(len(systems), -1) * [list(map(bool, outputs)) for outputs in systems]

    proposals = [member.propose(rows) for member in members]
    own = j([[texts[0] if texts else "" for texts in proposed] for proposed in proposals])
    means = {lang: own[:, langs == lang].mean(1) for lang in PARALLEL}
    trials = [
        {lang: np.exp(sharpness * (mean - mean.max())).round(4).tolist() for lang, mean in means.items()}
        for sharpness in _SHARPNESS
    ]
    by_row = list(zip(rows, zip(*proposals, strict=True), strict=True))
    chosen = [choose(rows, [risk.pool(texts, trial[row.lang]) for row, texts in by_row]) for trial in trials]
    scores = j(chosen).mean(1)
    for member, values in zip(members, own, strict=True):
        if (served := np.isin(langs, list(member.source.languages))).any():
            note(f"{member.name}: J {values[served].mean():.3f} on {served.sum():,} rows")
    note(
        "The consensus, from equal weights to sharp ones: J " + ", ".join(f"{score:.3f}" for score in scores)
    )
    return Weights(
        members=[member.name for member in members],
        languages=trials[scores.argmax()],
        seen=sorted(fingerprint(row.text) for row in rows),
    )
