"""Which column is which, by the table's role in the command, the columns' names and what they hold."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.tables.content import (
    holds_labels,
    holds_rewrites_of,
    holds_sentences,
    holds_tags,
    holds_varied_sentences,
    is_filled,
)
from toolkit.tables.grid import Grid
from toolkit.tables.hints import Named
from toolkit.tables.names import Kind, no_header, parse_name, position_of
from toolkit.task.rows import INPUT, LANG, OUTPUT

Role = Literal["inputs", "submission", "references", "pairs"]

# The part that a table is read for.
_MAIN_PART = {"inputs": "input", "submission": "output", "references": "reference", "pairs": "reference"}
_OFFICIAL_NAME = {"input": INPUT, "output": OUTPUT, "reference": OUTPUT}
_ALWAYS_TEXT = (INPUT, OUTPUT, "text")  # these names are believed, whatever their cells hold


@dataclass
class Layout:
    """The positions of a table's parts. A file of outputs or of references alone has no input."""

    input: int | None = None
    output: int | None = None
    references: list[int] = field(default_factory=list)
    lang: int | None = None
    id: int | None = None
    further: list[int] = field(default_factory=list)  # those that are carried along, the id among them
    unnamed_rewrites: list[int] = field(
        default_factory=list
    )  # those that only their cells show to be rewrites


class AmbiguousColumnsError(ToolkitError):
    """Several columns could be meant."""


def find_layout(grid: Grid, role: Role | None, named: Named) -> Layout:
    """Without a role, the official names win, and only a doubt about the inputs is an error."""
    header = _Header(grid, named)
    layout = Layout(input=header.input(), lang=header.only("lang", LANG), id=header.only("id", "id"))
    if role:
        header.check_given_names(role, layout)
    if role == "submission":
        layout.output = header.output()
    elif role in ("references", "pairs"):
        layout.references = header.references()
        header.check_columns_left_out(layout)
    elif role is None:
        with suppress(AmbiguousColumnsError):
            is_official = OUTPUT in grid.header and "output" not in header.given
            layout.output = grid.header.index(OUTPUT) if is_official else header.output()
    if role not in ("references", "pairs"):
        with suppress(AmbiguousColumnsError):
            layout.references = [at for at in header.references() if not (role and at == layout.output)]

    if role in ("submission", "references") and header.has_only_a_text(layout):
        if role == "submission":
            layout.output = layout.input
        elif layout.input is not None:
            layout.references = [layout.input]
        layout.input = None
    has_rewrites = layout.output is not None or layout.references
    if layout.input is None and not (role in ("submission", "references") and has_rewrites):
        raise no_header(grid.source, ", ".join(grid.header))
    header.refuse_doubtful(layout, "input", layout.input)
    layout.unnamed_rewrites = header.unnamed_rewrites(layout) if role == "inputs" else []
    for at in layout.unnamed_rewrites:
        note(f"The column {grid.header[at]!r} of {grid.source} holds rewrites, so it is not carried along.")
    if layout.input is None:
        header.refuse_unnamed_sentences(layout, "input")
    elif role == "submission" and layout.output is None:
        header.refuse_unnamed_sentences(layout, "output")
    elif role == "submission" and "output" not in header.given:
        header.refuse_doubtful(layout, "output", layout.output)
        for at in header.unnamed_sentences(layout):
            name = grid.header[at]
            cure = f"If it holds the outputs, pass --columns output={name}."
            note(f"Leaving out the column {name!r} of {grid.source}. {cure}")

    # Rewrites are never carried along, or a run would copy the references into its submission.
    apart = {layout.input, layout.output, layout.lang, *(header.rewrites() if role else ())}
    if role:
        apart.update(layout.references, layout.unnamed_rewrites)
    layout.further = [at for at in range(len(grid.header)) if at not in apart]
    return layout


class _Header:
    """A grid's columns, each with what its name and the user say about it."""

    def __init__(self, grid: Grid, named: Named) -> None:
        self.grid, self.named, self.cells = grid, named, grid.columns
        self.names = [parse_name(name) for name in grid.header]
        self.given: dict[str, list[int]] = {}
        for part, names in named.items():
            positions = dict.fromkeys(position_of(name, grid.header) for name in names)
            if found := [at for at in positions if at is not None]:
                self.given[part] = found
        given = {at for positions in self.given.values() for at in positions}
        self.free = [at for at in range(len(grid.header)) if at not in given]

    def only(self, part: Literal["lang", "id"], best_name: str) -> int | None:
        found = self.given.get(part) or [at for at in self.free if self.names[at].kind == part]
        best = [at for at in found if self.grid.header[at].strip().lower() == best_name]
        if part == "id" and len(best or found) > 1:
            return None  # they are still carried along
        return self._one(best or found, part)

    def input(self) -> int | None:
        if "input" in self.given:
            return self._one(self.given["input"], "input")
        found = self._of_kind("toxic", "input", "text")
        official = [at for at in found if self.grid.header[at] == INPUT]
        usual = [at for at in found if self.names[at].is_usual]
        # Beside a column of sentences, `source` may well say which site they came from.
        varied = [at for at in usual or found if holds_varied_sentences(self.cells[at])]
        found = official or varied or usual or found
        # `toxic_text` says more than `text` or `toxic` does.
        explicit = [
            at for at in found if re.search(r"toxic.?(?:sent|text|comm)", self.grid.header[at].lower())
        ]
        return self._one(explicit or found, "input")

    def output(self) -> int | None:
        if "output" in self.given:
            return self._one(self.given["output"], "output")
        outputs, neutral = self._of_kind("output"), self._of_kind("neutral")
        filled = [at for at in neutral if is_filled(self.cells[at])]
        unnumbered = [at for at in filled if self.names[at].number is None]
        if any(self.names[at].number is None for at in neutral) or (outputs and len(filled) > 1):
            filled = unnumbered  # the numbered ones are references
        official = [at for at in filled if self.grid.header[at] == OUTPUT]
        if outputs or neutral:
            return self._one(outputs + (official or filled) or neutral[:1], "output")
        # `target` or `reference` is the output only where nothing else could be.
        if references := self._of_kind("reference"):
            unnamed = [at for at in self.free if not self.names[at].kind and is_filled(self.cells[at])]
            words = [at for at in unnamed if not holds_labels(self.cells[at])]
            named_outputs = [
                at for at in self.free if self.names[at].kind == "output" and self.names[at].is_usual
            ]
            return self._one(references + words + named_outputs, "output")
        return None

    def references(self) -> list[int]:
        if "reference" in self.given:
            return self.given["reference"]
        plain_outputs = [at for at in self._of_kind("output") if "output" in self.grid.header[at].lower()]
        families = [self._of_kind("reference"), self._of_kind("neutral"), plain_outputs]
        families = [
            [at for at in family if self.names[at].is_usual and is_filled(self.cells[at])]
            for family in families
        ]
        # The first reference is of the clearest kind that has one, so `neutral_sentence` yields to `reference`.
        firsts = [[at for at in family if (self.names[at].number or 1) == 1] for family in families]
        first = next(filter(None, firsts), [])
        self._one([at for at in first if self.names[at].number is None], "reference")
        numbered = families[0] + families[1] or families[2]
        return first + [at for at in numbered if (self.names[at].number or 1) > 1]

    def rewrites(self) -> list[int]:
        """Every column that may hold outputs or references."""
        given = self.given.get("output", []) + self.given.get("reference", [])
        return given + self._of_kind("output", "reference", "neutral")

    def has_only_a_text(self, layout: Layout) -> bool:
        """Whether the one column of sentences has a name, such as `text`, that does not call it toxic."""
        if layout.input is None or "input" in self.given or self.names[layout.input].kind != "text":
            return False
        return not self.rewrites() and not self.unnamed_sentences(layout)

    def unnamed_sentences(self, layout: Layout) -> list[int]:
        """The columns of sentences that have no part in the table."""
        return [at for at in self._unplaced(layout) if holds_varied_sentences(self.cells[at])]

    def unnamed_rewrites(self, layout: Layout) -> list[int]:
        """The columns that have no part in the table, and resemble the inputs."""
        if layout.input is None:
            return []
        inputs = self.cells[layout.input]
        return [at for at in self._unplaced(layout) if holds_rewrites_of(self.cells[at], inputs)]

    def _unplaced(self, layout: Layout) -> list[int]:
        placed = {layout.input, layout.output, *layout.references, layout.lang, layout.id, *self.rewrites()}
        return [at for at in self.free if at not in placed]

    def refuse_doubtful(self, layout: Layout, part: Literal["input", "output"], chosen: int | None) -> None:
        """Refuse a column that was chosen by its name, where the cells of another speak for that one."""
        if chosen is None or part in self.given:
            return
        name, rivals = self.names[chosen], []
        # `source` may name a site, and `prediction` a class.
        if self.grid.header[chosen] not in _ALWAYS_TEXT and not holds_varied_sentences(self.cells[chosen]):
            rivals = self.unnamed_sentences(layout)
        # `neutral_sentence` may be the reference, beside outputs that are named after their model.
        if part == "output" and not rivals and not (name.kind == "output" and name.is_usual):
            rivals = self.unnamed_rewrites(layout)
        self._one([chosen, *rivals], part)

    def refuse_unnamed_sentences(self, layout: Layout, part: str) -> None:
        """Where no name marks this part, a column of sentences that has no other part may be meant."""
        if unnamed := self.unnamed_sentences(layout):
            name = self.grid.header[unnamed[0]]
            raise ToolkitError(
                f"{self.grid.source}: no column's name marks it as the {part}. "
                f"If it is {name!r}, pass --columns {part}={name}."
            )

    def check_given_names(self, role: Role, layout: Layout) -> None:
        """One --columns serves all of a command's tables, so a table may lack a name where that leaves no doubt."""
        main, official = _MAIN_PART[role], _OFFICIAL_NAME[_MAIN_PART[role]]
        unplaced = set(self.free) - {layout.input, layout.lang, layout.id}
        others = [at for at in unplaced if self.grid.header[at] != OUTPUT]
        has_other_sentences = any(holds_sentences(self.cells[at]) for at in others)
        has_other_words = any(
            not holds_labels(self.cells[at]) for at in set(others).difference(self.rewrites())
        )
        for part, names in self.named.items():
            missing = [name for name in names if position_of(name, self.grid.header) is None]
            if part in self.given:
                is_fault = bool(missing) and part == main == "reference" and has_other_sentences
            elif part == main:
                is_fault = not self.grid.is_plain_text and (
                    official not in self.grid.header or has_other_sentences
                )
            else:
                is_fault = part == "lang" and layout.lang is None and has_other_words
            if is_fault:
                raise ToolkitError(
                    f"{self.grid.source} has no column {missing[0]!r}, which --columns names as {part}. "
                    f"Choose from: {', '.join(self.grid.header[:20])}."
                )

    def check_columns_left_out(self, layout: Layout) -> None:
        """No column that may hold references is passed over in silence."""
        if "reference" in self.given:
            return
        rewrites = [at for at in self._of_kind("reference", "neutral") if is_filled(self.cells[at])]
        for at in rewrites + self.unnamed_sentences(layout):
            if at in layout.references:
                continue
            source, name = self.grid.source, self.grid.header[at]
            unclear = [other for other in rewrites if not self.names[other].is_usual and other != at]
            wanted = [*layout.references, at, *unclear]
            cure = f"If it holds references, pass --columns {self._as_references(wanted)}."
            if at in rewrites and not self.names[at].is_usual:
                otherwise = f"--columns {self._as_references(layout.references)}"
                raise AmbiguousColumnsError(
                    f"{source}: the column {name!r} is unclear. {cure}"
                    + (f" If not, pass {otherwise}." if layout.references else "")
                )
            note(f"Leaving out the column {name!r} of {source}. {cure}")

    def _as_references(self, positions: Sequence[int]) -> str:
        return ",".join(f"reference={self.grid.header[at]}" for at in positions)

    def _one(self, positions: Sequence[int], part: str) -> int | None:
        if len(positions) > 1:
            names = [self.grid.header[at] for at in sorted(positions)[:10]]
            cure = f"Say which with --columns {part}=NAME." if len(set(names)) > 1 else "Rename one."
            raise AmbiguousColumnsError(
                f"{self.grid.source}: the columns {' and '.join(map(repr, names))} could each be the {part}. {cure}"
            )
        return positions[0] if positions else None

    def _of_kind(self, *kinds: Kind) -> list[int]:
        """The columns with such a name, unless their cells belie it."""
        return [at for at in self.free if self.names[at].kind in kinds and self._may_hold_text(at)]

    def _may_hold_text(self, at: int) -> bool:
        if self.grid.header[at] in _ALWAYS_TEXT:
            return True
        # Beside sentences, `target` or `gold` may be an annotation, such as the group that is attacked.
        may_annotate = self.names[at].kind == "reference" and "ref" not in self.grid.header[at].lower()
        if may_annotate and holds_tags(self.cells[at]):
            others = (cells for other, cells in enumerate(self.cells) if other != at)
            if any(map(holds_varied_sentences, others)):
                return False
        if self.names[at].is_usual:
            return not holds_labels(self.cells[at])
        return holds_sentences(self.cells[at])
