"""Reading scored result folders. The folder tree is the whole database."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluation.scores import METRICS, ROW_COLUMNS, Scores
from toolkit.console import warn
from toolkit.errors import ToolkitError
from toolkit.files import file_digest
from toolkit.results import MANIFEST, SCORES, SUBMISSION, Manifest, find_results
from toolkit.splits import load_split
from toolkit.tables import Table, read_table
from toolkit.task import Row

_ROW_TYPES = {"row": "i8", "key": "S16", "lang": "U32", "spans": "O"}


class RowScores(NamedTuple):
    """One language of one result: a column for each distinct input, in the order of `keys`."""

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
        # An input that occurs twice is one observation, so its rows are averaged.
        keys, first, group = np.unique(table["key"], return_index=True, return_inverse=True)
        scores = np.array([np.bincount(group, table[metric]) for metric in METRICS]) / np.bincount(group)
        return RowScores(keys, scores, table["row"][first], table["spans"][first])

    def submission(self) -> Table:
        return read_table(self.folder / SUBMISSION)

    def references(self) -> dict[Row, list[str]]:
        """Each input's references. Empty where they cannot be had any more."""
        try:
            if self.scores.split:
                table = load_split(self.scores.split)
            elif self.scores.references:
                table = read_table(self.folder / self.scores.references)
            else:
                return {}
        except (ToolkitError, OSError) as error:
            warn(f"The references of {self.scores.name} cannot be read. {error}")
            return {}
        found: dict[Row, list[str]] = {}
        for row, reference in zip(table.rows, table.outputs or [], strict=False):
            found.setdefault(row, []).append(reference)
        return found


def read_results(folder: Path) -> Iterator[Result]:
    """A folder's current scores, one for each signature. Stale and damaged ones are reported."""
    manifest = Manifest.read(folder / MANIFEST)
    table = folder / SUBMISSION
    current = {manifest.submission, file_digest(table) if table.is_file() else manifest.submission}
    for summary in sorted((folder / SCORES).glob("*.json")):
        try:
            scores = Scores.read(summary)
        except (ToolkitError, OSError) as error:
            warn(str(error))
            continue
        if current == {scores.submission}:
            yield Result(folder, manifest, scores, summary)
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
