"""Error analysis: how often each system's outputs show each kind of error, with the worst rows of each."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from rich.console import Console

from evaluation.board.disclosure import Disclosure
from evaluation.board.error_kinds import ERRORS, find_errors
from evaluation.board.examples import Output, example_grid, quote_output
from evaluation.board.formats import (
    TEXT_FORMATS,
    Cell,
    Grid,
    Section,
    json_document,
    print_sections,
    spreadsheet,
)
from evaluation.board.formats.terminal import captured, plain
from evaluation.board.model import legend
from evaluation.board.results import Result
from evaluation.board.selection import ScoreRequest, scored_alike
from evaluation.board.texts import TextReader, Texts
from evaluation.board.variants import entry_labels
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.privacy import public
from toolkit.results.folder import locate
from toolkit.runtime import Runtime
from toolkit.sources.editions import use_edition
from toolkit.task.edition import Edition
from toolkit.task.languages import check_language
from toolkit.task.rows import Row


@dataclass
class WorstRow:
    row: int  # its index in submission.tsv, from 0
    input: str
    output: Output
    references: list[str]


@dataclass
class LanguageErrors:
    n: int
    shares: dict[str, float]  # by kind of error; a row may show several
    worst: dict[str, list[WorstRow]]  # for each kind, its rows with the lowest J


@dataclass
class Analysis:
    name: str
    signature: str
    marks: list[str]
    languages: dict[str, LanguageErrors]

    @property
    def kinds(self) -> list[str]:
        """The kinds of error that its scores can tell of."""
        return [kind for kind in ERRORS if all(kind in found.shares for found in self.languages.values())]


def analyse_errors(
    submissions: Sequence[str | Path],
    *,
    protocol: str | Path | None = None,
    split: str | None = None,
    references: str | Path | None = None,
    reference_free: bool = False,
    languages: Sequence[str] = (),
    top: int = 3,
    private_references: bool = False,
    edition: Edition | str | Path | None = None,
    runtime: Runtime | None = None,
) -> list[Analysis]:
    """Analyse result folders, tables, zips or names under `submissions/`, scoring them first if need be."""
    languages = [check_language(lang) for lang in languages]
    only = languages[0] if len(languages) == 1 else None  # also the language of a file that names none
    with use_edition(edition):
        results = scored_alike(
            locate(*submissions), ScoreRequest(protocol, split, references, reference_free, only, runtime)
        )
    if lacking := [result.folder for result in results if not result.has_table]:
        raise ToolkitError(f"{lacking[0]} holds scores, but not its submission.tsv. Run or pull it again.")
    if absent := set(languages).difference(*(result.rows for result in results)):
        raise ToolkitError(f"None of them has rows in {', '.join(sorted(absent))}. Leave that out of --lang.")
    disclosure = Disclosure([results] if top else [], private_references or None)
    analyses = []
    for name, result in zip(entry_labels([[result] for result in results]), results, strict=True):
        chosen = [
            texts for lang, texts in TextReader().read(result).items() if lang in languages or not languages
        ]
        found = {texts.lang: _analyse_language(result, texts, top, disclosure) for texts in chosen}
        if found:
            analyses.append(Analysis(name, public(str(result.scores.signature)), result.marks, found))
    return analyses


def _analyse_language(result: Result, texts: Texts, top: int, disclosure: Disclosure) -> LanguageErrors:
    rows = result.rows[texts.lang]
    errors = find_errors(result, texts)
    worst_first = np.argsort(rows.scores[-1], kind="stable")

    def quote(index: int) -> WorstRow:
        text = texts.inputs.texts[index]
        output = quote_output(result, texts, index, disclosure)
        return WorstRow(
            int(rows.places[index]), text, output, disclosure.references(result, Row(text, texts.lang))
        )

    return LanguageErrors(
        n=len(rows.keys),
        shares={kind: float(found.mean()) for kind, found in errors.items()},
        worst={
            kind: [quote(index) for index in worst_first[found[worst_first]][:top]]
            for kind, found in errors.items()
        },
    )


def render_analyses(analyses: Sequence[Analysis], format: str = "table") -> str:
    """As `table`, `markdown`, `latex`, `csv` or `json`. Only the first and the last quote rows."""
    if format == "table":
        return captured(lambda console: print_analyses(analyses, console))
    if format in TEXT_FORMATS:
        return TEXT_FORMATS[format]([_section(analyses)])
    if format == "csv":
        rows: list[list[str | float]] = [
            [
                one.signature,
                one.name,
                ", ".join(one.marks),
                lang,
                found.n,
                *(found.shares.get(kind, "") for kind in ERRORS),
            ]
            for one in analyses
            for lang, found in one.languages.items()
        ]
        return spreadsheet(["signature", "name", "marks", "lang", "n", *ERRORS], rows)
    if format == "json":
        return json_document({"kinds": ERRORS, "systems": list(map(asdict, analyses))})
    raise unknown("format", format, [*TEXT_FORMATS, "csv", "json"])


def print_analyses(analyses: Sequence[Analysis], console: Console | None = None) -> None:
    """The shares, and then each kind's worst rows over all the languages."""
    console = console or Console()
    print_sections([_section(analyses)], console)
    for analysis in analyses:
        for kind in analysis.kinds:
            rows = [(lang, row) for lang, found in analysis.languages.items() for row in found.worst[kind]]
            top = max(len(found.worst[kind]) for found in analysis.languages.values())
            if rows:
                console.line()
                console.print(plain(f"{analysis.name}: {kind}", "bold"))
            for lang, row in sorted(rows, key=lambda found: found[1].output.scores["j"])[:top]:
                console.print(
                    "", example_grid(lang, row.input, {"output": row.output}, row.references, analysis.marks)
                )


def _section(analyses: Sequence[Analysis]) -> Section:
    marks = legend([mark for analysis in analyses for mark in analysis.marks])
    notes = [f"{kind.capitalize()}: {ERRORS[kind]}." for kind in analyses[0].kinds]
    return Section(
        "The share of rows with each error", analyses[0].signature, list(map(_grid, analyses)), marks, notes
    )


def _grid(analysis: Analysis) -> Grid:
    lines = {
        lang: (found.n, [found.shares[kind] for kind in analysis.kinds])
        for lang, found in analysis.languages.items()
    }
    if len(lines) > 1:
        sizes, shares = zip(*lines.values(), strict=True)
        lines["all rows"] = sum(sizes), np.average(shares, axis=0, weights=sizes).tolist()
    rows = [
        [Cell(name), Cell(f"{n:,}"), *(Cell(f"{share:.1%}", faint=not share) for share in shares)]
        for name, (n, shares) in lines.items()
    ]
    caption = f"{analysis.name} ({', '.join(analysis.marks)})" if analysis.marks else analysis.name
    rules = [len(rows) - 1] if len(rows) > 1 else []
    return Grid(list(map(Cell, ["Language", "rows", *analysis.kinds])), rows, caption, rules_before=rules)
