"""What a Scorer is called with, as a table: lists, arrays, pandas columns, data frames or `datasets` splits."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from toolkit.base.errors import ToolkitError
from toolkit.tables import Columns, Role, Table, parse_columns
from toolkit.tables.names import parse_name
from toolkit.tables.reading import table_of_columns
from toolkit.task.languages import check_language
from toolkit.task.rows import LANG, SURROGATE, Row


def as_table(
    inputs: Any,
    outputs: Any = None,
    references: Any = None,
    lang: Any = None,
    columns: Columns | None = None,
    *,
    has_outputs: bool = True,
) -> Table:
    """Given outputs and references replace a whole table's own. One `lang` is for a table that names none."""
    if isinstance(inputs, str) and isinstance(outputs, str):
        inputs, outputs, references = [inputs], [outputs], [references]
    needs_outputs = has_outputs and outputs is None
    if isinstance(inputs, Table):
        table = replace(inputs)
    elif (cells := _columns_of(inputs)) is not None:
        if _is_listed(lang):
            cells[LANG], lang = _each("lang", lang, len(next(iter(cells.values())))), None
        role: Role = "submission" if needs_outputs else "inputs"
        try:
            table = table_of_columns("the table", cells, lang, columns or {}, role)
        except ToolkitError as error:
            # The reader's cures are a command's options.
            raise ToolkitError(re.sub(r"--(lang|columns)\b", r"`\1`", str(error))) from None
    else:
        texts = [_text("inputs", cell) for cell in _each("inputs", inputs)]
        table = Table("the inputs", list(map(Row, texts, _languages(lang, len(texts)))))
    # A table's column of outputs may be there, and empty throughout.
    if needs_outputs and table.outputs is None and not _may_name_outputs(inputs, columns):
        raise ToolkitError("There are no outputs to score. Give them after the inputs.")

    count = len(table.rows)
    if outputs is not None:
        table.outputs = [_text("outputs", cell) for cell in _each("outputs", outputs, count)]
    if references is not None:
        table.references = [_references(cell) for cell in _each("references", references, count)]
    return table


def _columns_of(table: Any) -> dict[str, list[Any]] | None:
    """The columns of a `datasets` split, a data frame or a dictionary, or None for anything else."""
    if isinstance(table, Mapping):
        if any(hasattr(part, "column_names") for part in table.values()):
            raise ToolkitError(f"That is a whole data set. Give one of its splits: {', '.join(table)}.")
        names = list(table)
    elif hasattr(table, "column_names"):
        names = table.column_names
    elif hasattr(table, "columns"):
        names = list(table.columns)
    else:
        return None
    cells = {str(name): [_plain(cell) for cell in _each(str(name), table[name])] for name in names}
    if len(set(map(len, cells.values()))) > 1:
        sizes = ", ".join(f"{name} has {len(own):,}" for name, own in cells.items())
        raise ToolkitError(f"The columns differ in length: {sizes}. Give each an item for each row.")
    return cells


def _may_name_outputs(table: Any, columns: Columns | None) -> bool:
    kinds = {parse_name(name).kind for name in _columns_of(table) or ()}
    return "output" in parse_columns(columns or {}) or not kinds.isdisjoint(["output", "neutral"])


def _each(name: str, values: Any, count: int | None = None) -> list[Any]:
    # A set has no order in which its items could be paired with the rows.
    if not _is_listed(values) or isinstance(values, set | frozenset):
        raise ToolkitError(f"`{name}` must have an item for each row, not be one {type(values).__name__}.")
    if hasattr(values, "itertuples"):  # a loop over a data frame would give the names of its columns
        items = list(values.itertuples(index=False))
    else:
        items = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    if count is not None and len(items) != count:
        raise ToolkitError(
            f"There are {count:,} inputs and {len(items):,} `{name}`. Give one for each input."
        )
    return items


def _is_listed(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _plain(cell: Any) -> Any:
    """A list for an array, and None for the missing values of numpy and pandas."""
    if _is_listed(cell):
        return list(cell)
    return None if not isinstance(cell, str) and str(cell) in ("nan", "<NA>") else cell


def _text(name: str, cell: Any) -> str:
    cell = _plain(cell)
    if isinstance(cell, list) and len(cell) == 1:
        return _text(name, cell[0])
    if cell is not None and not isinstance(cell, str):
        raise ToolkitError(f"`{name}` must hold texts, and one is {str(cell)[:60]} ({type(cell).__name__}).")
    # No tokenizer takes half a character.
    return SURROGATE.sub("\N{REPLACEMENT CHARACTER}", str(cell or ""))


def _references(cell: Any) -> list[str]:
    texts = [_text("references", item) for item in (cell if _is_listed(cell) else [cell])]
    return [text for text in texts if text.strip()]


def _languages(lang: Any, count: int) -> list[str]:
    if lang is None:
        raise ToolkitError('The language is not given. Pass lang="en", or a code for each row.')
    written = [lang] * count if isinstance(lang, str) else _each("lang", lang, count)
    return [check_language(_text("lang", code)) for code in written]
