"""Marking toxic words in an input, and keeping the marks and the prompt out of an output."""

from collections.abc import Collection
from typing import Any

import regex

from toolkit import Row
from toolkit.generation.text import CLOSE, OPEN, untag
from toolkit.sources import datasets
from toolkit.sources.lexicon import Lexicon
from toolkit.sources.records import DataRecord
from toolkit.sources.terms import Terms
from toolkit.system import Handle, Need
from toolkit.task.rows import normalise
from toolkit.training.leaks import drop_leaks

from .settings import LGSettings

# Whole tags, and what is left of one that has lost a bracket.
_TAG = r"[<\[]\s*/?\s*toxic\b(?:\s*[>\]])?|/?\s?\btoxic\s*[>\]]|/toxic\b"
# The paper's prompt as models paraphrase it, and the prefix that the public mT0 was tuned on.
_PARAPHRASES = (
    r"\bpay(?:ing)?\W+(?:special\W+)?attention\W+to\W+(?:the\W+)?toxic\W+words\b"
    r"|\bdetoxify\W+the\W+following\W+text\b|^\s*detoxify(?=\s*:)"
)


class Tagger(Handle[Terms]):
    """Tags with the terms that the rewriter was trained with, unless the user set others."""

    system: Any
    chunk_size = 4096

    @property
    def in_use(self) -> bool:
        return bool(self.system.rewriter.settings.tags)

    def tag(self, row: Row) -> str:
        return tag(row, self.loaded) if self.in_use else row.text

    def check(self, languages: Collection[str]) -> None:
        if self.in_use:
            self.loaded.check(languages)

    def checkpoints(self) -> list[Need]:
        return []

    def load(self) -> Terms:
        return toxic_terms(self.system.rewriter.settings)[0]

    def take_from(self, other: "Tagger") -> None:
        """The terms depend on the settings, and are quick to read again."""


def toxic_terms(settings: LGSettings) -> tuple[Terms, list[DataRecord]]:
    """The words to tag, and the record of any that were learnt from sentences."""
    if not (settings.tags and settings.spans):
        return Terms(settings.lexicon), []
    annotated = [
        (sentence, words, lang)
        for lang, split in datasets.load_splits(datasets.TOXIC_SPANS).items()
        for sentence, words in zip(split["Sentence"], split["Negative Connotations"], strict=True)
        if sentence and words
    ]
    annotated, record = drop_leaks(annotated, datasets.TOXIC_SPANS, all_of_dev=settings.all_of_dev)
    learnt: dict[str, list[str]] = {}
    for _, words, lang in annotated:
        learnt.setdefault(lang, []).extend(regex.split("[,，،、]", words))
    return Terms(settings.lexicon, learnt), [record]


def tag(row: Row, terms: Terms | Lexicon) -> str:
    """The model reads these marks as `<toxic>` and `</toxic>`. No text that a user types is one."""
    text = row.text
    for start, end in reversed(terms.find(text, row.lang)):
        text = text[:start] + OPEN + text[start:end] + CLOSE + text[end:]
    return text


def without_echoes(output: str, source: str, prompt: str) -> str:
    """Remove the prompt, its clauses and tags from an output, except what the source itself says."""
    clauses = [regex.findall(r"\w+", part) for part in (prompt, *regex.split("[,.:;]", prompt))]
    # The decoder has removed the prompt's own tag already.
    spelt = (r"\W+".join(words).replace(r"toxic\W+", r"(?:toxic\W+)?") for words in clauses if len(words) > 2)
    # A short prompt could be ordinary words, so it counts only as a label at the very start.
    label = r"\W+".join(word for word in clauses[0] if word != "toxic")
    echo = "|".join([*(rf"\b{pattern}\b" for pattern in spelt), _PARAPHRASES, rf"^{label}\s*[:：]"])

    def unless_said(match: regex.Match[str]) -> str:
        return match[0] if normalise(match[0]) in normalise(source) else " "

    def unless_typed(match: regex.Match[str]) -> str:
        if match[0].strip().lower() in source.lower():
            return match[0]
        return " " if match[0][0].isspace() else ""

    output = untag(output)
    cleaned = regex.sub(rf"(?i)(?:{echo})[\s,.:;]*", unless_said, output)
    cleaned = regex.sub(rf"(?i){_TAG}", unless_typed, cleaned)
    return output if cleaned == output else regex.sub(" {2,}", " ", cleaned).strip()
