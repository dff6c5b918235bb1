"""The table of `toolkit score --rows`: each scored row with its texts and its scores."""

from collections.abc import Sequence

from evaluation.scoring.references import has_public_references, references_of
from evaluation.scoring.stored import read_rows, summary_path
from evaluation.scoring.submissions import Scored
from toolkit.results.folder import SUBMISSION
from toolkit.tables import Table, read_table


def rows_table(scored: Sequence[Scored]) -> Table:
    """The submissions' rows, one submission after another. With several, a column `system` names each."""
    parts = [_rows_of(one, named=len(scored) > 1) for one in scored]
    names = dict.fromkeys(name for part in parts for name in part.extras)
    extras: dict[str, list[str]] = {name: [] for name in names}
    for part in parts:
        for name, cells in extras.items():
            cells += part.extras.get(name) or [""] * len(part.rows)
    rows = [row for part in parts for row in part.rows]
    return Table("the rows", rows, [output for part in parts for output in part.outputs or ()], extras)


def _rows_of(scored: Scored, named: bool) -> Table:
    """The scores come first, then the references if they are public, then the table's own further columns."""
    folder, scores = scored
    summary = summary_path(folder, scores.signature)
    rows = read_rows(summary, scores)
    table = read_table(folder / SUBMISSION).select(rows["row"].tolist())
    columns = {column: list(map(str, rows[column].tolist())) for column in scores.columns}
    if named:
        columns["system"] = [scores.name] * len(rows)
    if has_public_references(summary, scores):
        by_row = references_of(folder, scores).by_row
        references = [by_row[row] for row in table.rows]
        for number in range(max(map(len, references))):
            name = f"reference_{number + 1}" if number else "reference"
            columns[name] = [texts[number] if number < len(texts) else "" for texts in references]
    for name, cells in table.extras.items():
        columns[f"original_{name}" if name in columns else name] = cells
    return Table(table.source, table.rows, table.outputs, columns)
