"""What the user says about tables that do not explain themselves: --columns, and the language."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from toolkit.base.errors import ToolkitError, unknown

PARTS = ("input", "output", "reference", "lang", "id")

# As a user gives them: "input=src,output=pred", or {"input": "src", "reference": ["first", "second"]}.
Columns = str | Mapping[str, str | Sequence[str]]
# For each of the parts, the names of its columns.
Named = dict[str, list[str]]


class Hints(NamedTuple):
    columns: Named
    lang: str | None


# A system's own code reads its training pairs without passing options on, so the hints are ambient.
_current: ContextVar[Hints | None] = ContextVar("table_hints", default=None)


def current_hints() -> Hints:
    return _current.get() or Hints({}, None)


def use_hints(columns: Columns | None = None, lang: str | None = None) -> AbstractContextManager[None]:
    """Within the block, in this thread, tables read in a role follow these. None keeps the current value."""
    outer = current_hints()
    return _following(Hints(parse_columns(columns) if columns else outer.columns, lang or outer.lang))


def without_hints() -> AbstractContextManager[None]:
    """For the tables that the user's options are not about."""
    return _following(None)


@contextmanager
def _following(hints: Hints | None) -> Iterator[None]:
    token = _current.set(hints)
    try:
        yield
    finally:
        _current.reset(token)


def parse_columns(columns: Columns) -> Named:
    """The names given for each part. A part may be given several times."""
    named: Named = {}
    for part, name in _assignments(columns):
        if part not in PARTS:
            raise unknown("key of --columns", part, PARTS)
        named.setdefault(part, []).append(name)
    return named


def _assignments(columns: Columns) -> Iterator[tuple[str, str]]:
    if not isinstance(columns, str):
        for part, names in columns.items():
            for name in [names] if isinstance(names, str) else names:
                yield part, name
        return
    for assignment in filter(str.strip, columns.split(",")):
        part, _, name = assignment.partition("=")
        if not name.strip():
            raise ToolkitError(
                f"--columns cannot read {assignment!r}. Write it as input=src,output=pred,reference=trg."
            )
        yield part.strip().lower(), name.strip()
