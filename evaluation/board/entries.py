"""From stored scores and published tables to ranked boards."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from evaluation import statistics
from evaluation.board.model import Board, Entry, Figure, Ranking
from evaluation.board.results import METRICS, Result
from evaluation.published import Published
from toolkit.base.errors import ToolkitError
from toolkit.base.privacy import public
from toolkit.task.languages import LANGUAGES, NON_PARALLEL, PARALLEL

OFFICIAL = (Ranking("AvgP", PARALLEL), Ranking("AvgNP", NON_PARALLEL))

_METHOD = (
    "Intervals are 95% bootstrap intervals. Entries share a rank when a paired test cannot tell them apart "
    f"(p >= {statistics.ALPHA})."
)


def local_board(
    results: Sequence[Result], root: Path, metric: str, chosen: Sequence[str], seed: int
) -> Board:
    """Rank results that share a signature."""
    first = results[0].scores
    present = {lang for result in results for lang in result.scores.languages}
    # A whole entry shows which languages the references have. Without one, expect the task's own.
    whole = {lang for r in results if "partial" not in r.scores.marks for lang in r.scores.languages}
    expected = present.union(*(group for _, group in OFFICIAL if present & set(group)))
    rankings = choose_rankings(chosen or whole or expected)

    names = Counter(result.scores.name for result in results)
    entries = []
    for result in results:
        name = result.scores.name
        place = result.folder.relative_to(root).as_posix()
        entries.append(_entry(result, public(name) if names[name] == 1 else place, rankings))

    source = f"the {first.split} split" if first.split else Path(first.references or "a file").name
    estimate = " (estimate)" if "estimate" in first.marks else ""
    title = f"{first.protocol}{estimate} on {source}"
    board = Board(title, first.protocol, public(str(first.signature)), rankings, entries, metric)
    tested, untested = set[str](), set[str]()
    for ranking in rankings:
        ranked = [entry for entry in entries if ranking.name in entry.figures["j"]]
        paired = {entry.name: entry.result for entry in ranked if entry.result and entry.result.rows}
        _rank(board, ranking, ranked, paired, seed)
        tested |= paired.keys()
        untested |= {entry.name for entry in ranked} - paired.keys()
    if tested:
        board.notes.append(_METHOD)
    if untested:
        board.notes.append(
            f"No row scores are stored for {', '.join(sorted(untested)) if tested else 'these entries'}, "
            "so there are no intervals or shared ranks for them: their ranks follow the figures alone."
        )
    if first.split == "sample":
        board.notes.append("The sample is small and model-written. It is no benchmark.")
    return board


def choose_rankings(languages: Collection[str]) -> list[Ranking]:
    """AvgP and AvgNP where all their languages are there, and a plain mean of the languages left over."""
    rankings = [ranking for ranking in OFFICIAL if set(ranking.languages) <= set(languages)]
    rest = set(languages).difference(*(ranking.languages for ranking in rankings))
    return [*rankings, Ranking("Mean", in_task_order(rest))] if rest else rankings


def in_task_order(languages: Collection[str]) -> tuple[str, ...]:
    return (*(lang for lang in LANGUAGES if lang in languages), *sorted(set(languages) - set(LANGUAGES)))


def _entry(result: Result, name: str, rankings: list[Ranking]) -> Entry:
    scores = result.scores
    shown = {
        lang: scores.languages[lang] for _, group in rankings for lang in group if lang in scores.languages
    }
    figures = {}
    for metric in METRICS:
        averages = {title: scores.average(group, metric) for title, group in rankings}
        figures[metric] = {
            **{title: Figure(value) for title, value in averages.items() if value is not None},
            **{lang: Figure(getattr(one, metric), complete=one.complete) for lang, one in shown.items()},
        }
    facts = result.manifest.model_dump(exclude={"format", "name", "rows", "identity", "seen_rows"})
    facts["fallbacks"] = {reason: len(rows) for reason, rows in facts["fallbacks"].items()}
    facts |= facts.pop("provenance")
    provenance = {key: value for key, value in facts.items() if value or (key, value) == ("seed", 0)}
    rows = {lang: one.n for lang, one in shown.items()}
    return Entry(name, figures, list(scores.marks), rows, public(provenance), result)


def _paired(results: Collection[Result], lang: str) -> np.ndarray:
    """Scores by metric, entry and row. Complete entries differ only in how often they repeat an input."""
    rows = [result.rows[lang] for result in results]
    keys, counts = np.unique(np.concatenate([one.keys for one in rows]), return_counts=True)
    common = keys[counts == len(rows)]
    if not len(common):
        raise ToolkitError(f"Row scores of one signature have no {lang} input in common. Score them again.")
    return np.stack([one.scores[:, np.searchsorted(one.keys, common)] for one in rows], axis=1)


def _rank(board: Board, ranking: Ranking, ranked: list[Entry], paired: dict[str, Result], seed: int) -> None:
    """Give every figure of the ranked entries its rank, and of the paired ones its interval."""
    resampled = {}
    if paired:
        for lang in ranking.languages:
            resampled[lang] = statistics.resample(_paired(paired.values(), lang), lang, seed)
        resampled[ranking.name] = statistics.average(list(resampled.values()))
    for column in ranking.columns:
        for index, metric in enumerate(METRICS):
            figures = {entry.name: entry.figures[metric][column] for entry in ranked}
            if not paired:
                _set_ranks(figures)
                continue
            systems = resampled[column].select(index)
            for name, (below, above) in zip(paired, systems.margins().T.tolist(), strict=True):
                figure = figures[name]
                figure.low, figure.high = figure.value + below, figure.value + above
            _set_ranks(figures, list(paired), systems.against)
    board.p_values[ranking.name] = {}
    if paired:
        matrix = statistics.paired_p_values(resampled[ranking.name].select(METRICS.index(board.metric)))
        for name, p in zip(paired, matrix.round(5).tolist(), strict=True):
            board.p_values[ranking.name][name] = dict(zip(paired, p, strict=True))


def _set_ranks(
    figures: dict[str, Figure], tested: Sequence[str] = (), test: statistics.Test | None = None
) -> None:
    values = {name: figure.value for name, figure in figures.items()}
    for name, rank in statistics.ranks(values, tested, test).items():
        figures[name].rank = rank


def published_board(table: Published, metric: str, chosen: Sequence[str]) -> Board:
    """A published table with its own averages and ranks. Those it does not give follow from its figures."""
    rankings = choose_rankings([lang for lang in chosen or LANGUAGES if lang in table.columns])
    entries = {name: Entry(name, {}, provenance={"kind": table.kind(name)}) for name in table.figures["j"]}
    for measure, rows in table.figures.items():
        for name, values in rows.items():
            given = {c: v for c, v in zip(table.columns, values, strict=True) if v is not None}
            figures = entries[name].figures[measure] = {}
            for title, group in rankings:
                figures |= {lang: Figure(given[lang]) for lang in group if lang in given}
                if given.keys() >= set(group):
                    figures[title] = Figure(given.get(title, fmean(given[lang] for lang in group)))
                else:
                    entries[name].marks = ["partial"]
        for title, _ in rankings:
            rivals = {name: entries[name].figures[measure] for name in rows if table.kind(name) != "human"}
            averages = {name: figures[title] for name, figures in rivals.items() if title in figures}
            _set_ranks(averages)
            if table.ranks and title != "Mean":
                for name, figure in averages.items():
                    figure.rank = table.ranks[list(rows).index(name)]
    notes = [*table.notes, "Another split than any local score's, and never ranked with one.", table.credit]
    return Board(
        table.title, table.protocol, None, rankings, [*entries.values()], metric, notes, table.digits
    )
