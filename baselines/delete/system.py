"""Drop every word that the lexicon lists."""

import logging
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

from toolkit import LANGUAGES, Row, Settings, System
from toolkit.sources.lexicon import ANY_LANGUAGE, Lexicon, load_lexicon
from toolkit.task.languages import language

# Scripts without spaces between words. Japanese is left out, as it is in the official baseline.
_UNSPACED = {"Hans", "Hant", "Khmr", "Laoo", "Mymr", "Thai", "Tibt"}


class DeleteSettings(Settings):
    lexicon: str


class Delete(System):
    settings: DeleteSettings
    chunk_size = 4096
    for_other_languages = "Give it a list of toxic words with --set lexicon=FILE."

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        return [self.delete(row) for row in rows]

    def delete(self, row: Row) -> str:
        spoken = language(row.lang)
        if spoken.base == "zh":
            return "".join(word for word in self.segmenter.cut(row.text) if word not in self.pool)
        if spoken.script in _UNSPACED:
            return self.delete_within_words(row)
        return " ".join(word for word in re.split(r"\s+", row.text) if word.lower() not in self.pool)

    def delete_within_words(self, row: Row) -> str:
        text = row.text
        for start, end in reversed(self.lexicon.find(text, row.lang)):
            text = text[:start] + text[end:]
        return " ".join(text.split())

    @cached_property
    def languages(self) -> Collection[str]:
        """The task's languages share one pool of terms. Any other needs terms of its own."""
        own = self.lexicon.terms if self.settings.lexicon else {}
        if ANY_LANGUAGE in own:
            return ()
        return list(dict.fromkeys([*LANGUAGES, *(language(lang).base for lang in own)]))

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(load_lexicon(self.settings.lexicon))

    @cached_property
    def pool(self) -> set[str]:
        """All languages' terms. The official baseline takes its own as written, so some never match."""
        terms = {term for own in self.lexicon.terms.values() for term in own}
        return terms | {term.lower() for term in terms} if self.settings.lexicon else terms

    @cached_property
    def segmenter(self) -> Any:
        import jieba

        jieba.setLogLevel(logging.WARNING)
        return jieba
