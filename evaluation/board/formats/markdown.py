"""Sections as Markdown with GitHub's tables."""

import re
from collections.abc import Sequence

from evaluation.board.formats.sections import Cell, Grid, Section
from toolkit.base.console import printable

# An underscore within a word is no emphasis. The last three would start a link.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|@")


def markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        blocks.append(f"## {escape(section.title)}")
        if section.signature:
            blocks.append(f"Signature: {escape(section.signature)}")
        for grid in section.grids:
            if grid.caption:
                blocks.append(f"### {escape(grid.caption)}")
            blocks.append(_table(grid))
        if notes := [*section.explanations().values(), *section.all_notes()]:
            blocks.append("\n".join(f"- {escape(note)}" for note in notes))
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text))


def _table(grid: Grid) -> str:
    header, *rows = ([_cell(cell) for cell in row] for row in [grid.header, *grid.rows])
    alignment = [":--" if column == grid.name_column else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, alignment, *rows])


def _cell(cell: Cell) -> str:
    text = f"**{escape(cell.text)}**" if cell.bold else escape(cell.text)
    return f"{text} *({escape(', '.join(cell.marks))})*" if cell.marks else text
