"""Boards as Markdown, LaTeX, CSV and JSON. In each, names stay text."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence

from evaluation.board.model import MARKS, Board, Entry, Figure, Ranking
from toolkit.base.console import printable

FORMAT_VERSION = 1

# An underscore within a word is no emphasis. The last three would start a link.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|@")
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\`{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_LATEX_MARKS = {"*": "*", "~": r"\sim", "°": r"\circ", "†": r"\dagger", "‡": r"\ddagger"}


def _rows(board: Board, ranking: Ranking, name: Callable[[Entry], str], bold: str) -> Iterator[list[str]]:
    """Rank, name, average, interval and languages. `bold` is the pattern for a column's best figure."""
    best = board.best(ranking)
    for entry, figures in board.standings(ranking):
        cells = []
        for column in ranking.columns:
            figure = figures.get(column)
            text = f"{figure.value:.{board.digits}f}" if figure else "-"
            if figure and not figure.complete:
                text = f"({text})"
            cells.append(
                bold % text if figure and figure.complete and float(text) == best.get(column) else text
            )
        average = figures.get(ranking.name, Figure(0))
        interval = "-" if average.low is None else f"[{average.low:.3f}, {average.high:.3f}]"
        yield [str(average.rank or "-"), name(entry), cells[0], interval, *cells[1:]]


def _grid(
    board: Board, ranking: Ranking, escape: Callable[[str], str], name: Callable[[Entry], str], bold: str
) -> list[list[str]]:
    """A header and the rows, without the intervals' column where there are none."""
    header = ["Rank", "System", ranking.name, "95% interval", *ranking.languages]
    grid = [[escape(cell) for cell in header], *_rows(board, ranking, name, bold)]
    return grid if any(row[3] != "-" for row in grid[1:]) else [row[:3] + row[4:] for row in grid]


def markdown(boards: Sequence[Board]) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", printable(text))

    def name(entry: Entry) -> str:
        return escape(entry.name) + (f" *({', '.join(entry.marks)})*" if entry.marks else "")

    blocks = []
    for board in boards:
        blocks.append(f"## {escape(board.title)}: {board.metric.upper()}")
        if board.signature:
            blocks.append(f"Signature: {escape(board.signature)}")
        for ranking in board.rankings:
            header, *rows = _grid(board, ranking, escape, name, "**%s**")
            rule = ["--:", ":--", *["--:"] * (len(header) - 2)]
            if rows:
                blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)))
        blocks.append("\n".join(f"- {escape(note)}" for note in [*board.legend().values(), *board.notes]))
    return "\n\n".join(blocks) + "\n"


def latex(boards: Sequence[Board]) -> str:
    def escape(text: str) -> str:
        return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX))

    def name(entry: Entry) -> str:
        symbols = "".join(f"{{{_LATEX_MARKS[MARKS[mark][0]]}}}" for mark in entry.marks)
        return escape(entry.name) + (f"$^{{{symbols}}}$" if symbols else "")

    blocks = [r"% Needs \usepackage{booktabs}."]
    for board in boards:
        legend = [f"$^{{{_LATEX_MARKS[symbol]}}}${escape(text)}." for symbol, text in board.legend().items()]
        caption = [escape(f"{board.title}: {board.metric.upper()}."), *legend, *map(escape, board.notes)]
        for ranking in board.rankings:
            grid = _grid(board, ranking, escape, name, r"\textbf{%s}")
            header, *rows = (" & ".join(row) + r" \\" for row in grid)
            lines = [
                *([f"% {printable(board.signature)}"] if board.signature else []),
                r"\begin{table*}",
                r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                rf"\begin{{tabular}}{{rl{'r' * (len(grid[0]) - 2)}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}",
                rf"\caption{{{' '.join(caption)}}}",
                r"\end{table*}",
            ]
            if rows:
                blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


def spreadsheet(boards: Sequence[Board]) -> str:
    """One line an entry. Its ranks hold within its `board` and `signature`."""

    def text(cell: str) -> str:
        # A spreadsheet would run a cell that starts like a formula.
        return f"'{printable(cell)}" if cell.lstrip().startswith(("=", "+", "-", "@")) else printable(cell)

    averages = dict.fromkeys(name for board in boards for name, _ in board.rankings)
    languages = dict.fromkeys(lang for board in boards for _, group in board.rankings for lang in group)
    parts = {"": "value", "_low": "low", "_high": "high", "_rank": "rank"}
    columns = {name + suffix: (name, part) for name in averages for suffix, part in parts.items()}
    columns |= {text(lang): (lang, "value") for lang in languages}
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["board", "signature", "metric", "name", "marks", *columns])
    for board in boards:
        for entry in board.entries:
            figures = entry.figures[board.metric]
            labels = [board.title, board.signature or "", board.metric, entry.name, ", ".join(entry.marks)]
            numbers = [getattr(figures.get(column), part, None) for column, part in columns.values()]
            writer.writerow([*map(text, labels), *("" if n is None else round(n, 6) for n in numbers)])
    return file.getvalue()


def report(boards: Sequence[Board]) -> str:
    document = {"format": FORMAT_VERSION, "boards": [board.report() for board in boards]}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
