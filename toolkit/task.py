"""Facts of the shared task: languages, rows and column names."""

import unicodedata
from typing import NamedTuple

PARALLEL = ("am", "ar", "de", "en", "es", "hi", "ru", "uk", "zh")
NON_PARALLEL = ("it", "ja", "he", "fr", "tt", "hin")
LANGUAGES = PARALLEL + NON_PARALLEL

LANGUAGE_NAMES = {
    "am": "Amharic",
    "ar": "Arabic",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "hi": "Hindi",
    "ru": "Russian",
    "uk": "Ukrainian",
    "zh": "Chinese",
    "it": "Italian",
    "ja": "Japanese",
    "he": "Hebrew",
    "fr": "French",
    "tt": "Tatar",
    "hin": "Hinglish",
}

INPUT, OUTPUT, LANG = COLUMNS = ("toxic_sentence", "neutral_sentence", "lang")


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
