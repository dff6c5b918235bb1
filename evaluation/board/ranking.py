"""Averages, intervals, ranks and differences from a baseline, for a board from any source."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from evaluation import statistics
from evaluation.board.model import Board, Entry, PairedTests, Ranking
from evaluation.board.results import RowScores
from toolkit.task.languages import language

Groups = Mapping[str, Sequence[str]]

# The presets' groups, in words.
_GROUPS = {"AvgP": "languages with parallel data", "AvgNP": "languages without parallel data"}
_METHOD = (
    "A rank such as 2–4 is the range of places that paired tests leave open: an entry ranks below all that "
    f"beat it at p < {statistics.ALPHA}, and above all that it beats."
)


def choose_rankings(languages: Collection[str], groups: Groups) -> list[Ranking]:
    """Each group whose languages are all there, and a plain mean of the languages left over."""
    rankings = [Ranking(name, tuple(own)) for name, own in groups.items() if set(own) <= set(languages)]
    rest = set(languages).difference(*(ranking.languages for ranking in rankings))
    if rest:
        name = "Mean of the rest" if "Mean" in dict(rankings) else "Mean"
        rankings.append(Ranking(name, tuple(in_order(rest, groups))))
    return rankings


def in_order(languages: Collection[str], groups: Groups) -> list[str]:
    """The languages in the order of the groups, and then any others by their codes."""
    grouped = dict.fromkeys(lang for own in groups.values() for lang in own if lang in languages)
    return [*grouped, *sorted(set(languages).difference(grouped))]


def explain_ranking(ranking: Ranking) -> str:
    names = ", ".join(language(lang).name for lang in ranking.languages)
    if len(ranking.languages) == 1:
        return f"{ranking.name} is the figure for {names}."
    if ranking.name in _GROUPS:
        return f"{ranking.name} is the plain mean over the {_GROUPS[ranking.name]}: {names}."
    return f"{ranking.name} is the plain mean over {names}."


def rank_entries(board: Board, seed: int = 0, resamples: int = statistics.RESAMPLES) -> None:
    """Give a rank to each complete figure of a ranked entry, and an interval where the entry has row scores.

    In each language, the entries that are complete must have scores for the same inputs.
    """
    resampled = {}
    for lang in board.languages:
        if paired := _with_row_scores(_rivals(board, lang)):
            scores = _common_rows([entry.row_scores[lang] for entry in paired])
            resampled[lang] = paired, statistics.resample(scores, lang, seed, resamples)
    for ranking in board.rankings:
        if paired := _with_row_scores(_rivals(board, ranking.name)):
            languages = [_of_entries(paired, *resampled[lang]) for lang in ranking.languages]
            resampled[ranking.name] = paired, statistics.average(languages)

    for column, (paired, by_metric) in resampled.items():
        for index, metric in enumerate(board.metrics):
            _test(board, metric, column, paired, by_metric.select(index))
    for column in [*dict(board.rankings), *board.languages]:
        for metric in board.metrics:
            _set_ranks(board, metric, column)
    if resampled and len(board.entries) > 1:
        board.notes.append(_METHOD)


def _rivals(board: Board, column: str, metric: str = "j") -> list[Entry]:
    """The entries that are ranked in a column."""
    return [
        entry
        for entry in board.entries
        if entry.status == "ranked" and (figure := entry.figure(metric, column)) and figure.complete
    ]


def _with_row_scores(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.row_scores]


def _common_rows(entries: Sequence[RowScores]) -> np.ndarray:
    """Scores by metric, entry and row. Complete entries differ only in how often they repeat an input."""
    keys, counts = np.unique(np.concatenate([rows.keys for rows in entries]), return_counts=True)
    common = keys[counts == len(entries)]
    return np.stack([rows.scores[:, np.searchsorted(rows.keys, common)] for rows in entries], axis=1)


def _of_entries(
    wanted: list[Entry], entries: list[Entry], resampled: statistics.Resampled
) -> statistics.Resampled:
    """The part of a language's resamples that belongs to some of its entries."""
    if len(wanted) == len(entries):
        return resampled
    places = {entry.name: place for place, entry in enumerate(entries)}
    kept = [places[entry.name] for entry in wanted]
    return statistics.Resampled(*(part[:, kept] for part in resampled))


def _test(
    board: Board, metric: str, column: str, entries: list[Entry], systems: statistics.Resampled
) -> None:
    for entry, (below, above) in zip(entries, systems.margins().T.tolist(), strict=True):
        figure = entry.figures[metric][column]
        figure.low, figure.high = figure.value + below, figure.value + above
    names = [entry.name for entry in entries]
    board.tests[metric, column] = PairedTests(names, statistics.paired_p_values(systems))


def _set_ranks(board: Board, metric: str, column: str) -> None:
    figures = {entry.name: entry.figures[metric][column] for entry in _rivals(board, column, metric)}
    # A pair that cannot be tested is ordered by its figures.
    p_values = np.zeros((len(figures), len(figures)))
    tests = board.tests.get((metric, column))
    if tests:
        places = {name: place for place, name in enumerate(figures)}
        tested = [places[name] for name in tests.names]
        p_values[np.ix_(tested, tested)] = tests.p
    bests, worsts = statistics.rank_ranges(np.array([figure.value for figure in figures.values()]), p_values)
    for figure, best, worst in zip(figures.values(), bests.tolist(), worsts.tolist(), strict=True):
        figure.rank, figure.worst_rank = best, worst if tests else best


def compare_with_baseline(board: Board, baseline: Entry) -> None:
    """Test each entry against the baseline. The entries of one column are a family for Holm's correction."""
    entries = {entry.name: entry for entry in board.entries}
    for (metric, column), tests in board.tests.items():
        if baseline.name not in tests.names:
            continue
        board.baseline = baseline.name
        against = dict(zip(tests.names, tests.p[tests.names.index(baseline.name)], strict=True))
        others = [name for name in against if name in entries and name != baseline.name]
        adjusted = statistics.holm([against[name] for name in others]).tolist()
        for name, p in zip(others, adjusted, strict=True):
            figure = entries[name].figures[metric][column]
            figure.baseline_p = p
            if p < statistics.ALPHA:
                is_better = figure.value > baseline.figures[metric][column].value
                figure.baseline_verdict = "better" if is_better else "worse"
    if board.baseline:
        board.notes.append(
            f"↑ and ↓ mark figures that are better or worse than those of {baseline.name} in a paired test "
            f"(p < {statistics.ALPHA}, with Holm's correction within each column)."
        )
