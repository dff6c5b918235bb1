"""Telling a text's language with py3langid, which knows 139 of them but not Hinglish."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.base.settings import read_toml
from toolkit.sources.editions import current_edition
from toolkit.task.languages import language_code

AUTO = "auto"
UNSURE = "its language is unsure"

# How many times likelier a language of the edition is than any other, before the text is seen.
_PRIOR = 30
_SURE = 0.5  # the least probability at which a text is rewritten

# The detector's names for varieties that the task counts as one language.
_VARIETIES = {"arz": "ar", "ary": "ar", "wuu": "zh", "yue": "zh", "hbo": "he", "pcm": "en"}
_NO_LANGUAGE = "zxx"
_ADDRESSES = re.compile(r"https?://\S+|www\.\S+|[@#]\w+|<[^<>]{1,40}>|&\w+;")
_LONGEST = 2000  # more characters change nothing


class Detected(NamedTuple):
    lang: str  # the best guess
    is_sure: bool


def detect_language(text: str) -> Detected:
    """The edition's languages are expected, but a text that is plainly in another gets that one."""
    expected = current_edition().languages
    words = _ADDRESSES.sub(" ", text[:_LONGEST]).encode(errors="ignore").decode()
    if not any(map(str.isalpha, words)):
        return Detected(expected[0], False)
    if "hin" in expected and _is_hinglish(words):
        return Detected("hin", True)

    # `pt` from the detector is `pt-BR` to an edition that has only that.
    own_codes = {code.partition("-")[0]: code for code in reversed(expected)}
    weights: Counter[str] = Counter()
    for found, probability in _identifier().rank(words):
        base = found if found in own_codes else _VARIETIES.get(found, found)
        weights[own_codes.get(base, base)] += probability * (_PRIOR if base in own_codes else 1)
    [(best, weight)] = weights.most_common(1)
    code = None if best == _NO_LANGUAGE else language_code(best)
    return Detected(code or expected[0], bool(code) and weight >= _SURE * weights.total())


def _is_hinglish(text: str) -> bool:
    """Hindi in Latin letters shows in its grammatical words, however many English ones stand between them."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    latin = [word for word in words if word.isascii()]
    if 2 * len(latin) <= len(words):
        return False
    distinctive, shared = _hinglish_words()
    evidence = sum(word in distinctive for word in latin)
    support = sum(word in shared for word in latin)
    return evidence > 0 and evidence + support / 2 >= max(1, len(latin) / 8)


@cache
def _hinglish_words() -> tuple[frozenset[str], frozenset[str]]:
    lists = read_toml(Path(__file__).with_name("hinglish.toml"))
    return frozenset(lists["distinctive"].split()), frozenset(lists["shared"].split())


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
