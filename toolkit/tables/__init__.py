"""The one table reader and writer."""

from toolkit.tables.aligning import InputsNeededError
from toolkit.tables.columns import Role
from toolkit.tables.formats import split_lines
from toolkit.tables.hints import Columns, current_hints, parse_columns, use_hints
from toolkit.tables.reading import read_table
from toolkit.tables.table import Table
from toolkit.tables.writing import format_table

__all__ = [
    "Columns",
    "InputsNeededError",
    "Role",
    "Table",
    "current_hints",
    "format_table",
    "parse_columns",
    "read_table",
    "split_lines",
    "use_hints",
]
