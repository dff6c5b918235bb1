"""Stored scores: a JSON summary and a TSV of row scores, in a result folder's `scores/`."""

import re
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel

from toolkit.files import Stored, digest
from toolkit.results import SCORES
from toolkit.task import NON_PARALLEL, PARALLEL

METRICS = ("sta", "sim", "fl", "j")

# The columns of the row scores. They hold no text:
#   row    the row's index in submission.tsv, from 0
#   key    a hash of (input, language), which pairs rows across submissions
#   spans  xCOMET's error spans in the output, as `start:end:severity` in characters, joined by commas
ROW_COLUMNS = ("row", "key", "lang", *METRICS, "spans")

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
