import logging
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from toolkit import Row, Settings, System
from toolkit.sources.lexicon import load_lexicon


class DeleteSettings(Settings):
    lexicon: str


class Delete(System):
    settings: DeleteSettings
    chunk_size = 4096

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        return [self.delete(row) for row in rows]

    def delete(self, row: Row) -> str:
        if row.lang == "zh":
            return "".join(word for word in self.segmenter.cut(row.text) if word not in self.terms)
        return " ".join(word for word in re.split(r"\s+", row.text) if word.lower() not in self.terms)

    @cached_property
    def terms(self) -> set[str]:
        """All languages' terms in one pool, as written: one with a capital letter never matches."""
        return {term for terms in load_lexicon(self.settings.lexicon or None).values() for term in terms}

    @cached_property
    def segmenter(self) -> Any:
        import jieba

        jieba.setLogLevel(logging.WARNING)
        return jieba
