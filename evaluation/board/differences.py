"""A comparison in the terminal, within 80 columns."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from evaluation.board.terminal import figure_table, plain
from evaluation.comparison import FACTORS, Comparison, Difference, Example, Output
from evaluation.statistics import ALPHA

_SEVERITY = {"minor": "underline", "major": "underline yellow", "critical": "underline red"}


def print_comparison(comparison: Comparison, console: Console | None = None) -> None:
    console = console or Console()
    for side, name in (("a", comparison.a), ("b", comparison.b)):
        marks = f" ({', '.join(comparison.marks[side])})" if comparison.marks[side] else ""
        console.print(plain(f"{side.upper()}: {name}", "bold").append(marks, "not bold yellow"))
    console.print(plain(comparison.signature, "dim"), soft_wrap=True)

    table = figure_table("J", "rows", "A", "B", "A - B", "95% interval", "p", *map(str.upper, FACTORS))
    for group in (comparison.languages, comparison.averages):
        for name, found in group.items():
            table.add_row(plain(name), *_cells(found))
        table.add_section()
    console.print("", table, "")
    console.print(Text("STA, SIM and FL: what each adds to the difference.", "dim"))
    for name, found in (comparison.averages or comparison.languages).items():
        console.print(plain(f"{name}: {_verdict(found)}"))
    if comparison.rows:
        console.print("", Text("The rows that differ most", "bold"), sep="\n")
    for example in comparison.rows:
        console.print("", _example(example))


def _cause(found: Difference) -> str:
    return max(FACTORS, key=lambda factor: found.parts[factor] * found.difference)


def _cells(found: Difference) -> list[Text]:
    real = found.p < ALPHA
    style = ("bold green" if found.difference > 0 else "bold red") if real else ""
    return [
        Text(str(found.n)),
        Text(f"{found.a:.3f}"),
        Text(f"{found.b:.3f}"),
        Text(f" {found.difference:+.3f}", style),
        Text(f" [{found.low:+.3f}, {found.high:+.3f}]"),
        Text("<0.001" if found.p < 0.001 else f"{found.p:.3f}"),
        *(Text(f"{found.parts[f]:+.3f}", "bold" if real and f == _cause(found) else "") for f in FACTORS),
    ]


def _verdict(found: Difference) -> str:
    rows = f"A wins {found.wins:,} rows, ties {found.ties:,} and loses {found.losses:,}."
    if found.p >= ALPHA:
        return f"no clear difference. {rows}"
    return f"{'A' if found.difference > 0 else 'B'} is better, mostly by {_cause(found).upper()}. {rows}"


def _example(example: Example) -> Table:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(plain(f"{example.lang} {example.difference:+.3f}", "not dim bold"), plain(example.input))
    for side, output in (("A", example.a), ("B", example.b)):
        grid.add_row(side, _marked(output))
        figures = "  ".join(f"{metric.upper()} {output.scores[metric]:.3f}" for metric in ("j", *FACTORS))
        errors = (
            f"  {severity}: “{output.text[start:end].strip()}”" for start, end, severity in output.spans
        )
        grid.add_row("", plain(figures + "".join(errors), "dim"))
    for reference in example.references:
        grid.add_row("reference", plain(reference))
    return grid


def _marked(output: Output) -> Text:
    text, done = Text(), 0
    for start, end, severity in output.spans:
        text.append(plain(output.text[done:start]))
        text.append(plain(output.text[max(start, done) : end], _SEVERITY.get(severity, "")))
        done = max(done, end)
    return text + plain(output.text[done:])
