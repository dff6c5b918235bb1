"""Reading scored result folders. The folder tree is the whole database."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluation.references import References
from evaluation.scores import METRICS, ROW_COLUMNS, Scores
from toolkit.console import warn
from toolkit.errors import ToolkitError
from toolkit.files import file_digest
from toolkit.results import MANIFEST, SCORES, SUBMISSION, Manifest, find_results
from toolkit.task import Row

_ROW_TYPES = {"row": "i8", "key": "S16", "lang": "U3", "spans": "O"}


class RowScores(NamedTuple):
    """One language of one result: a column for each row, in the order of the sorted `keys`."""

    keys: np.ndarray
    scores: np.ndarray  # a row for each of METRICS
    places: np.ndarray  # the inputs' rows in submission.tsv
    spans: np.ndarray


@dataclass
class Result:
    """A result folder, with its scores under one signature."""

    folder: Path
    manifest: Manifest
    scores: Scores
    summary: Path
    has_table: bool = True  # submission.tsv is there, as it was scored

    @cached_property
    def rows(self) -> dict[str, RowScores]:
        """Row scores by language. Empty in a fresh clone, which holds the summaries alone."""
        path = self.summary.with_suffix(".tsv")
        if not path.is_file():
            return {}
        columns = [(name, _ROW_TYPES.get(name, "f8")) for name in ROW_COLUMNS]
        try:
            lines = path.read_text(encoding="utf-8").splitlines()[1:]
            if len(lines) != sum(language.n for language in self.scores.languages.values()):
                raise ValueError("the number of rows differs from the summary's")
            table = np.loadtxt(lines, dtype=columns, delimiter="\t", comments=None, ndmin=1)
            return {
                lang: self._language(table[table["lang"] == lang], lang) for lang in self.scores.languages
            }
        except (ValueError, OSError) as error:
            warn(f"{path} is damaged ({error}), so its rows are left out. Delete it and run `toolkit score`.")
            return {}

    def _language(self, table: np.ndarray, lang: str) -> RowScores:
        stated = self.scores.languages[lang]
        if len(table) != stated.n or not abs(table["j"].mean() - stated.j) < 1e-4:
            raise ValueError(f"{lang} does not add up to the summary")
        # An input may be answered once for each of its references. Repeats take the next keys up.
        keys = np.frombuffer(bytes.fromhex(table["key"].tobytes().decode()), "<u8")
        order = np.lexsort((table["j"], keys))
        keys, scores = keys[order], np.array([table[metric][order] for metric in METRICS])
        if not np.isfinite(scores).all():
            raise ValueError("a score is not a number")
        repeats = np.arange(len(keys)) - np.searchsorted(keys, keys)
        return RowScores(keys + repeats.astype("u8"), scores, table["row"][order], table["spans"][order])

    def texts(self, column: str) -> dict[str, np.ndarray]:
        """A column of submission.tsv by language, in the order of the row scores."""
        from pyarrow import ArrowException, csv

        # We wrote this file and have checked its hash, so it needs none of `read_table`'s costly detection.
        layout = csv.ParseOptions(delimiter="\t", newlines_in_values=True)
        types = csv.ConvertOptions(include_columns=[column], column_types={column: "string"})
        try:
            table = csv.read_csv(self.folder / SUBMISSION, parse_options=layout, convert_options=types)
            cells = np.array(table[column].to_pylist(), object)
            return {lang: cells[rows.places] for lang, rows in self.rows.items()}
        except (ArrowException, IndexError):
            raise ToolkitError(
                f"The row scores in {self.folder} do not fit its table. Run it again."
            ) from None

    def references(self) -> dict[Row, list[str]]:
        """Each input's references. Empty where the ones that were scored against cannot be had any more."""
        file = self.folder / self.scores.references if self.scores.references else None
        try:
            found = References.load(self.scores.split, file)
            if found.digest not in self.scores.signature:
                raise ToolkitError(f"They have changed in {found.source} since it was scored.")
        except (ToolkitError, OSError) as error:
            warn(f"The references of {self.scores.name} are left out. {error}")
            return {}
        return found.by_row


def read_results(folder: Path) -> Iterator[Result]:
    """A folder's current scores, one for each signature. Stale and damaged ones are reported."""
    manifest = Manifest.read(folder / MANIFEST)
    table = folder / SUBMISSION
    has_table = table.is_file() and file_digest(table) == manifest.submission
    if table.is_file() and not has_table:
        warn(f"{table} was edited after its run. The scores stored beside it are those of the run.")
    for summary in sorted((folder / SCORES).glob("*.json")):
        try:
            scores = Scores.read(summary)
        except (ToolkitError, OSError) as error:
            warn(str(error))
            continue
        if scores.submission == manifest.submission:
            yield Result(folder, manifest, scores, summary, has_table)
        else:
            warn(f"{summary} is left out: the submission has changed since. Run `toolkit score` on it.")


def collect_results(root: Path) -> list[Result]:
    """All current scores at or below `root`. A damaged folder is reported, and the rest are returned."""
    results: list[Result] = []
    for folder in find_results(root):
        try:
            results += read_results(folder)
        except (ToolkitError, OSError) as error:
            warn(str(error))
    return results
