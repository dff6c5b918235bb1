"""What a column's name says about its content."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from toolkit.base.errors import ToolkitError
from toolkit.tables.hints import Named
from toolkit.task.languages import LANGUAGES, language_code
from toolkit.task.rows import INPUT, LANG, OUTPUT

# A "neutral" column is the output in a submission and a reference elsewhere. A "text" is any sentence.
Kind = Literal["output", "reference", "neutral", "toxic", "input", "text", "lang", "id"]

# Of a name's words, the one that stands first here decides: `predicted_neutral_text` is an output.
_WORDS: dict[Kind, str] = {
    "output": "output prediction pred predicted hypothesis hypotheses hyp hypo generated generation candidate",
    "reference": "reference ref target trg tgt gold groundtruth expected",
    "neutral": "neutral nontoxic detox detoxed detoxified detoxification rewrite rewritten paraphrase",
    "toxic": "toxic",
    "input": "input source src original orig",
    "text": "text sentence comment tweet message",
}
_KIND_OF_WORD = {
    form: kind for kind, words in _WORDS.items() for word in words.split() for form in (word, f"{word}s")
}
_LANGUAGE_NAME = re.compile(r"(?:lang|language)(?:_code|_id)?|locale")
_ID_NAME = re.compile(r"(?:(?:sample|sentence|text|comment|row|example|item)_)?id|uid|idx")
# These are languages' codes too, but not in `is_toxic`, `id_text` or `mt_output`.
_NOT_LANGUAGES = {"an", "as", "be", "id", "is", "lang", "ml", "mt", "my", "no", "or", "so", "to"}
_LONGEST_NAME = 80


class Name(NamedTuple):
    kind: Kind | None = None
    is_usual: bool = False  # whether all of its words are known, unlike in `mt0_output` or `reference_notes`
    number: int | None = None  # as in `ref2`
    lang: str | None = None  # as in `en_toxic_comment`


@lru_cache(maxsize=1024)
def parse_name(written: str) -> Name:
    if len(written) > _LONGEST_NAME:
        return Name()
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", written.strip()).lower()
    name = re.sub(r"[\s_-]+", "_", name)
    if _LANGUAGE_NAME.fullmatch(name):
        return Name("lang", is_usual=True)
    if _ID_NAME.fullmatch(name):
        return Name("id", is_usual=True)

    name = re.sub(r"(?<![a-z])(?:non|not)_toxic", "nontoxic", name).replace("ground_truth", "groundtruth")
    number = None
    # pandas calls the second of two equal names `neutral.1`.
    if numbered := re.fullmatch(r"(.*?)(_|\.|)([0-9]+)", name):
        name, number = numbered[1], int(numbered[3]) + (1 if numbered[2] == "." else 0)
    words = name.split("_")
    kinds = {_KIND_OF_WORD.get(word) for word in words}
    if "reference" in kinds and "output" in name:  # `gold_output` is a reference
        kinds = {_KIND_OF_WORD.get(word) for word in words if not word.startswith("output")}
    kind = next((kind for kind in _WORDS if kind in kinds), None)
    if not kind:
        return Name()
    unknown = [word for word in words if word not in _KIND_OF_WORD]
    lang = evident_language(unknown[0]) if len(unknown) == 1 else None
    return Name(kind, not unknown or bool(lang), number, lang)


def evident_language(word: str) -> str | None:
    """The language that a word can only mean. Almost any three letters are the code of some language."""
    word = word.strip().lower()
    if word in _NOT_LANGUAGES or not word.isalpha():
        return None
    code = language_code(word)
    if code in LANGUAGES or (code and len(code) == 2 and len(word) != 3):
        return code
    return None


def position_of(name: str, header: Sequence[str]) -> int | None:
    """Where the header has a name that the user gave: as written, or else in another case."""
    if name in header:
        return header.index(name)
    folded = [cell.strip().casefold() for cell in header]
    return folded.index(name.casefold()) if name.casefold() in folded else None


def count_known_names(cells: Sequence[str], named: Named) -> int:
    """How many of a line's cells are names of columns, or 0 if none of them names a column of sentences."""
    given = {position_of(name, cells) for names in named.values() for name in names} - {None}
    parsed = dict(enumerate(map(parse_name, cells)))
    usual = {at for at, name in parsed.items() if name.is_usual}
    # `my_toxic_text` is a name, and "my toxic text" is a sentence.
    compound = {
        at for at, name in parsed.items() if name.kind and re.fullmatch(r"\w+_\w+", cells[at].strip())
    }
    if given or any(parsed[at].kind not in ("lang", "id") for at in usual | compound):
        return len(given | usual | compound)
    return 0


class NoHeaderError(ToolkitError):
    """A table names no column of sentences."""


def no_header(source: str, found: str) -> NoHeaderError:
    return NoHeaderError(
        f"{source} has no column of toxic sentences: it begins {found[:80]!r}. Say which it is with "
        f"--columns input=NAME, or name the columns {INPUT}, {OUTPUT} and {LANG} in a header row."
    )
