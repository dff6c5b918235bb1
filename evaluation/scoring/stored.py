"""Stored scores: a JSON summary and a TSV of row scores, in a result folder's `scores/`.

Anyone can edit those files. So each pair that this installation writes also leaves a receipt in its cache,
and only scores with a receipt are reused.
"""

import hashlib
import math
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveInt, model_validator

from evaluation.scoring.marks import COPIES_REFERENCES, MODEL_WRITTEN
from evaluation.scoring.signature import Signature
from toolkit.base.errors import ToolkitError
from toolkit.base.files import Stored, digest, file_digest, recall, remember, write_atomic
from toolkit.results.folder import MANIFEST, SCORES, SUBMISSION, Manifest
from toolkit.sources.editions import DEFAULT_EDITION, load_edition

DIGITS = 9  # of every stored figure
_TOLERANCE = 1e-7  # between a summary's figure and the mean of its rows


class LanguageScores(BaseModel):
    """One language's means. Each column is a further field, as in `scores.j` or `scores["j"]`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, FiniteFloat]

    n: PositiveInt
    complete: bool  # every input of the language was answered

    def __getitem__(self, column: str) -> float:
        return self.__pydantic_extra__[column]


class Summary(BaseModel):
    """The means of some row scores."""

    signature: Signature
    columns: list[str]  # the metrics, and then "j"
    languages: dict[str, LanguageScores]
    groups: dict[str, tuple[str, ...]] = {}  # the languages of each of the edition's averages
    marks: list[str] = []

    @model_validator(mode="after")
    def _has_every_figure(self) -> Self:
        if self.columns != self.signature.columns:
            raise ValueError("its columns are not its signature's")
        for lang, means in self.languages.items():
            if set(means.__pydantic_extra__) != set(self.columns):
                raise ValueError(f"the figures of {lang} are not {', '.join(self.columns)}")
        return self

    def average(self, languages: Sequence[str], column: str = "j") -> float | None:
        """None unless every one of the languages is complete: a mean of the rest would flatter."""
        complete = [lang in self.languages and self.languages[lang].complete for lang in languages]
        if not complete or not all(complete):
            return None
        return fmean(self.languages[lang][column] for lang in languages)

    @property
    def averages(self) -> dict[str, float | None]:
        """The mean J of each group of languages."""
        return {name: self.average(group) for name, group in self.groups.items()}

    @property
    def avg_p(self) -> float | None:
        return self.averages.get("AvgP")

    @property
    def avg_np(self) -> float | None:
        return self.averages.get("AvgNP")


class Scores(Summary, Stored):
    """The summary of one submission under one signature."""

    name: str
    protocol: str
    submission: str  # the hash of the submission.tsv that was scored
    edition: str = DEFAULT_EDITION  # a preset's name, or a file by its path from the result folder
    split: str | None = None  # where the rows that it answers came from: a split of the edition,
    references: str | None = None  # or else a file, by its path from the result folder
    reference_columns: dict[str, list[str]] = {}  # what --columns said of that file
    gives_references_away: bool = False  # most outputs are private references

    @classmethod
    def upgrade(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Format 1 knew one edition, three metrics and fewer marks."""
        signature = Signature.from_format_1(str(fields.get("signature")))
        added = [MODEL_WRITTEN] if fields.get("split") == "sample" else []
        added += [COPIES_REFERENCES] if fields.get("gives_references_away") else []
        marks = fields.get("marks", [])
        return fields | {
            "signature": signature,
            "columns": signature.columns,
            "groups": load_edition(DEFAULT_EDITION).groups,
            "marks": marks + added if isinstance(marks, list) else marks,
        }

    @property
    def is_ranked(self) -> bool:
        return not self.gives_references_away

    def report(self) -> dict[str, Any]:
        """The object that `toolkit score --json` prints."""
        return {
            "name": self.name,
            "protocol": self.protocol,
            "signature": str(self.signature),
            **self.model_dump(include={"columns", "languages", "marks"}),
            "averages": self.averages,
            "avg_p": self.avg_p,
            "avg_np": self.avg_np,
        }


def summary_path(folder: Path, signature: Signature) -> Path:
    """Where a result folder keeps one signature's summary. The row scores lie beside it, as `.tsv`."""
    stem = re.sub(r"[^\w-]", "_", signature.protocol)
    return folder / SCORES / f"{stem}-{digest(str(signature))[:8]}.json"


def row_scores(columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> np.ndarray:
    """An array of row scores from tuples of (row, key, lang, each of the columns, spans, p_neutral)."""
    return np.fromiter(rows, _row_type(columns))


def _row_type(columns: Sequence[str]) -> np.dtype:
    return np.dtype(
        [
            ("row", "i8"),  # its index in submission.tsv, from 0
            ("key", "S16"),  # a hash of (input, language), which pairs rows across submissions
            ("lang", "U20"),
            *((column, "f8") for column in columns),
            ("spans", "O"),  # errors in the output, as `start:end:severity` in characters, joined by commas
            ("p_neutral", "f8"),  # of the output; NaN where no metric gave it
        ]
    )


def summarise(
    rows: np.ndarray | dict[str, np.ndarray], signature: Signature, complete: Collection[str]
) -> dict[str, LanguageScores]:
    """Each language's means, in the order of the rows. `complete` holds the languages that lack no row."""
    languages = {}
    for lang in dict.fromkeys(rows["lang"].tolist()):
        own = rows["lang"] == lang
        means = {column: float(rows[column][own].mean()) for column in signature.columns}
        if signature.product_of_means:
            means["j"] = math.prod(means[factor] for factor in signature.factors)
        rounded = {column: round(mean, DIGITS) for column, mean in means.items()}
        languages[lang] = LanguageScores.model_validate(
            {"n": int(own.sum()), "complete": lang in complete, **rounded}
        )
    return languages


def read_rows(summary: Path, scores: Scores) -> np.ndarray:
    """The row scores beside a summary. Raises ValueError unless they add up to it."""
    header, *lines = summary.with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
    if not lines:
        raise ValueError("it has no rows")
    if not header.endswith("p_neutral"):  # format 1
        lines = [f"{line}\tnan" for line in lines]
    rows = np.loadtxt(lines, _row_type(scores.columns), delimiter="\t", comments=None, ndmin=1)
    found = summarise(rows, scores.signature, ())
    if found.keys() != scores.languages.keys():
        raise ValueError("its languages are not the summary's")
    for lang, stated in scores.languages.items():
        gap = max(abs(found[lang][column] - stated[column]) for column in scores.columns)
        if found[lang].n != stated.n or gap > _TOLERANCE:
            raise ValueError(f"{lang} does not add up to the summary")
    return rows


def save_scores(summary: Path, scores: Scores, rows: np.ndarray, manifest: Manifest | None = None) -> None:
    """Store scores that this installation has computed. `manifest` is the one that their marks came from.

    One writer at a time, and the summary last: where there is one, the rows beside it are its own.
    """
    from filelock import FileLock

    lines = ["\t".join(rows.dtype.names or ())]
    lines += ["\t".join(map(str, [row, key.decode(), *rest])) for row, key, *rest in rows.tolist()]
    table, content = summary.with_suffix(".tsv"), "\n".join([*lines, ""]).encode()
    summary.parent.mkdir(exist_ok=True)
    with FileLock(summary.with_name(".lock")):
        if not table.is_file() or table.read_bytes() != content:
            summary.unlink(missing_ok=True)
            write_atomic(table, content)
        scores.write(summary)
    manifest = manifest or Manifest.read(summary.parent.parent / MANIFEST)
    receipt = _receipt(summary, scores, content, manifest)
    remember(receipt, receipt)


def computed_here(summary: Path) -> bool:
    """Whether this installation computed these very scores, for the table and manifest that are there now."""
    folder = summary.parent.parent
    try:
        scores, manifest = Scores.read(summary), Manifest.read(folder / MANIFEST)
        if not file_digest(folder / SUBMISSION) == manifest.submission == scores.submission:
            return False
        receipt = _receipt(summary, scores, summary.with_suffix(".tsv").read_bytes(), manifest)
    except (ToolkitError, OSError):
        return False
    return recall(receipt) == receipt


def _receipt(summary: Path, scores: Scores, rows: bytes, manifest: Manifest) -> str:
    """A hash of both files, and of the parts of the manifest that marks follow from."""
    marked = manifest.model_dump_json(include={"provenance", "seen_rows", "models"})
    described = "\n".join([summary.name, scores.model_dump_json(), marked, ""])
    return f"scores {hashlib.sha256(described.encode() + rows).hexdigest()}"
