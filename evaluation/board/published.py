"""The organisers' published tables as boards."""

from collections.abc import Sequence
from statistics import fmean

from evaluation.board.model import Board, Entry, Figure, Ranking
from evaluation.board.ranking import choose_rankings, rank_entries
from evaluation.published import Published
from evaluation.scoring.marks import PARTIAL
from toolkit.sources.editions import load_edition


def published_board(table: Published, chosen: Sequence[str] = ()) -> Board:
    """A published table with its own averages and ranks. Those it does not give follow from its figures."""
    languages = [lang for lang in table.languages if lang in chosen or not chosen]
    rankings = choose_rankings(languages, load_edition("pan25").groups)
    entries = [_entry(table, name, rankings) for name in table.figures["j"]]
    notes = [*table.notes, "These figures are never ranked with local scores.", table.credit]
    metrics = [*(metric for metric in table.figures if metric != "j"), "j"]
    board = Board(table.title, table.protocol, None, rankings, entries, metrics, notes=notes)
    board.digits = table.digits
    rank_entries(board)
    for entry, rank in zip(entries, table.ranks or [], strict=False):
        for column, figure in entry.figures["j"].items():
            if figure.rank and column in table.averages:
                figure.rank = figure.worst_rank = rank
    return board


def _entry(table: Published, name: str, rankings: list[Ranking]) -> Entry:
    kind = table.kind(name)
    entry = Entry(name, {}, provenance={"kind": kind}, status="ceiling" if kind == "human" else "ranked")
    for metric, rows in table.figures.items():
        if name not in rows:
            continue
        cells = zip(table.columns, rows[name], strict=True)
        given = {column: value for column, value in cells if value is not None}
        figures = entry.figures[metric] = {}
        for average, languages in rankings:
            figures.update({lang: Figure(given[lang]) for lang in languages if lang in given})
            if given.keys() >= set(languages):
                figures[average] = Figure(given.get(average, fmean(given[lang] for lang in languages)))
            else:
                entry.marks = [PARTIAL]
    return entry
