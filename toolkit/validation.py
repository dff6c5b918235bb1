"""Whether the official scorer will take a submission."""

import re

# What `pandas.read_csv` takes for a missing value, quoted or not.
MISSING_VALUES = frozenset(
    {"", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>"}
    | {"N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def voids(text: str) -> str | None:
    """Why this output would void the file for the official scorer, or None if it would not."""
    if not text.strip():
        return "empty"
    if text in MISSING_VALUES:
        return "read as a missing value"
    if "\0" in text:
        return "holds a NUL character"
    if _SURROGATE.search(text):
        return "holds a lone surrogate"
    return None
