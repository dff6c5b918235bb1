"""What a leaderboard holds, whatever its figures come from and whatever the format it is shown in."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from evaluation.board.results import LeftOut, Result, RowScores
from evaluation.board.variants import shared_name
from evaluation.scoring.marks import MARKS


@dataclass
class Figure:
    value: float
    low: float | None = None  # the 95% interval
    high: float | None = None
    rank: int | None = None  # the best place that the paired tests leave open
    worst_rank: int | None = None
    complete: bool = True
    sd: float | None = None  # the standard deviation over seeds
    baseline_p: float | None = None  # against the board's baseline, after Holm's correction
    baseline_verdict: Literal["better", "worse"] | None = None  # None unless the difference is significant


@dataclass
class Entry:
    """One row of a board: a submission, or the same system under several seeds."""

    name: str
    figures: dict[str, dict[str, Figure]]  # by metric, then by language or the name of a ranking
    marks: list[str] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)  # how many were scored, by language
    provenance: dict[str, Any] = field(default_factory=dict)
    # A ceiling, such as the human references, stands above the ranked entries, and an unranked one below them.
    status: Literal["ranked", "ceiling", "unranked"] = "ranked"
    row_scores: dict[str, RowScores] = field(default_factory=dict)  # by language; the tests need them
    results: list[Result] = field(default_factory=list)  # its result folders, one for each seed

    @property
    def names(self) -> list[str]:
        """What a user may call it: its own name, that of one of its folders, or what those names share."""
        if not self.results:
            return [self.name]
        return [self.name, shared_name(self.results), *(result.name for result in self.results)]

    @property
    def seeds(self) -> list[int]:
        return [result.manifest.seed for result in self.results if result.manifest.seed is not None]

    def figure(self, metric: str, column: str) -> Figure | None:
        return self.figures.get(metric, {}).get(column)


class Ranking(NamedTuple):
    """Languages whose plain mean orders the entries."""

    name: str  # that of an edition's group, or Mean for any other set
    languages: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name, *self.languages)


class PairedTests(NamedTuple):
    """The p-value of every pair of some entries, for one metric in one column."""

    names: list[str]
    p: np.ndarray


@dataclass
class Board:
    """Entries that can be ranked together: those of one signature, or of one published table."""

    title: str
    protocol: str
    signature: str | None  # None for published results
    rankings: list[Ranking]
    entries: list[Entry]
    metrics: list[str]  # all that it has figures for, in the order of the entries' row scores
    shown: list[str] = field(default_factory=lambda: ["j"])  # those that its tables show
    marks: list[str] = field(default_factory=list)  # of the board as a whole, such as `estimate`
    notes: list[str] = field(default_factory=list)
    digits: int = 3
    baseline: str | None = None
    tests: dict[tuple[str, str], PairedTests] = field(default_factory=dict)  # by metric and column
    left_out: list[LeftOut] = field(default_factory=list)  # what could not be read in the same folder

    @property
    def metric(self) -> str:
        """The one that orders the entries."""
        return "j" if "j" in self.shown else self.shown[0]

    @property
    def languages(self) -> list[str]:
        return list(dict.fromkeys(lang for ranking in self.rankings for lang in ranking.languages))

    @property
    def p_values(self) -> dict[str, dict[str, dict[str, float]]]:
        """For the metric that orders the entries: by ranking, and then by the two entries' names."""
        listed = {entry.name for entry in self.entries}
        found: dict[str, dict[str, dict[str, float]]] = {ranking.name: {} for ranking in self.rankings}
        for column, pairs in found.items():
            if tests := self.tests.get((self.metric, column)):
                kept = {name: place for place, name in enumerate(tests.names) if name in listed}
                p = tests.p.round(5).tolist()
                pairs.update({a: {b: p[kept[a]][kept[b]] for b in kept} for a in kept})
        return found

    def standings(self, ranking: Ranking) -> list[Entry]:
        """The entries that have any of the ranking's languages, the best first."""

        def place(entry: Entry) -> tuple[bool, bool, float]:
            average = entry.figure(self.metric, ranking.name)
            return entry.status == "unranked", average is None, -average.value if average else 0

        present = [
            entry
            for entry in self.entries
            if any(entry.figure(self.metric, lang) for lang in ranking.languages)
        ]
        return sorted(present, key=place)

    def best(self, metric: str, column: str) -> float | None:
        """The best figure of a ranked entry, rounded as it is shown."""
        figures = [entry.figure(metric, column) for entry in self.entries]
        values = [round(figure.value, self.digits) for figure in figures if figure and figure.rank]
        return max(values, default=None)

    def legend(self) -> dict[str, str]:
        return legend([*self.marks, *(mark for entry in self.entries for mark in entry.marks)])

    def report(self) -> dict[str, Any]:
        """The board as JSON holds it."""
        return {
            "title": self.title,
            "protocol": self.protocol,
            "signature": self.signature,
            "metric": self.metric,
            "metrics": self.metrics,
            "marks": self.marks,
            "baseline": self.baseline,
            "notes": self.notes,
            "rankings": dict(self.rankings),
            "entries": [self._entry_report(entry) for entry in self.entries],
            "p_values": self.p_values,
        }

    def _entry_report(self, entry: Entry) -> dict[str, Any]:
        found = {ranking.name: entry.figure(self.metric, ranking.name) for ranking in self.rankings}
        averages = {name: figure.value if figure else None for name, figure in found.items()}
        ranges = {
            name: [figure.rank, figure.worst_rank] if figure and figure.rank else None
            for name, figure in found.items()
        }
        return {
            "name": entry.name,
            "marks": entry.marks,
            "status": entry.status,
            "seeds": entry.seeds,
            "averages": averages,
            "avg_p": averages.get("AvgP"),
            "avg_np": averages.get("AvgNP"),
            "ranks": {name: figure.rank if figure else None for name, figure in found.items()},
            "rank_ranges": ranges,
            "rows": entry.rows,
            "figures": {
                metric: {column: vars(figure) for column, figure in figures.items()}
                for metric, figures in entry.figures.items()
            },
            "provenance": entry.provenance,
        }


def legend(marks: list[str]) -> dict[str, str]:
    """Each distinct mark with its meaning. A mark that a user's own metric gave has to speak for itself."""
    return {mark: MARKS.get(mark, "") for mark in marks}
