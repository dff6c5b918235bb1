"""Which of the edition's splits a submission answers, where nothing says so."""

from collections import Counter
from typing import NamedTuple

from toolkit.base.errors import ToolkitError
from toolkit.sources.editions import current_edition
from toolkit.sources.edits import HELD_OUT_EDITS
from toolkit.sources.records import fingerprint
from toolkit.sources.splits import input_fingerprints, load_inputs
from toolkit.tables import Table
from toolkit.task.languages import NON_PARALLEL, PARALLEL

# In 2025, CodaLab's development phase had these rows a language, some of which are in no public data set.
_DEV_PHASE_ROWS = dict.fromkeys(PARALLEL, 600) | dict.fromkeys(NON_PARALLEL, 100)
_DEV_PHASE_TOLERANCE = 50
_CERTAIN_OVERLAP = 0.9  # above it, the other splits need not be loaded


class DataOutOfReachError(ToolkitError):
    """A split's data set could not be loaded."""


class Match(NamedTuple):
    name: str
    split: Table
    shared: int  # how many texts the submission and the split have in common
    owed: int  # how many texts the split has in the languages of those
    overlap: float  # the shared texts, as a part of those that either has

    @property
    def is_small_sample(self) -> bool:
        return 2 * self.shared <= self.owed


def evident_split(table: Table) -> Match | None:
    """The closest of the splits that hold most of the table's texts. A wrong language does not hide a text."""
    splits = current_edition().splits
    texts = {row.text for row in table.rows}
    protected = current_edition().protected
    tables = [name for name, split in splits.items() if split.inputs]
    datasets = [name for name in dict.fromkeys([*protected, *splits]) if splits[name].dataset]
    if match := _closest(texts, tables):
        return match
    try:
        return _closest(texts, datasets)
    except ToolkitError as error:
        raise DataOutOfReachError(str(error)) from None


def is_dev_phase(table: Table, match: Match) -> bool:
    counts = Counter(row.lang for row in table.rows)
    is_pan_test = current_edition().source == "pan25" and match.name == "test"
    return is_pan_test and all(
        abs(counts[lang] - count) < _DEV_PHASE_TOLERANCE for lang, count in _DEV_PHASE_ROWS.items()
    )


def dev_phase(table: Table, test: Table) -> tuple[Table, list[str]]:
    """The rows to expect in the dev phase, and an error for each language that could only be counted."""
    counted = list(dict.fromkeys(row for row in table.rows if row.lang in NON_PARALLEL))
    errors = [
        f"{table.source}: {count} rows in {lang}, and the dev phase has {_DEV_PHASE_ROWS[lang]}."
        for lang, count in Counter(row.lang for row in counted).items()
        if count != _DEV_PHASE_ROWS[lang]
    ]
    return Table("CodaLab's dev phase", test.in_languages(PARALLEL).rows + counted), errors


def _closest(texts: set[str], names: list[str]) -> Match | None:
    best = None
    for name in names:
        if not _is_worth_loading(name, texts):
            continue
        split = load_inputs(name)
        shared = texts.intersection(row.text for row in split.rows)
        if 2 * len(shared) <= len(texts):
            continue
        languages = {row.lang for row in split.rows if row.text in shared}
        owed = len({row.text for row in split.rows if row.lang in languages})
        match = Match(name, split, len(shared), owed, len(shared) / (len(texts) + owed - len(shared)))
        if best is None or match.overlap > best.overlap:
            best = match
        if best.overlap > _CERTAIN_OVERLAP:
            break
    return best


def _is_worth_loading(name: str, texts: set[str]) -> bool:
    """The held-out edits need a large data set, and can be ruled out without it."""
    if current_edition().split(name).dataset != HELD_OUT_EDITS:
        return True
    held_out = input_fingerprints(name)
    return len(texts) < 2 * len(held_out) and not held_out.isdisjoint(map(fingerprint, texts))
