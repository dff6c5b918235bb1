"""A file's cells before they have a meaning, the names that give them one, and the limits on both."""

import re
from dataclasses import dataclass, field

from toolkit.base.errors import ToolkitError
from toolkit.task.languages import LANGUAGE_NAMES, language_code
from toolkit.task.rows import INPUT, LANG, OUTPUT

MAX_CHARACTERS = 100_000  # a cell; below the csv module's own limit
MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_BYTES = 256 << 20


_CODES = {name: code for code, english in LANGUAGE_NAMES.items() for name in (code, english.lower())}
_CODES["tat"] = "tt"  # as the Tatar contest has it
_PREFIX = f"(?:({'|'.join(_CODES)})_)?"

# Each column's names, best first: beside `text`, the data sets' `toxic` is a label.
_NAMES = {
    INPUT: (INPUT, f"{_PREFIX}toxic_(?:sentence|text|comment)", "text|sentence|input", f"{_PREFIX}toxic"),
    OUTPUT: (
        OUTPUT,
        f"{_PREFIX}neutral_(?:sentence|text|comment)",
        f"{_PREFIX}(?:neutral|detox1?|detoxified)|output|reference",
    ),
    LANG: (LANG, "language"),
}


@dataclass
class Grid:
    source: str
    header: list[str]
    rows: list[list[str]]
    places: list[int]
    quirks: list[str] = field(default_factory=list)  # what the official scorer would not read as we do


def find_columns(header: list[str]) -> dict[str, list[int]]:
    """For each task column that is there, the positions of its best name. Several are an ambiguity."""
    names = ["_".join(_words(name)) for name in header]
    found = {}
    for column, patterns in _NAMES.items():
        for pattern in patterns:
            if positions := [at for at, name in enumerate(names) if re.fullmatch(pattern, name)]:
                found[column] = positions
                break
    return found


def is_numbered_output(name: str) -> bool:
    """Whether a column's name is one such as `neutral_sentence_2`, `reference2` or pandas' `neutral.1`."""
    return bool(re.fullmatch(rf"(?:{'|'.join(_NAMES[OUTPUT])}|ref)[_.]?\d+", "_".join(_words(name))))


def named_language(name: str) -> str | None:
    """The language in a column's name, such as `en_toxic_comment`."""
    return language_code(_words(name)[0])


def _words(name: str) -> list[str]:
    return re.split(r"[\s_-]+", name.strip().lower())


def no_header(source: str, found: str) -> ToolkitError:
    return ToolkitError(
        f"{source} has no column of toxic sentences: it begins {found[:80]!r}. "
        f"Name the columns {INPUT}, {OUTPUT} and {LANG} in a header row."
    )


def check_size(source: str, *, size: int = 0, rows: int = 0, cells: int = 0) -> None:
    for count, limit, words in (
        (size, MAX_BYTES, f"{MAX_BYTES >> 20} MB, unpacked"),
        (rows, MAX_ROWS, f"{MAX_ROWS:,} rows"),
        (cells, MAX_CELLS, f"{MAX_CELLS:,} cells"),
    ):
        if count > limit:
            raise ToolkitError(f"{source} is over the limit of {words}. Split it into smaller files.")
