"""Reading scored result folders. The folder tree is the whole database."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evaluation.scoring.filing import is_superseded
from evaluation.scoring.marks import SELF_REPORTED
from evaluation.scoring.stored import Scores, computed_here, read_rows
from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError, first_line
from toolkit.base.files import file_digest
from toolkit.base.privacy import public
from toolkit.results.folder import MANIFEST, SCORES, SUBMISSION, Manifest
from toolkit.task.languages import check_language

# What reading someone else's files may raise. JSON that is nested too deeply gives the last.
READ_ERRORS = (ToolkitError, OSError, ValueError, RecursionError)
_LARGEST_FIGURE = 1e12


class RowScores(NamedTuple):
    """One entry's scores in one language, which pair with another's by their keys."""

    keys: np.ndarray  # a number for each input, in rising order
    scores: np.ndarray  # by metric, and then by key


class StoredRows(NamedTuple):
    """All that a result folder holds on one language's rows, in the order of the sorted `keys`."""

    keys: np.ndarray
    scores: np.ndarray
    places: np.ndarray  # the rows of submission.tsv
    spans: np.ndarray
    p_neutral: np.ndarray  # NaN where it was not stored


class LeftOut(NamedTuple):
    """A result that is not shown, and why. Neither text holds a local path."""

    name: str
    error: str


@dataclass
class Result:
    """A result folder, with its scores under one signature."""

    folder: Path
    manifest: Manifest
    public_facts: dict[str, Any]  # the manifest as it may be published
    scores: Scores
    summary: Path
    rows: dict[str, StoredRows]  # by language; empty in a fresh clone, which holds the summaries alone
    has_table: bool  # submission.tsv is there, as it was scored
    is_computed_here: bool
    gives_references_away: bool  # under this signature or another

    @property
    def name(self) -> str:
        return self.scores.name

    @property
    def marks(self) -> list[str]:
        marks = [mark for mark in self.scores.marks if mark != SELF_REPORTED]
        return marks if self.is_computed_here else [*marks, SELF_REPORTED]


@dataclass
class Collection:
    """The current scores of some result folders. What cannot be read is reported, and never stops the rest."""

    results: list[Result] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def leave_out(self, folder: Path, error: Exception | str) -> None:
        message = error if isinstance(error, str) else first_line(error)
        warn(f"{folder} is left out: {message}")
        for path in (folder.resolve(), folder):
            message = message.replace(f"{path}{os.sep}", "")
        self.left_out.append(LeftOut(public(_printable_name(folder)), public(message)))


def collect_results(folders: Iterable[Path], with_superseded: bool = False) -> Collection:
    """A result that a team's later file has replaced is passed over, unless `with_superseded`."""
    found = Collection()
    for folder in folders:
        try:
            if with_superseded or not is_superseded(folder):
                _collect(folder, found)
        except READ_ERRORS as error:
            found.leave_out(folder, error)
    return found


def _collect(folder: Path, found: Collection) -> None:
    manifest = Manifest.read(folder / MANIFEST)
    summaries = sorted((folder / SCORES).glob("*.json"))
    if not summaries:
        note(f"{folder} is not scored yet.")
    results = []
    for summary in summaries:
        try:
            results.append(read_result(folder, manifest, summary))
        except READ_ERRORS as error:
            found.leave_out(folder, error)
    table = folder / SUBMISSION
    if results and table.is_file() and not results[0].has_table:
        warn(f"{table} was edited after its run. The scores stored beside it are those of the run.")
    for result in results:
        result.gives_references_away = any(one.scores.gives_references_away for one in results)
    # A copy of a summary under another name must not enter the folder twice.
    results.sort(key=lambda result: result.is_computed_here)
    found.results += {result.scores.signature: result for result in results}.values()


def read_result(folder: Path, manifest: Manifest, summary: Path) -> Result:
    scores = Scores.read(summary)
    scores.name = manifest.name_in(folder)
    if scores.submission != manifest.submission:
        raise ToolkitError(f"{summary} is of an earlier submission. Run `toolkit score` on the folder.")
    if not scores.languages:
        raise ToolkitError(f"{summary} holds no figures. Run `toolkit score` on the folder.")
    figures = (means[column] for means in scores.languages.values() for column in scores.columns)
    if max(map(abs, figures)) > _LARGEST_FIGURE:
        raise ToolkitError(f"{summary} holds a figure that is too large. Run `toolkit score` on the folder.")
    for lang in {*scores.languages}.union(*scores.groups.values()):
        check_language(lang, str(summary))
    is_computed_here = computed_here(summary)
    table = folder / SUBMISSION
    has_table = is_computed_here or (table.is_file() and file_digest(table) == manifest.submission)
    return Result(
        folder=folder,
        manifest=manifest,
        public_facts=json.loads(manifest.public().model_dump_json()),
        scores=scores,
        summary=summary,
        rows=_rows(summary, scores),
        has_table=has_table,
        is_computed_here=is_computed_here,
        gives_references_away=scores.gives_references_away,
    )


def _rows(summary: Path, scores: Scores) -> dict[str, StoredRows]:
    path = summary.with_suffix(".tsv")
    if not path.is_file():
        return {}
    try:
        rows = read_rows(summary, scores)
        keys = np.frombuffer(bytes.fromhex(rows["key"].tobytes().decode()), "<u8", count=len(rows))
        if not all(np.abs(rows[column]).max() <= _LARGEST_FIGURE for column in scores.columns):
            raise ValueError("a score is too large, or is no number")
    except ValueError as error:
        raise ToolkitError(f"{path} is damaged ({error}). Run `toolkit score` on the folder.") from None
    order = np.lexsort((rows["j"], keys))
    found = {}
    for lang in scores.languages:
        own = order[(rows["lang"] == lang)[order]]
        # An input may be answered once for each of its references. Repeats take the next keys up.
        repeats = np.arange(len(own)) - np.searchsorted(keys[own], keys[own])
        found[lang] = StoredRows(
            keys[own] + repeats.astype("u8"),
            np.array([rows[column][own] for column in scores.columns]),
            rows["row"][own],
            rows["spans"][own],
            rows["p_neutral"][own],
        )
    return found


def _printable_name(folder: Path) -> str:
    return "".join(char if char.isprintable() else "_" for char in folder.resolve().name)
