"""The one table reader and writer."""

from toolkit.tables.table import Table, format_table, read_table

__all__ = ["Table", "format_table", "read_table"]
