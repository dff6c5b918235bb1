"""Sections as LaTeX tables, which need only booktabs and compile with any engine."""

import re
import unicodedata
from collections.abc import Sequence

from evaluation.board.formats.sections import ARROWS, Cell, Grid, Section
from toolkit.base.console import printable

_COMMANDS = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\`{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, these two would be read as part of the line break before it.
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    "±": r"$\pm$",
    "↑": r"$^{\uparrow}$",
    "↓": r"$^{\downarrow}$",
}
_SYMBOLS = {"~": r"\sim", "°": r"\circ", "†": r"\dagger", "‡": r"\ddagger"}

# What pdfLaTeX sets in its default font encoding: Latin letters with these accents, and a few more signs.
_ACCENTED_LETTER = re.compile("[A-Za-z][\u0300\u0301\u0302\u0303\u0308\u030c\u0327]")
_LATIN_SIGNS = "ßæÆœŒøØåÅłŁıİğĞżŻ¡¿“”‘’…—"
_OTHER_SCRIPT = r"\otherscript"
_OTHER_SCRIPT_DEFINITION = (
    "% pdfLaTeX prints the codes of characters from other scripts. XeLaTeX and LuaLaTeX print the characters.\n"
    rf"\DeclareRobustCommand{{{_OTHER_SCRIPT}}}[2]{{\ifdefined\Umathcode#1\else{{\tiny U+#2}}\fi}}"
)
_LONGEST_UNBROKEN_NAME = 45


def latex(sections: Sequence[Section]) -> str:
    tables = [_table(section, grid) for section in sections for grid in section.grids]
    preamble = [r"% Needs \usepackage{booktabs}."]
    if any(_OTHER_SCRIPT in table for table in tables):
        preamble.append(_OTHER_SCRIPT_DEFINITION)
    return "\n\n".join([*preamble, *tables]) + "\n"


def _table(section: Section, grid: Grid) -> str:
    symbols = {mark: _SYMBOLS.get(symbol, symbol) for mark, symbol in section.symbols().items()}
    header, *rows = (
        " & ".join(_cell(cell, symbols) for cell in row) + r" \\" for row in [grid.header, *grid.rows]
    )
    for index in grid.rules_before:
        rows[index] = "\\midrule\n" + rows[index]
    lines = [f"% {printable(section.signature)}"] if section.signature else []
    lines += [
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{{_alignment(grid)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{_caption(section, grid, symbols)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _alignment(grid: Grid) -> str:
    columns = ["r"] * len(grid.header)
    longest_name = max(len(row[grid.name_column].text) for row in grid.rows)
    columns[grid.name_column] = "l" if longest_name <= _LONGEST_UNBROKEN_NAME else r"p{0.35\linewidth}"
    return "".join(columns)


def _cell(cell: Cell, symbols: dict[str, str]) -> str:
    text = _escape(cell.text)
    if cell.text.endswith(ARROWS):  # the arrow hangs into the margin, so that the figures line up
        text = rf"{_escape(cell.text[:-1])}\makebox[0pt][l]{{{_escape(cell.text[-1])}}}"
    if cell.bold:
        text = rf"\textbf{{{text}}}"
    return text + _superscript([symbols[mark] for mark in cell.marks])


def _caption(section: Section, grid: Grid, symbols: dict[str, str]) -> str:
    sentences = [
        _escape(f"{text.rstrip('.')}.") for text in (section.title, grid.note or grid.caption) if text
    ]
    for mark, explanation in section.explanations().items():
        symbol = _superscript([symbols[mark]]) if mark in symbols else ""
        sentences.append(f"{symbol}{_escape(explanation)}.")
    return " ".join([*sentences, *map(_escape, section.notes)])


def _superscript(symbols: list[str]) -> str:
    return "$^{" + "".join(f"{{{symbol}}}" for symbol in symbols) + "}$" if symbols else ""


def _escape(text: str) -> str:
    # Two hyphens would become a dash.
    parts = re.split("(?<=-)(?=-)", unicodedata.normalize("NFC", printable(text)))
    return "{}".join("".join(map(_character, part)) for part in parts)


def _character(char: str) -> str:
    if char in _COMMANDS:
        return _COMMANDS[char]
    is_accented = char <= "ž" and _ACCENTED_LETTER.fullmatch(unicodedata.normalize("NFD", char))
    if char.isascii() or is_accented or char in _LATIN_SIGNS:
        return char
    return f"{_OTHER_SCRIPT}{{{char}}}{{{ord(char):04X}}}"
