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

_ROW_TYPES = dict.fromkeys(ROW_COLUMNS, "string") | dict.fromkeys(METRICS, "float64") | {"row": "int64"}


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
        try:
            table = _read_columns(path, _ROW_TYPES)
            keys = np.frombuffer(bytes.fromhex("".join(table["key"])), "<u8")
            if not len(keys) == len(table["key"]) == sum(one.n for one in self.scores.languages.values()):
                raise ValueError("the number of rows differs from the summary's")
            whole = RowScores(keys, np.array([table[m] for m in METRICS]), table["row"], table["spans"])
            order = np.lexsort((table["j"], keys))
            langs = table["lang"].astype(str)[order]
            return {lang: self._language(whole, order[langs == lang], lang) for lang in self.scores.languages}
        except (ValueError, TypeError, KeyError, OSError) as error:
            warn(f"{path} is damaged ({error}), so it is left out. Run `toolkit score` on it.")
            return {}

    def _language(self, whole: RowScores, at: np.ndarray, lang: str) -> RowScores:
        keys, scores, places, spans = (part[..., at] for part in whole)
        stated = self.scores.languages[lang]
        means = [getattr(stated, metric) for metric in METRICS]
        if len(keys) != stated.n or not (abs(scores.mean(axis=1) - means) < 1e-4).all():
            raise ValueError(f"{lang} does not add up to the summary")
        # An input may be answered once for each of its references. Repeats take the next keys up.
        repeats = np.arange(len(keys)) - np.searchsorted(keys, keys)
        return RowScores(keys + repeats.astype("u8"), scores, places, spans)

    def texts(self, column: str) -> dict[str, np.ndarray]:
        """A column of submission.tsv by language, in the order of the row scores."""
        try:
            cells = _read_columns(self.folder / SUBMISSION, {column: "string"})[column]
            return {lang: cells[rows.places] for lang, rows in self.rows.items()}
        except (ValueError, LookupError):
            raise ToolkitError(f"The scores in {self.folder} do not fit its table. Run it again.") from None

    def references(self) -> dict[Row, list[str]]:
        """Each input's references. Empty where the ones that were scored against cannot be had any more."""
        file = self.folder / self.scores.references if self.scores.references else None
        try:
            if not file and not self.scores.split:
                raise ToolkitError("They were not published with it.")
            # A file that names no language holds only one.
            found = References.load(self.scores.split, file, next(iter(self.scores.languages)))
            if found.digest not in self.scores.signature:
                raise ToolkitError(f"They have changed in {found.source} since it was scored.")
        except (ToolkitError, OSError) as error:
            warn(f"The references of {self.scores.name} are left out. {error}")
            return {}
        return found.by_row


def _read_columns(path: Path, types: dict[str, str]) -> dict[str, np.ndarray]:
    """Columns of a TSV that we wrote ourselves, which needs none of `read_table`'s costly detection."""
    from pyarrow import csv

    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(delimiter="\t", newlines_in_values=True),
        convert_options=csv.ConvertOptions(include_columns=list(types), column_types=types, null_values=[]),
    )
    # Arrow's own `to_numpy` would import pandas.
    return {
        name: np.array(table[name].to_pylist(), object)
        if kind == "string"
        else np.concatenate([np.from_dlpack(chunk) for chunk in table[name].chunks])
        for name, kind in types.items()
    }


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
        try:
            results += read_results(folder)
        except (ToolkitError, OSError) as error:
            warn(str(error))
    return results
