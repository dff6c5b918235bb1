"""Boards in the terminal, within 80 columns."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from evaluation.board.model import MARKS, Board, Figure, Ranking
from toolkit.base.console import printable

_MOST_LANGUAGES = 9  # in one table
_ROOMY = 100  # from this width on, figures keep their leading zero


def plain(text: str, style: str = "") -> Text:
    """Someone's text, which rich must not read as markup."""
    return Text(printable(text), style=style)


def figure_table(*headers: str, name: int = 0) -> Table:
    """A tight table of figures, in which only the column `name` may wrap."""
    table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    for index, header in enumerate(headers):
        if index == name:
            table.add_column(plain(header), overflow="fold")
        else:
            table.add_column(plain(header), justify="right", no_wrap=True)
    return table


def print_boards(boards: Sequence[Board], console: Console | None = None) -> None:
    console = console or Console()
    for index, board in enumerate(boards):
        if index:
            console.line(2)
        console.print(plain(f"{board.title}: {board.metric.upper()}", "bold"))
        if board.signature:
            console.print(plain(board.signature, "dim"), soft_wrap=True)
        for ranking in board.rankings:
            for table in _tables(board, ranking, console.width >= _ROOMY):
                console.print("", table)
        console.line()
        for line in [*(f"{symbol} {meaning}" for symbol, meaning in board.legend().items()), *board.notes]:
            console.print(plain(line, "dim"))


def _tables(board: Board, ranking: Ranking, roomy: bool) -> Iterator[RenderableType]:
    standings, best = board.standings(ranking), board.best(ranking)
    intervals = any(figures.get(ranking.name, Figure(0)).low is not None for _, figures in standings)

    def cell(figures: dict[str, Figure], column: str) -> Text:
        if column not in figures:
            return Text("-", "dim")
        figure = figures[column]
        text = f"{figure.value:.{board.digits}f}"
        if not roomy and column != ranking.name:
            text = text.removeprefix("0")[: board.digits + 1] if figure.value >= 0 else text
        if not figure.complete:
            return Text(text, "dim italic")
        return Text(text, "bold green" if round(figure.value, board.digits) == best.get(column) else "")

    for start in range(0, len(ranking.languages) if standings else 0, _MOST_LANGUAGES):
        languages = ranking.languages[start : start + _MOST_LANGUAGES]
        table = figure_table("#", "System", ranking.name, *["95%"] * intervals, *languages, name=1)
        for entry, figures in standings:
            average = figures.get(ranking.name, Figure(0))
            margin = ""
            if average.low is not None and average.high is not None:
                margin = f"±{(average.high - average.low) / 2:.3f}".replace("0.", ".")
            table.add_row(
                str(average.rank or "-"),
                plain(entry.name).append("".join(MARKS[mark][0] for mark in entry.marks), "yellow"),
                cell(figures, ranking.name),
                *[Text(margin, "dim")] * intervals,
                *(cell(figures, lang) for lang in languages),
            )
        yield table
