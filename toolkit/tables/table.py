"""A table of the task, whatever file it came from."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from toolkit.task.rows import Pair, Row


@dataclass
class Table:
    source: str  # what messages call it
    rows: list[Row]
    outputs: list[str] | None = None  # None where there is no such column, or it is empty throughout
    extras: dict[str, list[str]] = field(default_factory=dict)  # further columns, such as ids
    places: list[int] | None = None  # each row's number in its file
    references: list[list[str]] | None = None  # each row's, without blank ones; None where no row has any
    id_column: str | None = None  # which of the extras identifies the rows
    # Each way in which the official scorer would not read the file as we do.
    quirks: list[str] = field(default_factory=list, compare=False)

    @property
    def ids(self) -> list[str] | None:
        return self.extras.get(self.id_column) if self.id_column else None

    @property
    def only_language(self) -> str | None:
        """The language of all rows, if they have the same."""
        languages = {row.lang for row in self.rows}
        return languages.pop() if len(languages) == 1 else None

    def pairs(self) -> list[Pair]:
        """A pair for each reference of each row."""
        return [
            Pair(row.text, reference, row.lang)
            for row, references in zip(self.rows, self.references or (), strict=False)
            for reference in references
        ]

    def where(self, index: int) -> str:
        """A row's place, for messages."""
        return f"{self.source}, row {self.places[index] if self.places else index + 1}"

    def select(self, indices: Sequence[int]) -> "Table":
        return replace(
            self,
            rows=[self.rows[index] for index in indices],
            outputs=None if self.outputs is None else [self.outputs[index] for index in indices],
            extras={name: [cells[index] for index in indices] for name, cells in self.extras.items()},
            places=[self.places[index] if self.places else index + 1 for index in indices],
            references=None if self.references is None else [self.references[index] for index in indices],
        )

    def in_languages(self, languages: Collection[str]) -> "Table":
        return self.select([index for index, row in enumerate(self.rows) if row.lang in languages])

    def first(self, limit: int) -> "Table":
        """The first `limit` rows of each language, in order."""
        return self.part(0, limit)

    def part(self, start: int, stop: int | None) -> "Table":
        """The rows from `start` to `stop` within each language, in order."""
        seen: Counter[str] = Counter()
        kept = []
        for index, row in enumerate(self.rows):
            if seen[row.lang] >= start and (stop is None or seen[row.lang] < stop):
                kept.append(index)
            seen[row.lang] += 1
        return self.select(kept)
