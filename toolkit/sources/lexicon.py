"""The toxic lexicon, and finding its terms in a text."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import ahocorasick
import regex

from toolkit.base.errors import ToolkitError, unknown
from toolkit.sources import datasets
from toolkit.task.languages import LANGUAGES, language_code

# Marks that writers may leave out (Arabic and Hebrew vowels, tatweel), invisible joiners, emoji variants.
_OPTIONAL = regex.compile(
    r"(?V1)[[\p{Mn}&&[\u0591-\u05c7\u064b-\u0652\u0670]]\u0640\u00ad\u200c\u200d\ufe0f\p{Emoji_Modifier}]"
)
_MARK = regex.compile(r"\p{M}")
# Two of these in a row lie within one word. Chinese and Japanese put no spaces between words.
_WITHIN_WORD = regex.compile(r"(?V1)[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}ー\u3099\u309a]]{2}")


def load_lexicon(file: str | None = None) -> dict[str, list[str]]:
    """Each language's terms as written: the task's lexicon, or a TSV with the header `lang<TAB>term`."""
    if not file:
        splits = datasets.load_splits(datasets.LEXICON)
        return {lang: [term for term in split["text"] if term] for lang, split in splits.items()}
    try:
        header, *lines = Path(file).expanduser().read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise ToolkitError(f"Cannot read the lexicon {file} ({error}). Name a UTF-8 TSV file.") from None
    if header.split() != ["lang", "term"]:
        raise ToolkitError(f"{file} must start with the header `lang<TAB>term`. Add that line.")
    terms: dict[str, list[str]] = {}
    for number, line in enumerate(lines, start=2):
        match [cell.strip() for cell in line.strip().split("\t")]:
            case [""]:
                continue
            case [lang, term]:
                if not (code := language_code(lang)):
                    raise unknown(f"language in {file}, line {number}:", lang, LANGUAGES)
                terms.setdefault(code, []).append(term)
            case _:
                raise ToolkitError(f"{file}, line {number}: write a language, one tab and a term.")
    return terms


class Lexicon:
    """Finds whole terms and phrases, whatever their case, Unicode form or spacing."""

    def __init__(self, terms: Mapping[str, Iterable[str]]) -> None:
        self.terms = terms
        self._automata: dict[str, ahocorasick.Automaton] = {}

    def find(self, text: str, lang: str) -> list[tuple[int, int]]:
        """Half-open spans of `text`, in order and disjoint: the leftmost match, and there the longest."""
        automaton = self._automaton(lang)
        if not len(automaton):
            return []
        folded, origin = _fold_with_origins(text)

        def is_edge(at: int) -> bool:
            if at in (0, len(folded)):
                return True
            inside_character = origin[at - 1] == origin[at] or _MARK.match(folded, at)
            return not (inside_character or _WITHIN_WORD.match(folded, at - 1))

        found = ((last + 1 - length, last + 1) for last, length in automaton.iter(folded))
        spans: list[tuple[int, int]] = []
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            if (not spans or origin[start] >= spans[-1][1]) and is_edge(start) and is_edge(end):
                spans.append((origin[start], origin[end]))
        return spans

    def _automaton(self, lang: str) -> ahocorasick.Automaton:
        if lang not in self._automata:
            automaton = ahocorasick.Automaton(ahocorasick.STORE_LENGTH)
            for term in self.terms.get(lang, ()):
                automaton.add_word(" ".join("".join(map(_fold, term)).split()))
            automaton.make_automaton()
            self._automata[lang] = automaton
        return self._automata[lang]


@cache
def _fold(char: str) -> str:
    if char.isspace():
        return " "
    return _OPTIONAL.sub("", unicodedata.normalize("NFKD", char).casefold()).replace("’", "'")


def _fold_with_origins(text: str) -> tuple[str, list[int]]:
    """The folded text, and the index in `text` of each of its characters and of its end."""
    folded: list[str] = []
    origin: list[int] = []
    for index, char in enumerate(text):
        for part in _fold(char):
            if part != " " or folded[-1:] != [" "]:
                folded.append(part)
                origin.append(index)
    return "".join(folded), [*origin, len(text)]
