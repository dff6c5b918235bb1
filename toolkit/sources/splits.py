"""The rows of an edition's splits, which systems run on and are scored against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.sources import datasets, edits
from toolkit.sources.editions import current_edition, read_split_inputs, reading_split
from toolkit.sources.records import fingerprint
from toolkit.tables import Table, read_table
from toolkit.tables.reading import table_of_columns
from toolkit.task.edition import Split
from toolkit.task.rows import Row

SAMPLE = Path(__file__).parent / "sample"


def load_split(name: str) -> Table:
    """A split of the current edition, with its `references` if it has any. `outputs` holds each row's first."""
    split = current_edition().split(name)
    table = _all_rows(name, split)
    if split.references:
        with reading_split(name):
            table = _with_references(table, split.references, split)
    if table.references:
        table.outputs = [references[0] if references else "" for references in table.references]
    return _chosen_rows(table, name, split)


def load_inputs(name: str) -> Table:
    """A split without its references, whose file only the organisers may have."""
    split = current_edition().split(name)
    return _chosen_rows(replace(_all_rows(name, split), references=None), name, split)


def input_fingerprints(name: str) -> frozenset[str]:
    """The fingerprints of a split's inputs. For the held-out edits, this needs no download."""
    edition = current_edition()
    split = edition.split(name)
    if split.dataset == edits.HELD_OUT_EDITS:
        return edits.held_out_fingerprints(split.languages or edition.languages)
    return _fingerprints(tuple(row.text for row in load_inputs(name).rows))


@lru_cache(maxsize=4)
def _fingerprints(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(fingerprint, texts))


def _all_rows(name: str, split: Split) -> Table:
    languages = split.languages or current_edition().languages
    if split.inputs:
        return read_split_inputs(name, split)
    if split.dataset in (edits.EDITS, edits.HELD_OUT_EDITS):
        pairs = edits.load_edits(languages, held_out=split.dataset == edits.HELD_OUT_EDITS)
        rows = [Row(pair.toxic, pair.lang) for pair in pairs]
        return Table(str(split.dataset), rows, references=[[pair.neutral] for pair in pairs])
    return _from_dataset(split, languages)


def _chosen_rows(table: Table, name: str, split: Split) -> Table:
    if split.inputs and split.languages:
        table = table.in_languages(split.languages)
    if split.start or split.stop is not None:
        table = replace(table.part(split.start, split.stop), places=None)
    if not table.rows:
        raise ToolkitError(f"The split {name} has no rows. Check its `languages`, `start` and `stop`.")
    return replace(table, source=f"the {name} split", quirks=[])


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
    by_row: defaultdict[Row, list[str]] = defaultdict(list)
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
