"""Stored scores: a JSON summary and a TSV of row scores, in a result folder's `scores/`."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from toolkit.base.files import Stored, digest, write_atomic
from toolkit.results.folder import SCORES
from toolkit.task.languages import NON_PARALLEL, PARALLEL

METRICS = ("sta", "sim", "fl", "j")

# The columns of the row scores. They hold no text:
#   row    the row's index in submission.tsv, from 0
#   key    a hash of (input, language), which pairs rows across submissions
#   spans  xCOMET's error spans in the output, as `start:end:severity` in characters, joined by commas
ROW_COLUMNS = ("row", "key", "lang", *METRICS, "spans")
_ROW_TYPE = np.dtype(list(zip(ROW_COLUMNS, ("i8", "S16", "U8", *["f8"] * len(METRICS), "O"), strict=True)))

Mark = Literal["partial", "estimate", "untuned", "trained on these rows", "ranked by the scorer's classifier"]


class LanguageScores(BaseModel):
    n: int
    sta: float
    sim: float
    fl: float
    j: float
    complete: bool  # every reference of the language was answered


class Scores(Stored):
    name: str
    protocol: str
    signature: str
    languages: dict[str, LanguageScores]
    marks: list[Mark] = []
    submission: str  # the hash of the submission.tsv that was scored
    split: str | None = None  # where the references came from: a split,
    references: str | None = None  # or else a file, by its path from the result folder
    # Most outputs are that file's references, as in an entry for the ceiling.
    gives_references_away: bool = False

    def average(self, languages: tuple[str, ...], metric: str = "j") -> float | None:
        """None unless every one of the languages is complete: a mean of the rest would flatter."""
        if not all(lang in self.languages and self.languages[lang].complete for lang in languages):
            return None
        return fmean(getattr(self.languages[lang], metric) for lang in languages)

    @property
    def avg_p(self) -> float | None:
        return self.average(PARALLEL)

    @property
    def avg_np(self) -> float | None:
        return self.average(NON_PARALLEL)

    def report(self) -> dict[str, Any]:
        """The object that `toolkit score --json` prints."""
        fields = self.model_dump(include={"name", "protocol", "signature", "languages", "marks"})
        return {**fields, "avg_p": self.avg_p, "avg_np": self.avg_np}


def summary_path(folder: Path, protocol: str, signature: str) -> Path:
    """Where a result folder keeps one signature's summary. The row scores lie beside it, as `.tsv`."""
    stem = re.sub(r"[^\w-]", "_", protocol)
    return folder / SCORES / f"{stem}-{digest(signature)[:8]}.json"


def row_scores(rows: Iterable[tuple[Any, ...]]) -> np.ndarray:
    """An array with a field for each of ROW_COLUMNS."""
    return np.fromiter(rows, _ROW_TYPE)


def read_rows(summary: Path, scores: Scores) -> np.ndarray:
    """The row scores beside a summary. Raises ValueError unless they bear it out."""
    _, *lines = summary.with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
    if not 0 < len(lines) == sum(language.n for language in scores.languages.values()):
        raise ValueError("the number of rows differs from the summary's")
    rows = np.loadtxt(lines, _ROW_TYPE, delimiter="\t", ndmin=1)
    for lang, stated in scores.languages.items():
        own = rows["lang"] == lang
        gaps = (rows[metric][own].mean() - getattr(stated, metric) for metric in METRICS)
        if not 0 < own.sum() == stated.n or not all(abs(gap) < 1e-7 for gap in gaps):
            raise ValueError(f"{lang} does not add up to the summary")
    return rows


def save_scores(summary: Path, scores: Scores, rows: np.ndarray) -> None:
    """One writer at a time, and the summary last: where there is one, the rows beside it are its own."""
    from filelock import FileLock

    lines = ("\t".join(map(str, [row, key.decode(), *rest])) for row, key, *rest in rows.tolist())
    table, content = summary.with_suffix(".tsv"), "\n".join(["\t".join(ROW_COLUMNS), *lines, ""]).encode()
    summary.parent.mkdir(exist_ok=True)
    with FileLock(summary.with_name(".lock")):
        if not table.is_file() or table.read_bytes() != content:
            summary.unlink(missing_ok=True)
            write_atomic(table, content)
        scores.write(summary)
