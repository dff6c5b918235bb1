"""How far each member is trusted in each language."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluation import Scorer
from evaluation.metrics import Triple
from toolkit import Row
from toolkit.base.console import note
from toolkit.base.files import Stored, digest
from toolkit.sources.editions import current_edition
from toolkit.sources.records import ModelRecord
from toolkit.system.inputs import assume_inputs
from toolkit.task.edition import TRAINING_SPLIT
from toolkit.task.rows import Pair
from toolkit.training import record
from toolkit.training.pairs import load_pairs

from .members import Member
from .pools import Pool, pool

PART, FILE = "weights", "weights.json"
# A member's weight is multiplied by exp(sharpness x its J): from no change, to nearly the best alone.
_SHARPNESS = (0, 10, 30, 100)


class Weights(Stored):
    members: str  # their `roster`
    languages: dict[str, list[float]]


class Fitted(NamedTuple):
    members: Sequence[Member]
    languages: dict[str, list[float]]
    records: list[ModelRecord]  # none without a training

    def of(self, lang: str) -> list[float]:
        return self.languages.get(lang) or [member.settings.weight for member in self.members]


def roster(members: Sequence[Member]) -> str:
    """A hash of their settings, which may hold local paths and so must not be published."""
    return digest([member.settings.model_dump(exclude={"if_trained"}) for member in members])


def read(folder: Path, trained: ModelRecord, members: Sequence[Member], *, exact: bool) -> Fitted | None:
    """The stored weights, if they are for these members. Unless `exact`, a member that joined later sits out."""
    stored = Weights.read(folder / FILE)
    weighed = [member for member in members if exact or member.name in trained.settings["members"]]
    if roster(weighed) != stored.members:
        return None
    if newer := [member.name for member in members if member not in weighed]:
        note(f"Leaving out {', '.join(newer)}, which the training did not weigh. Train the consensus again.")
    return Fitted(weighed, stored.languages, [trained])


def train(
    members: Sequence[Member],
    scorer: Scorer,
    choose: Callable[[Sequence[Row], Sequence[Pool]], list[str]],
    limit: int,
    folder: Path,
) -> None:
    """Weigh the members by their J on `train`, as sharply as gives the consensus its best J there."""
    all_pairs, [source] = load_pairs([TRAINING_SPLIT])
    pairs = _first_of_each_language(all_pairs, limit)
    rows = [Row(pair.toxic, pair.lang) for pair in pairs]
    langs = np.array([row.lang for row in rows])

    with assume_inputs(all_toxic=current_edition().all_toxic):
        proposals = [member.propose(rows) for member in members]
    own = np.array([_j(pairs, [texts[0] if texts else "" for texts in each], scorer) for each in proposals])
    for member, values in zip(members, own, strict=True):
        if (served := np.array([member.source.supports(lang) for lang in langs])).any():
            note(f"{member.name}: J {values[served].mean():.3f} on {served.sum():,} rows")

    means = {row.lang: own[:, langs == row.lang].mean(1) for row in rows}
    given = np.array([member.settings.weight for member in members])
    trials, scores = [], []
    for sharpness in _SHARPNESS:
        trial = {lang: (given * np.exp(sharpness * (j - j.max()))).tolist() for lang, j in means.items()}
        pools = [pool(texts, trial[row.lang]) for row, *texts in zip(rows, *proposals, strict=True)]
        trials.append(trial)
        scores.append(_j(pairs, choose(rows, pools), scorer).mean())
    note(f"The consensus, from the given weights to sharp ones: J {', '.join(f'{j:.3f}' for j in scores)}")

    best = Weights(members=roster(members), languages=trials[int(np.argmax(scores))])
    record.save_tables(
        folder,
        {FILE: best.model_dump_json(indent=2)},
        base=scorer.protocol.name,
        base_revision=digest(scorer.revisions),
        settings={"members": [member.name for member in members]},
        seed=scorer.runtime.seed,
        data=[source.model_copy(update={"rows": Counter(row.lang for row in rows)})],
        examples={"pairs": len(rows)},
        seen=sorted(record.fingerprint(row.text) for row in rows),
    )


def _first_of_each_language(pairs: Sequence[Pair], limit: int) -> list[Pair]:
    by_language: dict[str, list[Pair]] = {}
    for pair in pairs:
        by_language.setdefault(pair.lang, []).append(pair)
    return [pair for own in by_language.values() for pair in own[:limit]]


def _j(pairs: Sequence[Pair], outputs: Sequence[str], scorer: Scorer) -> np.ndarray:
    """An empty output scores 0."""
    triples = [
        Triple(pair.toxic, output, pair.neutral, pair.lang)
        for pair, output in zip(pairs, outputs, strict=True)
    ]
    return scorer.measure(triples)["j"]
