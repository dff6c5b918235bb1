"""The rows of an edition's splits, which systems run on and are scored against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolkit.sources import datasets
from toolkit.sources.editions import current_edition
from toolkit.tables import Table, read_table
from toolkit.task.edition import Split
from toolkit.task.rows import INPUT, OUTPUT, Row

SAMPLE = Path(__file__).parent / "sample"


def load_split(name: str) -> Table:
    """A split of the current edition. Its `outputs` are the references, or None where it has none."""
    edition = current_edition()
    split = edition.split(name)
    source = f"the {name} split"
    if split.inputs:
        table = replace(read_table(split.inputs, split.lang), source=source)
    else:
        table = _from_dataset(str(split.dataset), split.languages or edition.languages, source)
    return _part_of(table, split)


def _from_dataset(dataset: str, languages: Sequence[str], source: str) -> Table:
    rows: list[Row] = []
    references: list[str] = []
    for lang in languages:
        columns = datasets.load_columns(dataset, lang)
        rows += [Row(text, lang) for text in columns.get(INPUT) or columns["text"]]
        references += columns.get(OUTPUT, [])
    return Table(source, rows, references or None)


def _part_of(table: Table, split: Split) -> Table:
    """The rows from `start` to `stop` in each language."""
    if split.start == 0 and split.stop is None:
        return table
    by_language = defaultdict(list)
    for index, row in enumerate(table.rows):
        by_language[row.lang].append(index)
    kept = [index for indices in by_language.values() for index in indices[split.start : split.stop]]
    return replace(table.select(sorted(kept)), places=None)
