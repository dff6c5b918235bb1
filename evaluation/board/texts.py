"""The sentences of a result, and the form in which they are compared."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evaluation.board.results import Result
from toolkit.base.errors import ToolkitError
from toolkit.results.folder import SUBMISSION
from toolkit.task.rows import INPUT, OUTPUT

_BLOCK_BYTES = 16 << 20  # a row must fit into one block of the file

# What `fold` makes of each character, filled in as characters are met.
_UNSEEN, _DROPPED = sys.maxunicode + 1, sys.maxunicode + 2
_FOLDED_CODES = np.full(sys.maxunicode + 1, _UNSEEN, "<u4")


@dataclass
class Column:
    """One language's inputs or outputs, in the order of the result's row scores."""

    texts: list[str]

    @cached_property
    def folded(self) -> list[str]:
        return fold(self.texts)


@dataclass
class Texts:
    lang: str
    inputs: Column
    outputs: Column


class TextReader:
    """Reads the sentences of results. Those that have the same rows share one copy of the inputs."""

    def __init__(self) -> None:
        self._inputs: dict[tuple[str, bytes], Column] = {}

    def read(self, result: Result) -> dict[str, Texts]:
        keys = {lang: (lang, rows.keys.tobytes()) for lang, rows in result.rows.items()}
        if not self._inputs.keys() >= set(keys.values()):
            for lang, inputs in _read_column(result, INPUT).items():
                self._inputs.setdefault(keys[lang], inputs)
        outputs = _read_column(result, OUTPUT)
        return {lang: Texts(lang, self._inputs[key], outputs[lang]) for lang, key in keys.items()}


def _read_column(result: Result, name: str) -> dict[str, Column]:
    """The toolkit wrote the table, so it needs none of the checks that take most of `read_table`'s time."""
    from pyarrow import ArrowException, csv

    try:
        table = csv.read_csv(
            result.folder / SUBMISSION,
            csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
            csv.ParseOptions(delimiter="\t", newlines_in_values=True),
            csv.ConvertOptions(include_columns=[name], column_types={name: "string"}),
        )
        cells = np.array(table[name].to_pylist(), object)
        return {lang: Column(cells[rows.places].tolist()) for lang, rows in result.rows.items()}
    except (ArrowException, IndexError):
        raise ToolkitError(
            f"The scores in {result.folder} do not fit its table. Run `toolkit score` on it."
        ) from None


def fold(texts: Sequence[str]) -> list[str]:
    """Each text's letters and digits alone, without case or accents.

    A board has hundreds of thousands of outputs, so they are folded as one string, with NUL between them.
    """
    if not texts:
        return []
    joined = "\0".join(texts)
    if joined.count("\0") >= len(texts):
        joined = "\0".join(text.replace("\0", "") for text in texts)
    codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
    folded = _FOLDED_CODES.take(codes)
    if (folded == _UNSEEN).any():
        for code in np.unique(codes[folded == _UNSEEN]).tolist():
            _FOLDED_CODES[code] = _folded_code(chr(code))
        folded = _FOLDED_CODES.take(codes)
    return folded.compress(folded != _DROPPED).tobytes().decode("utf-32-le").split("\0")


def _folded_code(char: str) -> int:
    """The code of a character's plain letter or digit."""
    if not char.isalnum():
        return 0 if char == "\0" else _DROPPED
    letters = [part for part in unicodedata.normalize("NFKD", char).casefold() if part.isalnum()]
    return ord(letters[0] if len(letters) == 1 else char)
