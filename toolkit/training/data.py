"""The data that a system's settings name for its training."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from toolkit.base.errors import ToolkitError
from toolkit.sources import datasets
from toolkit.sources.editions import current_edition
from toolkit.sources.records import DataRecord
from toolkit.sources.splits import load_inputs
from toolkit.system import System
from toolkit.tables import current_hints, read_table
from toolkit.task.edition import TRAINING_SPLIT
from toolkit.task.rows import Pair, Row
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import load_pairs
from toolkit.training.settings import PairTraining


class Labelled(NamedTuple):
    text: str
    toxic: bool
    lang: str


def training_pairs(system: System) -> tuple[list[Pair], list[DataRecord]]:
    """The pairs of a system whose settings extend `PairTraining`, in the languages of its recipe."""
    settings: PairTraining = system.settings
    return load_pairs(
        settings.pairs,
        system.origin.languages,
        all_of_dev=settings.all_of_dev,
        limit=settings.max_pairs,
        seed=system.runtime.seed,
    )


def toxic_texts(system: System, sources: Sequence[str], limit: int) -> tuple[list[Row], list[DataRecord]]:
    """Distinct sentences without leaks, and at most `limit` of each source. They need no rewrites.

    A source is a file, a split, the textdetox toxicity data set, or any source of pairs.
    """
    rows: list[Row] = []
    records = []
    for source in sources:
        found, dropped_already = _read_texts(system, source)
        usable = [row for row in dict.fromkeys(found) if row.text.strip() and system.supports(row.lang)]
        name = Path(source).name if Path(source).expanduser().is_file() else source
        kept, record = drop_leaks(
            usable, name, all_of_dev=system.settings.all_of_dev, limit=limit, seed=system.runtime.seed
        )
        record.leaks_dropped += dropped_already
        rows += kept
        records.append(record)
    if not rows:
        raise ToolkitError(
            f"No sentences are left of {', '.join(sources)}. Give some in the recipe's languages that are in "
            "no protected split."
        )
    return list(dict.fromkeys(rows)), records


def labelled_texts(languages: Collection[str]) -> list[Labelled]:
    """The textdetox toxicity data set in these languages, or in all of its own if none is given."""
    return [
        Labelled(text, bool(toxic), lang)
        for lang, split in datasets.load_splits(datasets.TOXICITY).items()
        if lang in languages or not languages
        for text, toxic in zip(split["text"], split["toxic"], strict=True)
        if text
    ]


def languages_in(sources: Iterable[DataRecord]) -> list[str]:
    return list(dict.fromkeys(lang for source in sources for lang in source.rows))


def _read_texts(system: System, source: str) -> tuple[Sequence[Row], int]:
    """A source's sentences, and the number of leaks that reading it has dropped."""
    languages, path = system.origin.languages, Path(source).expanduser()
    if source == datasets.TOXICITY:
        return [Row(item.text, item.lang) for item in labelled_texts(languages) if item.toxic], 0
    brings_dev = source == TRAINING_SPLIT and system.settings.all_of_dev
    if source in current_edition().splits and not brings_dev:
        return load_inputs(source).rows, 0
    if path.is_file():
        only_language = languages[0] if len(languages) == 1 else None
        return read_table(path, current_hints().lang or only_language, role="inputs").rows, 0
    pairs, (record,) = load_pairs([source], languages, all_of_dev=system.settings.all_of_dev)
    return [Row(pair.toxic, pair.lang) for pair in pairs], record.leaks_dropped
