"""What a leaderboard holds, whatever the format it is shown in."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evaluation.board.results import Result

# Each mark's symbol where space is short, and what it tells the reader.
MARKS = {
    "partial": ("*", "some rows are missing, and what lacks rows is neither averaged nor ranked"),
    "estimate": ("~", "not the official metrics"),
    "untuned": ("°", "ran on public checkpoints, without the system's own training"),
    "trained on these rows": ("†", "it has seen these references, so its scores flatter it"),
    "ranked by the scorer's classifier": ("‡", "it chose its outputs with the model that gives STA"),
    "uncalibrated": ("?", "not fitted in this language"),
    "reference-free": ("ø", "scored without references"),
    "model-written references": ("¤", "a model wrote the references"),
    "copies the references": ("=", "most outputs are the private references"),
}


@dataclass
class Figure:
    value: float
    low: float | None = None  # the 95% interval
    high: float | None = None
    rank: int | None = None
    complete: bool = True


@dataclass
class Entry:
    name: str
    figures: dict[str, dict[str, Figure]]  # by metric, then by language or the name of a ranking
    marks: list[str] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    result: Result | None = None


class Ranking(NamedTuple):
    """Languages whose plain mean orders the entries."""

    name: str  # AvgP, AvgNP, or Mean for any other set
    languages: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name, *self.languages)


@dataclass
class Board:
    """Entries that can be ranked together: those of one signature, or of one published table."""

    title: str
    protocol: str
    signature: str | None  # None for published results
    rankings: list[Ranking]
    entries: list[Entry]
    metric: str = "j"
    notes: list[str] = field(default_factory=list)
    digits: int = 3
    p_values: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)  # by ranking, then pair

    def standings(self, ranking: Ranking) -> list[tuple[Entry, dict[str, Figure]]]:
        """The entries that have any of the ranking's languages, best first, with their figures."""
        rows = [(entry, entry.figures.get(self.metric, {})) for entry in self.entries]
        rows = [row for row in rows if row[1].keys() & set(ranking.languages)]
        return sorted(rows, key=lambda row: -row[1].get(ranking.name, Figure(-2)).value)

    def best(self, ranking: Ranking) -> dict[str, float]:
        """Each column's best figure among the ranked entries, rounded as it is shown."""
        ranked = [row for _, row in self.standings(ranking) if ranking.name in row and row[ranking.name].rank]
        columns = ranking.columns if ranked else ()
        return {column: round(max(row[column].value for row in ranked), self.digits) for column in columns}

    def legend(self) -> dict[str, str]:
        """The symbols in use, and their meanings."""
        used = {mark for entry in self.entries for mark in entry.marks}
        return {symbol: f"{mark}: {meaning}" for mark, (symbol, meaning) in MARKS.items() if mark in used}

    def report(self) -> dict[str, Any]:
        """The board as JSON holds it."""
        fields = {name: getattr(self, name) for name in ("title", "protocol", "signature", "metric", "notes")}
        return {
            **fields,
            "rankings": dict(self.rankings),
            "entries": [self._report(entry) for entry in self.entries],
            "p_values": self.p_values,
        }

    def _report(self, entry: Entry) -> dict[str, Any]:
        shown = entry.figures.get(self.metric, {})
        return {
            "name": entry.name,
            "marks": entry.marks,
            "avg_p": shown["AvgP"].value if "AvgP" in shown else None,
            "avg_np": shown["AvgNP"].value if "AvgNP" in shown else None,
            "ranks": {name: shown[name].rank if name in shown else None for name, _ in self.rankings},
            "rows": entry.rows,
            "figures": {
                metric: {column: vars(figure) for column, figure in figures.items()}
                for metric, figures in entry.figures.items()
            },
            "provenance": entry.provenance,
        }
