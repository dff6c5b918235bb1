"""What submissions answer: a set of inputs, with their references if they have any."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import regex

from evaluation.scoring.stored import Scores
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.results.folder import SUBMISSION, linked_edition, result_folder, table_path
from toolkit.sources.editions import current_edition, use_edition, was_ever_chosen
from toolkit.sources.splits import load_inputs, load_split
from toolkit.tables import Table, read_table
from toolkit.tables.hints import Named, without_hints
from toolkit.task.rows import Row, why_unusable

_NOT_A_LETTER = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
# An entry copies the references if most of its outputs are one, or nearly all in a language of some size.
_COPIED_OVERALL, _COPIED_IN_A_LANGUAGE, _ROWS_OF_A_LANGUAGE = 0.5, 0.9, 20


@dataclass(frozen=True)
class References:
    table: Table
    by_row: dict[Row, list[str]]  # every list is empty for scores without references
    split: str | None = None
    file: Path | None = None
    columns: Named = field(default_factory=dict)  # what --columns said of the file
    public: bool = False  # whether they may be shown and published
    model_written: bool = False

    @classmethod
    def as_given(cls, table: Table) -> Self:
        by_row: dict[Row, list[str]] = {row: [] for row in table.rows}
        for row, texts in zip(table.rows, table.references or (), strict=False):
            by_row[row] += texts
        return cls(table, by_row)

    @classmethod
    def of_inputs(cls, table: Table) -> Self:
        """For scores without references."""
        return cls.as_given(replace(table, references=None))

    @classmethod
    def of_split(cls, name: str, reference_free: bool = False) -> Self:
        """A split of the current edition."""
        split = current_edition().split(name)
        if split.references and not split.references.exists() and not reference_free:
            raise ToolkitError(
                f"The references of the {name} split are not at {split.references}. "
                "If only the organisers have them, score with --reference-free."
            )
        table = load_inputs(name) if reference_free else load_split(name)
        if reference_free or not table.references:
            return replace(cls.of_inputs(table), split=name)
        return replace(cls._whole(table), split=name, public=split.public, model_written=split.model_written)

    @classmethod
    def of_file(
        cls,
        file: Path,
        lang: str | None = None,
        columns: Named | None = None,
        inputs: Table | None = None,
        reference_free: bool = False,
    ) -> Self:
        """A file that holds references alone is paired with `inputs`, by id or by line."""
        columns = {} if result_folder(file) else columns or {}
        table = read_table(table_path(file), lang, role="references", columns=columns, inputs=inputs)
        if not table.references and not reference_free:
            raise ToolkitError(
                f"There are no references in {table.source}. Name another file, or add --reference-free."
            )
        return replace(
            cls.of_inputs(table) if reference_free else cls._whole(table), file=file, columns=columns
        )

    @classmethod
    def _whole(cls, table: Table) -> Self:
        """The languages that have references. In those, a row without one is a mistake."""
        assert table.references
        covered = {row.lang for row, texts in zip(table.rows, table.references, strict=True) if texts}
        kept = [index for index, row in enumerate(table.rows) if row.lang in covered]
        for index in kept:
            if not table.references[index]:
                raise ToolkitError(
                    f"{table.where(index)}: the reference is empty. Fill it in, remove the row, "
                    "or score with --reference-free."
                )
        return replace(cls.as_given(table.select(kept)), table=table)

    @property
    def source(self) -> str:
        return self.table.source

    @cached_property
    def are_absent(self) -> bool:
        return not any(self.by_row.values())

    @cached_property
    def digest(self) -> str:
        """The same for the same references, in any order and any file format."""
        return digest([(row, sorted(self.by_row[row])) for row in sorted(self.by_row)])[:12]

    @cached_property
    def sizes(self) -> Counter[str]:
        """The number of distinct inputs in each language."""
        return Counter(row.lang for row in self.by_row)

    def is_answered_by(self, table: Table) -> bool:
        """Whether most of the table's rows are these inputs, or it has most of those in its languages."""
        rows = set(table.rows)
        available = sum(self.sizes[lang] for lang in {row.lang for row in rows})
        return 2 * len(rows & self.by_row.keys()) > min(len(rows), available)

    def match(self, table: Table) -> list[int]:
        """The indices of the submission's rows to score. What would make the figures misleading is an error."""
        outputs = table.outputs
        if outputs is None:
            raise ToolkitError(
                f"There are no outputs in {table.source}: its neutral_sentence column is empty."
            )
        matched = [index for index, row in enumerate(table.rows) if row in self.by_row]
        if not matched:
            raise ToolkitError(
                f"No row of {table.source} is in {self.source}. Name the right ones with --split or --references."
            )
        counts = Counter(table.rows)
        self._check_other_rows(table, counts)
        self._check_repeats(table, counts, matched)
        changed = (index for index in matched if outputs[index] != table.rows[index].text)
        if refused := [index for index in changed if why_unusable(outputs[index])]:
            cause = f"has an output that the official scorer refuses ({why_unusable(outputs[refused[0]])})"
            raise _faulty(table, refused, cause)
        return matched

    def _check_other_rows(self, table: Table, counts: Counter[Row]) -> None:
        """More rows than the references hold is fine (dev against holdout), unless some then go unanswered."""
        if others := [index for index, row in enumerate(table.rows) if row not in self.by_row]:
            unanswered = {row.lang for row in self.by_row if row not in counts}
            if altered := [index for index in others if table.rows[index].lang in unanswered]:
                raise _faulty(table, altered, f"is not in {self.source}. Inputs must come back unchanged")
            if self.are_absent:
                note(f"Leaving out {len(others):,} rows of {table.source} that are not in {self.source}.")
            else:
                note(
                    f"Leaving out {len(others):,} rows of {table.source} that have no reference in {self.source}."
                )

    def _check_repeats(self, table: Table, counts: Counter[Row], matched: list[int]) -> None:
        """Repeats weigh more, so they must be the references' own, and not a choice of the best rows."""
        if repeats := [index for index in matched if counts[table.rows[index]] > 1]:
            listed = Counter(row for row in self.table.rows if row in counts and row in self.by_row)
            shares = {counts[row] / times for row, times in listed.items()}
            if len(shares) > 1 or max(shares) > 1:
                raise _faulty(table, repeats, "is answered more than once. Keep one row for each input")

    def are_given_away_by(self, table: Table) -> bool:
        """Whether they are private, and the outputs mostly equal them but for case, spaces and punctuation."""
        if self.public or self.are_absent:
            return False
        copies: Counter[str] = Counter()
        for row, output in zip(table.rows, table.outputs or (), strict=True):
            letters = _letters(output)
            if letters in map(_letters, self.by_row[row]) and letters != _letters(row.text):
                copies[row.lang] += 1
        sizes = Counter(row.lang for row in table.rows)
        return copies.total() > _COPIED_OVERALL * sizes.total() or any(
            size >= _ROWS_OF_A_LANGUAGE and copies[lang] > _COPIED_IN_A_LANGUAGE * size
            for lang, size in sizes.items()
        )


def references_of(folder: Path, scores: Scores) -> References:
    """The very references that a result folder was scored against."""
    signature = scores.signature
    file = (folder / scores.references).resolve() if scores.references else None
    if not (file or scores.split or signature.is_reference_free):
        cause = "were not published with it"
    elif file and not file.exists():
        cause = f"are not at {file} any more"
    else:
        found = _load_again(folder, scores, file)
        if found.digest == (signature.references or signature.inputs):
            return found
        cause = f"have changed in {found.source} since it was scored"
    raise ToolkitError(
        f"The references of {scores.name} {cause}. Give them to `score` or `compare` as --references."
    )


def _load_again(folder: Path, scores: Scores, file: Path | None) -> References:
    reference_free = scores.signature.is_reference_free
    if scores.split:
        with use_edition(linked_edition(scores.edition, folder)):
            return References.of_split(scores.split, reference_free)
    table = read_table(folder / SUBMISSION) if (folder / SUBMISSION).is_file() or not file else None
    if file:
        lang = next(iter(scores.languages), None)  # a file that names no language holds only one
        with without_hints():
            return References.of_file(file, lang, scores.reference_columns, table, reference_free)
    assert table
    return References.of_inputs(table)


def has_public_references(summary: Path, scores: Scores) -> bool:
    """Whether the references may be shown. The edition says so, never the summary, and a file is private."""
    if not scores.split or scores.references or scores.signature.is_reference_free:
        return False
    try:
        edition = linked_edition(scores.edition, summary.parent.parent)
        # Someone else's result could bring an edition of its own that calls our references public.
        return edition.split(scores.split).public and was_ever_chosen(edition)
    except (ToolkitError, OSError):
        return False


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", "".join(text.casefold().split())) or text  # `split` is the faster on spaces


def _faulty(table: Table, indices: Sequence[int], cause: str) -> ToolkitError:
    others = (
        f" {len(indices):,} rows are affected; `toolkit validate` lists them." if len(indices) > 1 else ""
    )
    return ToolkitError(f"{table.where(indices[0])}: {table.rows[indices[0]].text[:60]!r} {cause}.{others}")
