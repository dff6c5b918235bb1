"""The rows of an edition's splits, which systems run on and are scored against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.sources import datasets
from toolkit.sources.editions import current_edition, read_split_inputs
from toolkit.tables import Table, read_table
from toolkit.tables.reading import table_of_columns
from toolkit.task.edition import Split
from toolkit.task.rows import Row

SAMPLE = Path(__file__).parent / "sample"


def load_split(name: str) -> Table:
    """A split of the current edition, with its `references` if it has any. `outputs` holds each row's first."""
    edition = current_edition()
    split = edition.split(name)
    if split.inputs:
        table = read_split_inputs(name, split)
    else:
        table = _from_dataset(split, split.languages or edition.languages)
    if split.references:
        table = _with_references(table, split.references, split)
    table = replace(table, source=f"the {name} split", quirks=[])
    if table.references:
        table.outputs = [references[0] if references else "" for references in table.references]
    if split.start == 0 and split.stop is None:
        return table
    return replace(table.part(split.start, split.stop), places=None)


def _from_dataset(split: Split, languages: Sequence[str]) -> Table:
    dataset = str(split.dataset)
    rows: list[Row] = []
    references: list[list[str]] = []
    for lang in languages:
        part = table_of_columns(
            f"{dataset} ({lang})", datasets.load_columns(dataset, lang), lang, split.columns
        )
        rows += part.rows
        references += part.references or [[] for _ in part.rows]
    return Table(dataset, rows, references=references if any(references) else None)


def _with_references(inputs: Table, file: Path, split: Split) -> Table:
    """The inputs with the references of a file of their own, which may list them in any order."""
    gold = read_table(file, split.lang, role="references", columns=split.columns, inputs=inputs)
    if not gold.references:
        raise ToolkitError(f"There are no references in {file}. Name their column in the split's `columns`.")
    known = set(inputs.rows)
    by_row = defaultdict(list)
    for index, (row, references) in enumerate(zip(gold.rows, gold.references, strict=True)):
        if row not in known:
            raise ToolkitError(
                f"{gold.where(index)}: [{row.lang}] {row.text[:60]!r} is not in {inputs.source}. "
                "A split's references must repeat its inputs exactly."
            )
        by_row[row] += references
    if gold.rows == inputs.rows:  # an input that stands twice keeps each row's own references
        return replace(inputs, references=gold.references)
    return replace(inputs, references=[by_row[row] for row in inputs.rows])
