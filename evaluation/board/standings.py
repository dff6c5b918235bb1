"""A board's standings as tables: one metric by language, or several metrics side by side."""

from collections.abc import Sequence

from evaluation.board.formats import Cell, Grid, Section, spreadsheet
from evaluation.board.model import Board, Entry, Figure, Ranking
from evaluation.board.ranking import explain_ranking
from toolkit.task.languages import language

_ARROWS = {"better": "↑", "worse": "↓", None: ""}


def board_section(board: Board, title: str | None = None) -> Section:
    rankings = [ranking for ranking in board.rankings if board.standings(ranking)]
    if len(board.shown) == 1:
        grids = [_by_language(board, ranking) for ranking in rankings]
    else:
        grids = [_by_metric(board, part) for ranking in rankings for part in _with_figures(board, ranking)]
    heading = f"{board.title}: {', '.join(board.shown).upper()}"
    if title:
        heading = f"{title.rstrip('.')}. {heading}"
    return Section(heading, board.signature, grids, board.legend(), board.notes)


def _by_language(board: Board, ranking: Ranking) -> Grid:
    entries = board.standings(ranking)
    averages = [entry.figure(board.metric, ranking.name) for entry in entries]
    columns = [
        *_ranks_and_names(board, entries, ranking.name),
        [Cell(ranking.name), *_figures(board, entries, board.metric, ranking.name, with_sd=True)],
    ]
    note = explain_ranking(ranking)
    if any(average and average.low is not None for average in averages):
        columns.append([Cell("95% interval", short="95%"), *map(_interval, averages)])
        note += " Its interval is a 95% bootstrap interval over the rows."
    key_columns = len(columns)
    columns += [[Cell(lang), *_figures(board, entries, board.metric, lang)] for lang in ranking.languages]
    return _grid(columns, key_columns, note=note)


def _with_figures(board: Board, ranking: Ranking) -> list[Ranking]:
    """The ranking itself if an entry has its average, and otherwise each of its languages alone."""
    if any(entry.figure(board.metric, ranking.name) for entry in board.entries):
        return [ranking]
    languages = [Ranking(lang, (lang,)) for lang in ranking.languages]
    return [one for one in languages if board.standings(one)]


def _by_metric(board: Board, ranking: Ranking) -> Grid:
    entries = board.standings(ranking)
    columns = _ranks_and_names(board, entries, ranking.name)
    for metric in board.shown:
        columns.append([Cell(metric.upper()), *_figures(board, entries, metric, ranking.name, with_sd=True)])
    if len(ranking.languages) == 1:
        return _grid(columns, key_columns=2, caption=language(ranking.languages[0]).name)
    return _grid(columns, key_columns=2, caption=ranking.name, note=explain_ranking(ranking))


def _grid(columns: list[list[Cell]], key_columns: int, caption: str = "", note: str = "") -> Grid:
    header, *rows = map(list, zip(*columns, strict=True))
    return Grid(header, rows, caption, note, name_column=1, key_columns=key_columns)


def _ranks_and_names(board: Board, entries: list[Entry], column: str) -> list[list[Cell]]:
    ranks = [Cell(_rank(entry.figure(board.metric, column))) for entry in entries]
    names = [Cell(entry.name, [mark for mark in entry.marks if mark not in board.marks]) for entry in entries]
    return [[Cell("Rank", short="#"), *ranks], [Cell("System"), *names]]


def _rank(figure: Figure | None) -> str:
    if figure is None or figure.rank is None:
        return "-"
    return str(figure.rank) if figure.rank == figure.worst_rank else f"{figure.rank}–{figure.worst_rank}"


def _figures(
    board: Board, entries: list[Entry], metric: str, column: str, with_sd: bool = False
) -> list[Cell]:
    best = board.best(metric, column)
    cells = []
    for entry in entries:
        figure = entry.figure(metric, column)
        if figure is None:
            cells.append(Cell("-", faint=True))
        elif not figure.complete:
            cells.append(Cell(f"({figure.value:.{board.digits}f})", faint=True))
        else:
            sd = f" ± {figure.sd:.{board.digits}f}" if with_sd and figure.sd is not None else ""
            text = f"{figure.value:.{board.digits}f}{sd}{_ARROWS[figure.baseline_verdict]}"
            is_best = figure.rank is not None and round(figure.value, board.digits) == best
            cells.append(Cell(text, bold=is_best, short=text.replace(" ± 0", "±")))
    return cells


def _interval(figure: Figure | None) -> Cell:
    if figure is None or figure.low is None or figure.high is None:
        return Cell("-", short="")
    half_width = f"{(figure.high - figure.low) / 2:.3f}".removeprefix("0")
    return Cell(f"[{figure.low:.3f}, {figure.high:.3f}]", faint=True, short=f"±{half_width}")


def standings_csv(boards: Sequence[Board]) -> str:
    """A line for each entry and metric. Its ranks hold within its `board` and `signature`."""
    average_parts = ["low", "high", "rank", "worst_rank"]
    language_parts = []
    if any(len(entry.results) > 1 for board in boards for entry in board.entries):
        language_parts.append("sd")
    if any(board.baseline for board in boards):
        language_parts.append("baseline_p")
    parts = {name: average_parts + language_parts for board in boards for name, _ in board.rankings}
    parts |= {lang: language_parts for board in boards for lang in board.languages}
    columns = [(column, part) for column, own in parts.items() for part in ["value", *own]]

    rows = []
    for board in boards:
        for entry in board.entries:
            for metric in board.shown:
                labels = [board.title, board.signature or "", metric, entry.name, ", ".join(entry.marks)]
                numbers = [getattr(entry.figure(metric, column), part, None) for column, part in columns]
                rows.append([*labels, *numbers])
    names = [column if part == "value" else f"{column}_{part}" for column, part in columns]
    return spreadsheet(["board", "signature", "metric", "name", "marks", *names], rows)
