"""What a column's cells show it to hold, whatever its name."""

import re
from collections.abc import Sequence
from itertools import islice
from statistics import median

_LABEL = re.compile(
    r"[-+\d.,%e\s\[\]]*|true|false|yes|no|y|n|t|f|nan?|n/a|none|null|label_\d+|neutral|normal|clean"
    r"|(?:no[nt]?[-_ ]?)?(?:toxic|offensive|hate|abusive)",
    re.IGNORECASE,
)
# Two words, or two characters of a script that puts no spaces between words (Thai to Khmer, and CJK).
_SENTENCE = re.compile(r"[^\W\d_]\S{0,9}\s+\W{0,9}[^\W\d_]|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{2}")
_TAG = re.compile(r"[\w/-]*(?: [\w/-]+){0,2}")  # up to three words, without a sentence's punctuation
_SAMPLE = 200  # so many cells, and so many characters of each, show what a column holds
_MOST_CATEGORIES = 50
_ROWS_OF_A_CATEGORY = 5
_OVERLAP_OF_A_REWRITE = 0.3


def is_filled(cells: Sequence[str]) -> bool:
    return any(map(str.strip, cells))


def holds_labels(cells: Sequence[str]) -> bool:
    """Numbers, truth values or the names of toxicity's classes."""
    return is_filled(cells) and all(_LABEL.fullmatch(cell.strip()) for cell in cells)


def holds_sentences(cells: Sequence[str]) -> bool:
    # An object is metadata, whatever words it has.
    texts = (cell[:_SAMPLE] for cell in cells if cell and not cell.startswith("{"))
    return any(map(_SENTENCE.search, islice(texts, _SAMPLE))) and not holds_labels(cells)


def holds_varied_sentences(cells: Sequence[str]) -> bool:
    """Sentences, and not the same few again and again, as the names of sites or a prompt would be."""
    filled = list(filter(None, cells))
    distinct = len(set(filled))
    are_categories = distinct <= _MOST_CATEGORIES and len(filled) >= _ROWS_OF_A_CATEGORY * distinct
    return not are_categories and holds_sentences(cells)


def holds_tags(cells: Sequence[str]) -> bool:
    """Single words, or a few short names that recur, such as the groups that a comment attacks."""
    return is_filled(cells) and all(map(_TAG.fullmatch, cells)) and not holds_varied_sentences(cells)


def holds_rewrites_of(cells: Sequence[str], inputs: Sequence[str]) -> bool:
    """Whether the cells are sentences that resemble their rows' inputs, and are no mere copies of them."""
    filled = ((cell, text) for cell, text in zip(cells, inputs, strict=True) if cell.strip())
    pairs = list(islice(filled, _SAMPLE))
    if cells == inputs or not holds_sentences(cells):
        return False
    return median(_overlap(cell, text) for cell, text in pairs) >= _OVERLAP_OF_A_REWRITE


def _overlap(first: str, second: str) -> float:
    """The Dice coefficient of two texts' character trigrams."""
    one, other = _trigrams(first), _trigrams(second)
    return 2 * len(one & other) / max(1, len(one) + len(other))


def _trigrams(text: str) -> set[str]:
    text = text[:_SAMPLE].casefold()
    return {text[start : start + 3] for start in range(len(text) - 2)}
