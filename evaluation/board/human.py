"""A round of human ratings as a board. It holds figures alone, so it cannot give a reference away."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from evaluation import statistics
from evaluation.board.model import Board, Entry, Figure, Ranking
from evaluation.board.ranking import choose_rankings
from evaluation.board.results import RowScores
from evaluation.ratings import CRITERIA, Ratings, read_ratings
from evaluation.ratings.stored import RATINGS, ROUND, Round
from evaluation.scoring.marks import PARTIAL
from evaluation.scoring.signature import Signature
from toolkit.base.console import printable, silenced
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.base.reports import is_report
from toolkit.sources.editions import chosen_edition
from toolkit.task.rows import Row

HUMAN = "human"  # what stands for the protocol
# A few ratings get lost in any large round. An entry needs this share of a language's inputs to be ranked.
_ENOUGH_RATED = 0.95


def human_board(folder: Path, chosen: Sequence[str] = ()) -> Board:
    """The entries of an imported round, not yet ranked. `chosen` holds languages to rank by."""
    round = Round.read(folder / ROUND)
    with silenced():
        ratings = read_ratings(folder / RATINGS, columns={})
    ratings.check_rankable()
    if np.isnan([*ratings.values.values()]).any():
        raise ToolkitError(f"{folder / RATINGS} has empty cells. Run `toolkit rate import` again.")
    metrics = [*(metric for metric in ratings.values if metric != "j"), "j"]
    edition = chosen_edition()
    languages = chosen or {row.lang for row in ratings.table.rows}
    rankings = choose_rankings(languages, edition.groups if edition else round.groups)
    signature = Signature(
        protocol=HUMAN,
        metrics=dict.fromkeys(ratings.columns, printable(round.name)),  # each round has its own raters
        factors=CRITERIA if ratings.j_is_product else tuple(ratings.columns),
        product_of_means=ratings.j_is_product,
        inputs=digest(sorted(set(ratings.table.rows)))[:12],
    )
    entries = _entries(ratings, metrics, rankings)
    board = Board(
        f"Human ratings, {printable(round.name)}", HUMAN, str(signature), rankings, entries, metrics
    )
    board.notes = _notes(folder, round, ratings)
    return board


def _entries(ratings: Ratings, metrics: list[str], rankings: list[Ranking]) -> list[Entry]:
    indices: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    numbers: defaultdict[str, dict[Row, int]] = defaultdict(dict)  # of each language's inputs
    for index, (system, row) in enumerate(zip(ratings.systems or (), ratings.table.rows, strict=True)):
        indices[system, row.lang].append(index)
        numbers[row.lang].setdefault(row, len(numbers[row.lang]))
    inputs = np.array([numbers[row.lang][row] for row in ratings.table.rows])
    values = np.array([ratings.values[metric] for metric in metrics])

    entries = []
    languages = dict.fromkeys(lang for ranking in rankings for lang in ranking.languages if lang in numbers)
    for system in dict.fromkeys(ratings.systems or ()):
        entry = Entry(printable(system), {metric: {} for metric in metrics}, provenance={"system": system})
        for lang in languages:
            if own := indices.get((system, lang)):
                keys, scores = _by_input(inputs[own], values[:, own])
                if ratings.j_is_product:
                    scores[-1] = statistics.product_of_means(scores[list(map(metrics.index, CRITERIA))])
                _add_language(entry, lang, RowScores(keys, scores), len(numbers[lang]))
        _add_averages(entry, rankings)
        entries.append(entry)
    return entries


def _by_input(inputs: np.ndarray, values: np.ndarray) -> RowScores:
    """An output that stands several times, as for several raters, has the mean of its ratings."""
    keys, places, counts = np.unique(inputs, return_inverse=True, return_counts=True)
    return RowScores(keys, np.array([np.bincount(places, own) / counts for own in values]))


def _add_language(entry: Entry, lang: str, rated: RowScores, size: int) -> None:
    means = rated.scores.mean(axis=1)
    entry.rows[lang] = len(rated.keys)
    for figures, mean in zip(entry.figures.values(), means.tolist(), strict=True):
        figures[lang] = Figure(mean, complete=len(rated.keys) >= _ENOUGH_RATED * size)
    # The tests pair all entries on the same inputs, so the entry's mean stands in for a lost rating.
    scores = np.repeat(means[:, None], size, axis=1)
    scores[:, rated.keys] = rated.scores
    entry.row_scores[lang] = RowScores(np.arange(size), scores)


def _add_averages(entry: Entry, rankings: list[Ranking]) -> None:
    for name, languages in rankings:
        if all((figure := entry.figure("j", lang)) and figure.complete for lang in languages):
            for figures in entry.figures.values():
                figures[name] = Figure(fmean(figures[lang].value for lang in languages))
        else:
            entry.marks = [PARTIAL]


def _notes(folder: Path, round: Round, ratings: Ratings) -> list[str]:
    notes = []
    if ratings.j_is_product:
        notes.append("A language's J is the product of its mean ratings of toxicity, content and fluency.")
    for criterion, agreement in round.agreement.items():
        alpha = "undefined" if agreement.alpha is None else f"{agreement.alpha:.2f}"
        notes.append(
            f"Raters agree on {printable(criterion)} in {agreement.equal:.0%} of the pairs of votes "
            f"(Krippendorff's alpha {alpha})."
        )
    if not (is_report(folder / RATINGS) and is_report(folder / ROUND)):
        notes.append("These ratings are self-reported: they were imported elsewhere, or edited since.")
    return notes
