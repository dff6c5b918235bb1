"""The toxic lexicon, and finding its terms in a text."""

from pathlib import Path

from toolkit import data
from toolkit.errors import ToolkitError


def load_lexicon(file: str | None = None) -> dict[str, list[str]]:
    """Each language's terms as written: the task's lexicon, or a TSV with the header `lang<TAB>term`."""
    if not file:
        splits = data.load_splits(data.LEXICON)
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
                terms.setdefault(lang, []).append(term)
            case _:
                raise ToolkitError(f"{file}, line {number}: write a language, one tab and a term.")
    return terms
