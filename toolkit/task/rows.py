"""The task's rows and columns, and the outputs that the official scorer refuses."""

import re
import unicodedata
from typing import NamedTuple

INPUT, OUTPUT, LANG = COLUMNS = ("toxic_sentence", "neutral_sentence", "lang")

# What `pandas.read_csv` takes for a missing value, quoted or not.
MISSING_VALUES = frozenset(
    {"", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>"}
    | {"N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)
SURROGATE = re.compile("[\ud800-\udfff]")  # half a character, which UTF-8 cannot hold


class Row(NamedTuple):
    """One input. The official scorer joins on exactly these two values."""

    text: str
    lang: str


class Pair(NamedTuple):
    """A toxic sentence with one neutral rewrite."""

    toxic: str
    neutral: str
    lang: str


def normalise(text: str) -> str:
    """Letters and digits alone, folded: the form in which copies of a sentence in other data sets match."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LNM") or folded


def why_unusable(text: str) -> str | None:
    """Why this output would void the file for the official scorer, or None if it would not."""
    if not text.strip():
        return "empty"
    if text in MISSING_VALUES:
        return "read as a missing value"
    if "\0" in text:
        return "holds a NUL character"
    if SURROGATE.search(text):
        return "holds a lone surrogate"
    return None
