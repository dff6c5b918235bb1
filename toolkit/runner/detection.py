"""Telling a text's language with py3langid, which knows 139 of them but not Hinglish."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import regex

from toolkit.base.settings import read_toml
from toolkit.sources.editions import current_edition
from toolkit.task.languages import language_code

AUTO = "auto"
UNSURE = "its language is unsure"

# How many times likelier a language of the edition is than any other, before the text is seen.
_PRIOR = 30
_SURE = 0.5  # the least probability at which a text is rewritten
_HINDI_SHARE = 1 / 8  # of the words, for Hinglish against a rival

# The detector's names for varieties that the task counts as one language.
_VARIETIES = {"arz": "ar", "ary": "ar", "wuu": "zh", "yue": "zh", "hbo": "he", "pcm": "en"}
_NO_LANGUAGE = "zxx"
_ADDRESSES = regex.compile(r"https?://\S+|www\.\S+|[@#]\w+|<[^<>]{1,40}>|&\w+;")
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
    ranking = _identifier().rank(words)
    if "hin" in expected and _is_hinglish(words, has_rival=ranking[0][1] >= _SURE):
        return Detected("hin", True)

    # `pt` from the detector is `pt-BR` to an edition that has only that.
    own_codes = {code.partition("-")[0]: code for code in reversed(expected)}
    weights: Counter[str] = Counter()
    for found, probability in ranking:
        base = found if found in own_codes else _VARIETIES.get(found, found)
        weights[own_codes.get(base, base)] += probability * (_PRIOR if base in own_codes else 1)
    [(best, weight)] = weights.most_common(1)
    code = None if best == _NO_LANGUAGE else language_code(best)
    return Detected(code or expected[0], bool(code) and weight >= _SURE * weights.total())


def _is_hinglish(text: str, has_rival: bool) -> bool:
    """Hindi in Latin letters shows in its grammatical words, however many English ones stand between them.

    More of them are needed where the detector has a rival: another language of which it is fairly sure.
    """
    words = regex.findall(r"[\p{L}\p{M}]+", text.lower())
    latin = [word for word in words if word.isascii()]
    if 2 * len(latin) <= len(words):
        return False
    lists = _hinglish_words()
    telling = lists["distinctive"] if has_rival else lists["distinctive"] | lists["particles"]
    strong = sum(word in telling for word in latin)
    weak = sum(word in lists["shared"] and word not in telling for word in latin)
    needed = max(2, len(latin) * _HINDI_SHARE) if has_rival else 1
    return strong > 0 and strong + weak / 2 >= needed


@cache
def _hinglish_words() -> dict[str, frozenset[str]]:
    lists = read_toml(Path(__file__).with_name("hinglish.toml"))
    return {name: frozenset(words.split()) for name, words in lists.items()}


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
