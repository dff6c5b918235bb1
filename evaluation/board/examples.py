"""Single rows with their texts and scores, as `compare` and `errors` quote them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.table import Table
from rich.text import Text

from evaluation.board.disclosure import Disclosure
from evaluation.board.formats.terminal import plain
from evaluation.board.results import Result
from evaluation.board.texts import Column, Texts
from evaluation.scoring.marks import MODEL_WRITTEN

_SEVERITY_STYLES = {"minor": "underline", "major": "underline yellow", "critical": "underline red"}


@dataclass
class Output:
    text: str | None  # None where it would give a private reference away
    scores: dict[str, float]
    spans: list[tuple[int, int, str]]  # xCOMET's errors: start, end and severity


def quote_output(result: Result, texts: Texts, index: int, disclosure: Disclosure) -> Output:
    rows = result.rows[texts.lang]
    scores = dict(zip(result.scores.columns, rows.scores[:, index].tolist(), strict=True))
    row = Texts(texts.lang, Column([texts.inputs.texts[index]]), Column([texts.outputs.texts[index]]))
    if not disclosure.shows_sentences(result) or disclosure.withheld(result, row):
        return Output(None, scores, [])
    spans = re.findall(r"(\d+):(\d+):(\w+)", rows.spans[index])
    return Output(
        row.outputs.texts[0], scores, [(int(start), int(end), severity) for start, end, severity in spans]
    )


def example_grid(
    heading: str, text: str, outputs: dict[str, Output], references: Sequence[str], marks: Sequence[str]
) -> Table:
    """For the terminal: an input, each labelled output with its figures, and the references."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(plain(heading, "not dim bold"), plain(text))
    for label, output in outputs.items():
        metrics = ["j", *(metric for metric in output.scores if metric != "j")]
        details = [f"{metric.upper()} {output.scores[metric]:.3f}" for metric in metrics]
        if output.text is None:
            grid.add_row(label, Text("Withheld: it could give a private reference away.", "italic"))
        else:
            grid.add_row(label, _with_spans(output.text, output.spans))
            details += [
                f"{severity}: “{output.text[start:end].strip()}”" for start, end, severity in output.spans
            ]
        grid.add_row("", plain("  ".join(details), "dim"))
    for reference in references:
        grid.add_row(
            "reference", plain(reference).append(" (model-written)" if MODEL_WRITTEN in marks else "", "dim")
        )
    return grid


def _with_spans(text: str, spans: Sequence[tuple[int, int, str]]) -> Text:
    marked, done = Text(), 0
    for start, end, severity in spans:
        marked.append(plain(text[done:start]))
        marked.append(plain(text[max(start, done) : end], _SEVERITY_STYLES.get(severity, "")))
        done = max(done, end)
    return marked + plain(text[done:])
