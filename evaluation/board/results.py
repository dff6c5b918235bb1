"""Reading scored result folders. The folder tree is the whole database."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluation.scoring.filing import is_superseded
from evaluation.scoring.references import References, references_of
from evaluation.scoring.stored import Scores, read_rows
from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import file_digest
from toolkit.results.folder import MANIFEST, SCORES, SUBMISSION, Manifest, find_results
from toolkit.tables import read_table
from toolkit.task.rows import Row

METRICS = ("sta", "sim", "fl", "j")


class RowScores(NamedTuple):
    """One language of one result: a column for each row, in the order of the sorted `keys`."""

    keys: np.ndarray
    scores: np.ndarray  # a row for each of METRICS
    places: np.ndarray  # the inputs' rows in submission.tsv
    spans: np.ndarray


class Texts(NamedTuple):
    """The columns of submission.tsv by language, in the order of the row scores."""

    inputs: dict[str, np.ndarray]
    outputs: dict[str, np.ndarray]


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
        try:
            rows = read_rows(self.summary, self.scores)
            keys = np.frombuffer(bytes.fromhex(rows["key"].tobytes().decode()), "<u8")
        except (ValueError, OSError) as error:
            warn(f"{path} is damaged ({error}), so it is left out. Run `toolkit score` on it.")
            return {}
        order = np.lexsort((rows["j"], keys))
        langs, found = rows["lang"][order], {}
        for lang in self.scores.languages:
            at = order[langs == lang]
            # An input may be answered once for each of its references. Repeats take the next keys up.
            repeats = (np.arange(len(at)) - np.searchsorted(keys[at], keys[at])).astype("u8")
            scores = np.array([rows[metric][at] for metric in METRICS])
            found[lang] = RowScores(keys[at] + repeats, scores, rows["row"][at], rows["spans"][at])
        return found

    def texts(self) -> Texts:
        try:
            table = read_table(self.folder / SUBMISSION)
            columns = np.array([row.text for row in table.rows], object), np.array(table.outputs, object)
            return Texts(
                *({lang: cells[rows.places] for lang, rows in self.rows.items()} for cells in columns)
            )
        except LookupError:
            raise ToolkitError(f"The scores in {self.folder} do not fit its table. Run it again.") from None

    def load_references(self) -> References:
        """The very references that were scored against."""
        return references_of(self.folder, self.scores)

    def references(self) -> dict[Row, list[str]]:
        """Each input's references. Empty, with a warning, where they cannot be had any more."""
        try:
            return self.load_references().by_row
        except (ToolkitError, OSError) as error:
            warn(f"References are left out. {error}")
            return {}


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
        scores.name = manifest.name_in(folder)
        result = Result(folder, manifest, scores, summary, has_table)
        if scores.submission == manifest.submission:
            # Row scores that are there must bear the summary out.
            if not summary.with_suffix(".tsv").is_file() or result.rows:
                yield result
        else:
            warn(f"{summary} is left out: the submission has changed since. Run `toolkit score` on it.")


def collect_results(root: Path) -> list[Result]:
    """All current scores at or below `root`. A damaged folder is reported, and the rest are returned."""
    results: list[Result] = []
    for folder in find_results(root):
        if is_superseded(folder):
            continue
        try:
            results += read_results(folder)
            if not (folder / SCORES).exists() and Manifest.read(folder / MANIFEST).split != "test":
                note(f"{folder} is not scored yet.")
        except (ToolkitError, OSError) as error:
            warn(str(error))
    return results
