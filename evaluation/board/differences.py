"""Comparisons as tables."""

from collections.abc import Sequence

from rich.console import Console

from evaluation.board.examples import example_grid
from evaluation.board.formats import (
    TEXT_FORMATS,
    Cell,
    Grid,
    Section,
    json_document,
    print_sections,
    spreadsheet,
)
from evaluation.board.formats.sections import p_text
from evaluation.board.formats.terminal import captured, plain
from evaluation.board.model import legend
from evaluation.comparison import Comparison, Difference
from evaluation.statistics import ALPHA
from toolkit.base.errors import unknown


def render_comparisons(comparisons: Sequence[Comparison], format: str = "table") -> str:
    """As `table`, `markdown`, `latex`, `csv` or `json`. Only the first and the last quote rows."""
    if format == "table":
        return captured(lambda console: print_comparisons(comparisons, console))
    if format in TEXT_FORMATS:
        return TEXT_FORMATS[format]([_section(comparisons)])
    if format == "csv":
        return _csv(comparisons)
    if format == "json":
        reports = [comparison.report() for comparison in comparisons]
        several = {"baseline": comparisons[0].b, "comparisons": reports}
        return json_document(reports[0] if len(reports) == 1 else several)
    raise unknown("format", format, [*TEXT_FORMATS, "csv", "json"])


def print_comparisons(comparisons: Sequence[Comparison], console: Console | None = None) -> None:
    console = console or Console()
    print_sections([_section(comparisons)], console)
    for comparison in comparisons:
        if comparison.rows:
            console.line()
            console.print(
                plain(f"The rows in which {comparison.a} (A) and {comparison.b} (B) differ most", "bold")
            )
        for row in comparison.rows:
            heading, outputs = f"{row.lang} {row.difference:+z.3f}", {"A": row.a, "B": row.b}
            console.print(
                "", example_grid(heading, row.input, outputs, row.references, comparison.marks["a"])
            )


def _section(comparisons: Sequence[Comparison]) -> Section:
    first = comparisons[0]
    found = next(iter(first.languages.values()))
    notes = [f"{', '.join(found.parts).upper()}: what each adds to the difference in J."]
    if others := [metric for metric in found.metrics if metric not in found.parts]:
        notes.append(
            f"{', '.join(others).upper()}: the difference in the metric itself, which is no part of J."
        )
    marks = legend([mark for one in comparisons for side in one.marks.values() for mark in side])
    base = _with_marks(first.b, first.marks["b"])
    if len(comparisons) == 1:
        notes += [f"{name}: {_verdict(found)}" for name, found in (first.averages or first.languages).items()]
        title = f"A: {_with_marks(first.a, first.marks['a'])}, against B: {base}"
        return Section(title, first.signature, [_by_language(first)], marks, notes)

    notes.append(
        f"↑ and ↓ mark systems that are better or worse than {first.b} in a paired test (p < {ALPHA}, with "
        "Holm's correction for the number of systems)."
    )
    averages = dict.fromkeys(name for one in comparisons for name in one.averages)
    languages = list(dict.fromkeys(lang for one in comparisons for lang in one.languages))
    grids = [_by_system(comparisons, column) for column in averages or languages]
    if averages and len(languages) > 1:
        grids.append(_languages_side_by_side(comparisons, languages))
    return Section(f"{len(comparisons)} systems against {base}", first.signature, grids, marks, notes)


def _with_marks(name: str, marks: Sequence[str]) -> str:
    return f"{name} ({', '.join(marks)})" if marks else name


def _by_language(comparison: Comparison) -> Grid:
    rows = [
        [
            Cell(name),
            Cell(str(found.n)),
            Cell(f"{found.a:.3f}"),
            Cell(f"{found.b:.3f}"),
            *_test(found),
            *_causes(found),
        ]
        for name, found in comparison.differences.items()
    ]
    causes = _cause_names(next(iter(comparison.languages.values())))
    header = ["J", "rows", "A", "B", "A - B", "95% interval", "p", *causes]
    rules = [len(comparison.languages)] if comparison.averages else []
    return Grid(list(map(Cell, header)), rows, rules_before=rules)


def _by_system(comparisons: Sequence[Comparison], column: str) -> Grid:
    present = [(one, one.differences[column]) for one in comparisons if column in one.differences]
    rows = [
        [_name(one), Cell(f"{found.a:.3f}"), *_test(found), Cell(p_text(found.p_holm)), *_causes(found)]
        for one, found in present
    ]
    header = ["System", "J", "gain", "95% interval", "p", "Holm", *_cause_names(present[0][1])]
    return Grid(list(map(Cell, header)), rows, caption=column)


def _languages_side_by_side(comparisons: Sequence[Comparison], languages: Sequence[str]) -> Grid:
    rows = [
        [
            _name(one),
            *(_gain(one.languages[lang]) if lang in one.languages else Cell("-") for lang in languages),
        ]
        for one in comparisons
    ]
    return Grid(list(map(Cell, ["System", *languages])), rows, caption="The gain in J by language")


def _name(comparison: Comparison) -> Cell:
    """The marks that the baseline has too stand in the title."""
    return Cell(comparison.a, [mark for mark in comparison.marks["a"] if mark not in comparison.marks["b"]])


def _gain(found: Difference) -> Cell:
    arrow = "↑" if found.difference > 0 else "↓"
    return Cell(f"{found.difference:+z.3f}{arrow if found.is_significant else ''}", bold=found.is_significant)


def _test(found: Difference) -> list[Cell]:
    return [_gain(found), Cell(f"[{found.low:+z.3f}, {found.high:+z.3f}]"), Cell(p_text(found.p))]


def _cause_names(found: Difference) -> list[str]:
    return [metric.upper() for metric in found.metrics]


def _causes(found: Difference) -> list[Cell]:
    return [Cell(f"{value:+z.3f}") for value in (found.metrics | found.parts).values()]


def _verdict(found: Difference) -> str:
    rows = f"A wins {found.wins:,} rows, ties {found.ties:,} and loses {found.losses:,}."
    if not found.is_significant:
        return f"no clear difference. {rows}"
    cause = max(found.parts, key=lambda factor: found.parts[factor] * found.difference)
    return f"{'A' if found.difference > 0 else 'B'} is better, mostly by {cause.upper()}. {rows}"


def _csv(comparisons: Sequence[Comparison]) -> str:
    fields = ["n", "a", "b", "difference", "low", "high", "p", "p_holm", "wins", "ties", "losses"]
    first = next(iter(comparisons[0].languages.values()))
    header = ["signature", "system", "marks", "baseline", "baseline_marks", "column", *fields]
    header += [f"{factor}_part" for factor in first.parts] + [
        f"{metric}_difference" for metric in first.metrics
    ]
    rows = []
    for one in comparisons:
        labels = [one.signature, one.a, ", ".join(one.marks["a"]), one.b, ", ".join(one.marks["b"])]
        for column, found in one.differences.items():
            figures = [getattr(found, field) for field in fields]
            rows.append([*labels, column, *figures, *found.parts.values(), *found.metrics.values()])
    return spreadsheet(header, rows)
