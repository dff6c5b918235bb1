"""The sentences of a result, and the form in which they are compared."""

import csv
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from operator import itemgetter

import numpy as np

from evaluation.board.results import Result
from toolkit.base.errors import ToolkitError
from toolkit.results.folder import SUBMISSION
from toolkit.task.rows import INPUT, OUTPUT


@dataclass
class Texts:
    """One language's sentences, in the order of the result's row scores."""

    lang: str
    inputs: tuple[str, ...]
    outputs: list[str]

    @cached_property
    def folded_inputs(self) -> list[str]:
        return _folded_inputs(self.inputs)

    @cached_property
    def folded_outputs(self) -> list[str]:
        return fold(self.outputs)


def read_texts(result: Result) -> dict[str, Texts]:
    """The toolkit wrote the table, so it needs none of the checks that take most of `read_table`'s time."""
    try:
        with (result.folder / SUBMISSION).open(encoding="utf-8", newline="") as file:
            header, *lines = csv.reader(file, delimiter="\t")
        input_of, output_of = itemgetter(header.index(INPUT)), itemgetter(header.index(OUTPUT))
        found = {}
        for lang, rows in result.rows.items():
            own = [lines[place] for place in rows.places.tolist()]
            found[lang] = Texts(lang, tuple(map(input_of, own)), list(map(output_of, own)))
    except (csv.Error, ValueError, IndexError):
        raise ToolkitError(
            f"The scores in {result.folder} do not fit its table. Run `toolkit score` on it."
        ) from None
    return found


def fold(texts: Sequence[str]) -> list[str]:
    """Each text's letters and digits alone, without case or accents.

    A board has hundreds of thousands of outputs, so they are folded as one string, with NUL between them.
    """
    if not texts:
        return []
    joined = "\0".join([text.replace("\0", "") for text in texts])
    codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
    present = np.flatnonzero(np.bincount(codes))
    folded = np.zeros(present[-1] + 1 if len(present) else 1, "<u4")
    folded[present] = [_folded_code(code) for code in present.tolist()]
    kept = folded[codes]
    return kept[(kept != 0) | (codes == 0)].tobytes().decode("utf-32-le").split("\0")


@cache
def _folded_code(code: int) -> int:
    """The code of a character's plain letter or digit, or 0 if it is neither."""
    if not chr(code).isalnum():
        return 0
    plain = unicodedata.normalize("NFKD", chr(code)).casefold()
    letters = [char for char in plain if char.isalnum()]
    return ord(letters[0]) if len(letters) == 1 else code


# The entries of a board share their inputs.
_folded_inputs = lru_cache(maxsize=64)(fold)
