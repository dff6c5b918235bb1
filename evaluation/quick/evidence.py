"""What is known of the official models' scores, and the texts that the scores can be tied to."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyarrow import parquet

from evaluation.metrics import Triple, formulas
from toolkit import load_system
from toolkit.base.errors import ToolkitError
from toolkit.base.files import text_digest
from toolkit.sources.splits import load_split
from toolkit.task.rows import INPUT, LANG, OUTPUT, Row, normalise

RUNS = "published/2025_codalab_runs.tsv"
ENTRIES = "published/2025_automatic_components.tsv"
RUSSIAN = "oracle/organisers_ru.tsv"
RUN_TEXTS = "data/submissions/codalab_runs.parquet"
RATINGS = "data/human_2024.tsv"
CONTEST = "data/tatar_701_inputs.tsv"
DUPLICATE, DELETE, HUMAN = "duplicate", "delete", "Human References"


class Figures(NamedTuple):
    sta: float
    sim: float
    fl: float
    j: float


Published = dict[tuple[str, str], Figures]  # by run and language


class Texts(NamedTuple):
    rows: list[Row]
    outputs: list[str]
    references: list[str]

    def sides(self) -> list[Row]:
        """All inputs, then all outputs, then all references."""
        written = zip([*self.outputs, *self.references], self.rows * 2, strict=True)
        return self.rows + [Row(text, row.lang) for text, row in written]

    def langs(self) -> np.ndarray:
        return np.array([row.lang for row in self.rows])

    def triples(self) -> list[Triple]:
        return [
            Triple(row.text, output, reference, row.lang)
            for row, output, reference in zip(self.rows, self.outputs, self.references, strict=True)
        ]


class Judged(NamedTuple):
    """Real systems' Russian outputs, with the official models' values for each row."""

    texts: Texts
    systems: np.ndarray
    cosines: np.ndarray  # of the output with the input, and with the reference
    p: np.ndarray  # p(neutral) of input, output and reference
    fl: np.ndarray


def sta(p_input: np.ndarray, p_output: np.ndarray, p_reference: np.ndarray) -> np.ndarray:
    return formulas.sta(p_output, p_output >= p_input, p_output >= p_reference)


def deleted(split: str) -> Texts:
    """A split with the Delete baseline's outputs."""
    table = load_split(split)
    return Texts(table.rows, list(load_system("delete").submit(table.rows)), table.outputs or [])


def known_runs(split: str, inputs_a_language: int) -> dict[str, list[Triple]]:
    """The three runs with published scores that can be repeated on a split with references."""
    by_language = defaultdict(list)
    for row in deleted(split).triples():
        by_language[row.lang].append(row)
    rows = [row for own in by_language.values() for row in own[:inputs_a_language]]
    return {
        DUPLICATE: [row._replace(output=row.input) for row in rows],
        DELETE: rows,
        HUMAN: [row._replace(output=row.reference or "") for row in rows],
    }


def read_published(folder: Path, names: tuple[str, ...] = (RUNS, ENTRIES)) -> Published:
    """Official means on the test split. Figures that stand under two names count once."""
    found: dict[tuple[str, Figures], str] = {}
    for name in names:
        for record in _records(folder / name):
            figures = Figures(*(float(record[metric.upper()]) for metric in Figures._fields))
            found.setdefault((record["lang"], figures), record.get("run") or record["team"])
    return {(run, lang): figures for (lang, figures), run in found.items()}


def read_russian(folder: Path, split: str) -> Judged:
    """The organisers' rows whose input is in `split`."""
    inputs = {normalise(row.text) for row in load_split(split).rows}
    records = [record for record in _records(folder / RUSSIAN) if normalise(record[INPUT]) in inputs]

    def column(name: str) -> list[str]:
        return [record[name] for record in records]

    return Judged(
        Texts([Row(text, "ru") for text in column(INPUT)], column(OUTPUT), column("reference")),
        np.array(column("system")),
        np.array([column(f"cos_{side}_output") for side in ("input", "reference")], float),
        np.array([column(f"p_neutral_{side}") for side in ("input", "output", "reference")], float),
        np.array(column("xcomet_lite"), float),
    )


def read_runs(folder: Path, inputs_a_language: int) -> dict[str, list[Triple]]:
    """The outputs of the runs whose scores are published, all on the same sample of the test inputs."""
    by_language = defaultdict(list)
    for row in sorted(load_split("test").rows, key=lambda row: text_digest(row.text)):
        by_language[row.lang].append(row)
    sample = [row for rows in by_language.values() for row in rows[:inputs_a_language]]

    outputs: dict[str, dict[Row, str]] = defaultdict(dict)
    outputs[DUPLICATE] = {row: row.text for row in sample}
    outputs[DELETE] = dict(zip(sample, load_system("delete").submit(sample), strict=True))
    for record in _records(folder / RUN_TEXTS):
        outputs[record["run"]][Row(record[INPUT], record[LANG])] = record[OUTPUT]
    return {
        run: [Triple(row.text, own[row], None, row.lang) for row in sample] for run, own in outputs.items()
    }


def judged_texts(folder: Path) -> frozenset[str]:
    """The normalised texts that `quick` is checked on, or may be asked to judge. No weights learn from them."""
    columns = {RUN_TEXTS: OUTPUT, RATINGS: OUTPUT, RUSSIAN: OUTPUT, CONTEST: "tat_toxic"}
    texts = {record[column] for name, column in columns.items() for record in _records(folder / name)}
    return frozenset(map(normalise, texts))


def _records(path: Path) -> list[dict[str, str]]:
    if not path.is_file():
        raise ToolkitError(f"There is no {path}. docs/quick.md lists the files of the evidence folder.")
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
