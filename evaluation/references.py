"""References, and matching a submission's rows to them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.results.folder import table_path
from toolkit.sources.splits import load_split
from toolkit.tables import Table, read_table
from toolkit.tables.columns import is_numbered_output
from toolkit.task.rows import OUTPUT, Row, why_unusable


@dataclass(frozen=True)
class References:
    source: str
    by_row: dict[Row, list[str]]
    split: str | None
    file: Path | None
    times: Counter[Row]  # how many rows each input has

    @classmethod
    def load(cls, split: str | None, file: Path | None, lang: str | None = None) -> Self:
        table = read_table(table_path(file), lang) if file else load_split(split or "")
        if not (columns := _reference_columns(table)):
            raise ToolkitError(
                f"There are no references in {table.source}. Use --references FILE, or another split."
            )
        by_row: dict[Row, list[str]] = {}
        for index, (row, *cells) in enumerate(zip(table.rows, *columns, strict=True)):
            if not (texts := list(filter(str.strip, cells))):
                raise ToolkitError(
                    f"{table.where(index)}: the reference is empty. Fill it in, or remove the row."
                )
            by_row.setdefault(row, []).extend(texts)
        return cls(table.source, by_row, None if file else split, file, Counter(table.rows))

    @cached_property
    def digest(self) -> str:
        """The same for the same references, in any order and any file format."""
        return digest([(row, sorted(self.by_row[row])) for row in sorted(self.by_row)])[:12]

    @cached_property
    def sizes(self) -> Counter[str]:
        return Counter(row.lang for row in self.by_row)

    def match(self, table: Table) -> list[int]:
        """The indices of the submission's rows to score. What would make the figures misleading is an error."""
        if table.outputs is None:
            raise ToolkitError(
                f"There are no outputs in {table.source}: its neutral_sentence column is empty."
            )
        counts = Counter(table.rows)
        matched = [index for index, row in enumerate(table.rows) if row in self.by_row]
        if not matched:
            raise ToolkitError(
                f"No row of {table.source} is in {self.source}. Name the right ones with --split or --references."
            )
        if strays := [index for index, row in enumerate(table.rows) if row not in self.by_row]:
            # More rows than the references hold is fine (dev against holdout), unless some then go unanswered.
            unanswered = {row.lang for row in self.by_row if row not in counts}
            if altered := [index for index in strays if table.rows[index].lang in unanswered]:
                raise _faulty(table, altered, f"is not in {self.source}. Inputs must come back unchanged")
            note(f"Leaving out {len(strays):,} rows of {table.source} that are not in {self.source}.")
        if repeats := [index for index in matched if counts[table.rows[index]] > 1]:
            # Repeats weigh more, so they must be the references' own, and not a choice of the best rows.
            shares = {counts[row] / times for row, times in self.times.items() if row in counts}
            if len(shares) > 1 or shares.pop() > 1:
                raise _faulty(table, repeats, "is answered more than once. Keep one row for each input")
        if void := [
            i for i in matched if table.outputs[i] != table.rows[i].text and why_unusable(table.outputs[i])
        ]:
            cause = f"has an output that the official scorer refuses ({why_unusable(table.outputs[void[0]])})"
            raise _faulty(table, void, cause)
        return matched


def _reference_columns(table: Table) -> list[list[str]]:
    """The neutral column and its numbered fellows. No other column of text is passed over in silence."""
    columns = [table.outputs] if table.outputs else []
    for name, cells in table.extras.items():
        if is_numbered_output(name):
            columns.append(cells)
        elif any(re.search(r"[^\W\d_]{2}", cell) for cell in cells):
            cure = f"If it holds references, name it {OUTPUT}_{len(columns) + 1}."
            if re.search(r"neutral|detox|reference|output|rewrit|paraphras", name.lower()):
                raise ToolkitError(
                    f"{table.source}: the column {name!r} is unclear. {cure} If not, remove it."
                )
            note(f"Leaving out the column {name!r} of {table.source}. {cure}")
    return columns


def _faulty(table: Table, indices: Sequence[int], cause: str) -> ToolkitError:
    others = (
        f" {len(indices):,} rows are affected; `toolkit validate` lists them." if len(indices) > 1 else ""
    )
    return ToolkitError(f"{table.where(indices[0])}: {table.rows[indices[0]].text[:60]!r} {cause}.{others}")
