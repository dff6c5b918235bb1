"""Tables for people and for programs. In every format, a user's text stays text."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

from evaluation.board.formats.latex import latex
from evaluation.board.formats.markdown import markdown
from evaluation.board.formats.sections import Cell, Grid, Section
from evaluation.board.formats.terminal import plain_text, print_sections
from toolkit.base.console import printable

__all__ = ["TEXT_FORMATS", "Cell", "Grid", "Section", "json_document", "print_sections", "spreadsheet"]

TEXT_FORMATS = {"table": plain_text, "markdown": markdown, "latex": latex}

_JSON_FORMAT = 1


def json_document(content: dict[str, Any]) -> str:
    return json.dumps({"format": _JSON_FORMAT, **content}, indent=2, ensure_ascii=False) + "\n"


def spreadsheet(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(_csv_cell, row) for row in [header, *rows])
    return file.getvalue()


def _csv_cell(value: str | float | None) -> str | float:
    if value is None:
        return ""
    if not isinstance(value, str):
        return round(value, 6)
    # A spreadsheet would run a cell that starts like a formula.
    is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(value)}" if is_formula else printable(value)
