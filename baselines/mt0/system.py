from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from evaluation.needs import ranking_needs
from evaluation.neutrality import load_neutrality
from toolkit import Fallback, Provenance, Row, Settings, System, load_system
from toolkit.generation.settings import Decoding
from toolkit.generation.text import Kept
from toolkit.ranking import Ranker, RankingSettings
from toolkit.sources.lexicon import load_lexicon
from toolkit.system import Need

if TYPE_CHECKING:
    from toolkit.generation.rewriter import Rewriter


class MT0Settings(Settings):
    model: str
    decoding: Decoding
    prefixes: dict[str, str]
    prompt_lang: str
    then_delete: bool
    ranking: RankingSettings  # chooses between the candidates, if there are several
    rerank: bool

    @model_validator(mode="after")
    def _has_prefix(self) -> Self:
        if self.prompt_lang not in ("native", *self.prefixes):
            raise ValueError(f"prompt_lang must be native, or one of {', '.join(self.prefixes)}")
        return self


class MT0(System):
    settings: MT0Settings

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        settings = self.settings
        candidates = self.candidates(rows)
        outputs = self.ranker.choose(rows, candidates) if self.reranks else [best for best, *_ in candidates]
        if settings.then_delete:
            return self.delete.submit(
                [Row(text or row.text, row.lang) for text, row in zip(outputs, rows, strict=True)]
            )
        return [Fallback("empty or cut-off rewrite") if isinstance(text, Kept) else text for text in outputs]

    def candidates(self, rows: Sequence[Row]) -> list[list[str]]:
        settings = self.settings
        langs = [row.lang if settings.prompt_lang == "native" else settings.prompt_lang for row in rows]
        return self.rewriter.rewrite(
            [row.text for row in rows], settings.decoding, prefix=[settings.prefixes[lang] for lang in langs]
        )

    def needs(self, languages: Collection[str], training: bool) -> Iterator[Need]:
        settings = self.settings
        if settings.then_delete:
            load_lexicon()
        yield Need(settings.model)
        if self.reranks:
            yield from ranking_needs(settings.ranking)

    def provenance(self) -> Provenance:
        return Provenance(ranked_by=self.settings.ranking.models if self.reranks else [])

    @property
    def reranks(self) -> bool:
        return self.settings.rerank and self.settings.decoding.kept > 1

    @property
    def chunk_size(self) -> int:
        return 128 if self.runtime.torch_device.type == "cpu" else 1024

    @cached_property
    def rewriter(self) -> "Rewriter":
        from toolkit.generation.rewriter import Rewriter

        return Rewriter(self.settings.model, self.runtime)

    @cached_property
    def ranker(self) -> Ranker:
        ranking = self.settings.ranking
        return Ranker(ranking, load_neutrality(ranking.classifier, self.runtime), self.runtime)

    @cached_property
    def delete(self) -> System:
        return load_system("delete", runtime=self.runtime)
