"""How far each member is trusted in each language."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from evaluation import Scorer
from evaluation.metrics import Triple
from toolkit import Row
from toolkit.base.console import note
from toolkit.base.files import Stored, digest
from toolkit.sources import datasets
from toolkit.sources.records import DataRecord
from toolkit.sources.splits import load_split
from toolkit.task.languages import PARALLEL
from toolkit.training import record

from . import risk
from .members import Member

PART, FILE = "weights", "weights.json"
# A member's weight is multiplied by exp(sharpness x its J): from no change, to nearly the best alone.
_SHARPNESS = (0, 10, 30, 100)


class Weights(Stored):
    members: str  # their `roster`
    languages: dict[str, list[float]]


def roster(members: Sequence[Member]) -> str:
    """A hash of their settings, which may hold local paths and so must not be published."""
    return digest([member.settings.model_dump(exclude={"if_trained"}) for member in members])


def train(
    members: Sequence[Member],
    scorer: Scorer,
    choose: Callable[[Sequence[Row], Sequence[risk.Pool]], list[str]],
    limit: int,
    folder: Path,
) -> None:
    """Weigh the members by their J on `train`, as sharply as gives the consensus its best J there."""
    table = load_split("train").first(limit)
    rows, references, langs = table.rows, table.outputs or [], np.array([row.lang for row in table.rows])

    def j(systems: Sequence[Sequence[str]]) -> np.ndarray:
        """[system, row]. A row without an output scores 0."""
        triples = [
            Triple(row.text, output or row.text, reference, row.lang)
            for outputs in systems
            for row, output, reference in zip(rows, outputs, references, strict=True)
        ]
        return scorer.measure(triples)["j"].reshape(len(systems), -1) * [
            list(map(bool, outputs)) for outputs in systems
        ]

    proposals = [member.propose(rows) for member in members]
    own = j([[texts[0] if texts else "" for texts in proposed] for proposed in proposals])
    means = {lang: own[:, langs == lang].mean(1) for lang in PARALLEL}
    given = np.array([member.settings.weight for member in members])
    trials = [
        {lang: (given * np.exp(sharpness * (mean - mean.max()))).tolist() for lang, mean in means.items()}
        for sharpness in _SHARPNESS
    ]
    by_row = list(zip(rows, zip(*proposals, strict=True), strict=True))
    chosen = [choose(rows, [risk.pool(texts, trial[row.lang]) for row, texts in by_row]) for trial in trials]
    scores = j(chosen).mean(1)
    for member, values in zip(members, own, strict=True):
        if (served := np.array([member.source.supports(lang) for lang in langs])).any():
            note(f"{member.name}: J {values[served].mean():.3f} on {served.sum():,} rows")
    note(
        "The consensus, from the given weights to sharp ones: J "
        + ", ".join(f"{score:.3f}" for score in scores)
    )

    record.save_tables(
        folder,
        {FILE: Weights(members=roster(members), languages=trials[scores.argmax()]).model_dump_json(indent=2)},
        base=scorer.protocol.name,
        base_revision=digest(scorer.revisions),
        settings={"members": [member.name for member in members]},
        seed=scorer.runtime.seed,
        data=[DataRecord(source=datasets.PARADETOX, rows=Counter(row.lang for row in rows))],
        examples={"pairs": len(rows)},
        seen=sorted(record.fingerprint(row.text) for row in rows),
    )
