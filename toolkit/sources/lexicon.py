"""The toxic lexicon, and finding its terms in a text."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import ahocorasick
import regex

from toolkit.base.errors import ToolkitError
from toolkit.sources import datasets
from toolkit.tables.cells import several_texts
from toolkit.tables.formats import DELIMITED, read_grid, split_lines
from toolkit.tables.grid import Grid
from toolkit.tables.names import NoHeaderError, parse_name, position_of
from toolkit.task.languages import UNSPACED_LETTERS, check_language

# Marks that writers may leave out (Arabic and Hebrew vowels, tatweel), invisible joiners, emoji variants.
_OPTIONAL = regex.compile(
    r"(?V1)[[\p{Mn}&&[\u0591-\u05c7\u064b-\u0652\u0670]]\u0640\u00ad\u200c\u200d\ufe0f\p{Emoji_Modifier}]"
)
_MARK = regex.compile(r"\p{M}")
# Two of these in a row lie within one word. The scripts that are left out put no spaces between words.
_WITHIN_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED_LETTERS}]]{{2}}")

ANY_LANGUAGE = "und"  # the key of the terms that a file gives no language
_TERM_NAMES = ["term", "terms", "word", "words", "text", "phrase", "lemma", "lexicon"]


def load_lexicon(file: str | None = None) -> dict[str, list[str]]:
    """Each language's terms as written: the task's lexicon, a table of `lang` and `term`, or a list of words."""
    if not file:
        splits = datasets.load_splits(datasets.LEXICON)
        return {lang: [term for term in split["text"] if term] for lang, split in splits.items()}
    grid = _read_terms(Path(file).expanduser())
    term_at = next((at for name in _TERM_NAMES if (at := position_of(name, grid.header)) is not None), None)
    lang_at = next((at for at, name in enumerate(grid.header) if parse_name(name).kind == "lang"), None)
    if term_at is None:
        raise _no_term_column(file)
    terms: dict[str, list[str]] = {}
    for index, row_terms in enumerate(several_texts(grid, [term_at])):
        written = "" if lang_at is None else grid.rows[index][lang_at].strip()
        lang = check_language(written, grid.where(index)) if written else ANY_LANGUAGE
        for term in row_terms:
            terms.setdefault(lang, []).append(term.strip())
    if not terms:
        raise ToolkitError(f"The lexicon {file} has no terms. Write one on each line.")
    return terms


def _read_terms(path: Path) -> Grid:
    named = {"input": _TERM_NAMES}
    try:
        grid = read_grid(path, named)
    except NoHeaderError:
        if path.suffix.lower() not in DELIMITED:
            raise _no_term_column(str(path)) from None
        # A spreadsheet saves a bare list of words as CSV too.
        lines = split_lines(path.read_bytes(), str(path))
        grid = Grid(str(path), ["term"], [[line] for line in lines], list(range(1, len(lines) + 1)))
        grid.is_plain_text = True
    if not grid.is_plain_text:
        return grid
    for index, [line] in enumerate(grid.rows):
        if line.startswith("# "):
            grid.rows[index] = [""]
        elif re.search("[\t,;]", line.strip()):
            raise _no_term_column(grid.where(index))
    return replace(grid, header=["term"])


def _no_term_column(where: str) -> ToolkitError:
    return ToolkitError(
        f"{where}: a lexicon has one term on each line, or a header that names the columns lang and term."
    )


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

    def terms_in(self, lang: str) -> list[str]:
        """The terms that count in a language: for `pt-BR` also those of `pt`, and those of no language."""
        keys = dict.fromkeys([lang, lang.partition("-")[0], ANY_LANGUAGE])
        return [term for key in keys for term in self.terms.get(key, ())]

    def _automaton(self, lang: str) -> ahocorasick.Automaton:
        if lang not in self._automata:
            automaton = ahocorasick.Automaton(ahocorasick.STORE_LENGTH)
            for term in self.terms_in(lang):
                folded = "".join(map(_fold, term))
                automaton.add_word(" ".join(folded.split()))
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
            repeats_a_space = part == " " and bool(folded) and folded[-1] == " "
            if not repeats_a_space:
                folded.append(part)
                origin.append(index)
    return "".join(folded), [*origin, len(text)]
