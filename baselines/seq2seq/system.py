"""Any encoder-decoder behind a prefix, as it is published or as `toolkit train` has tuned it."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Self

from pydantic import model_validator

from evaluation.reranker import ProtocolJudge, Reranker
from toolkit import Row, System, load_system
from toolkit.handles import Generator, missing_language
from toolkit.ranking import RankingSettings
from toolkit.sources.lexicon import load_lexicon
from toolkit.task.languages import language
from toolkit.task.rows import Pair
from toolkit.tuning import Example, Tunable, TunableSettings


class Seq2SeqSettings(TunableSettings):
    prefix: str
    prefixes: dict[str, str]
    prompt_lang: str
    rerank: bool
    ranking: RankingSettings
    then_delete: bool
    lexicon: str

    @model_validator(mode="after")
    def _has_prefix(self) -> Self:
        if self.prompt_lang not in ("native", *self.prefixes):
            raise ValueError(f"prompt_lang must be one of: {', '.join(['native', *self.prefixes])}")
        return self


class Seq2Seq(Tunable):
    settings: Seq2SeqSettings
    usage = {"prefix", "prefixes", "prompt_lang"}
    same_training = ("decoding", "rerank", "ranking", "then_delete", "lexicon", "use_trained", "stage")

    model: Generator = Generator("model", trained_as="rewriter")
    ranker = Reranker("ranking", when=lambda self: self.settings.rerank and self.settings.decoding.kept > 1)
    judge = ProtocolJudge()

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        candidates = self.candidates(rows)
        outputs = (
            self.ranker.choose(rows, candidates) if self.ranker.in_use else [pool[0] for pool in candidates]
        )
        if not self.settings.then_delete:
            return outputs
        return self.delete.submit(
            [Row(text or row.text, row.lang) for text, row in zip(outputs, rows, strict=True)]
        )

    def candidates(self, rows: Sequence[Row]) -> list[list[str]]:
        if self.model.loaded.codec.language_id("en") is not None:
            return self.candidates_by_language(rows)
        return self.model.rewrite([row.text for row in rows], [self.prefix(row.lang) for row in rows])

    def candidates_by_language(self, rows: Sequence[Row]) -> list[list[str]]:
        """NLLB must be told which language it reads and writes."""
        rewriter = self.model.loaded
        found: dict[Row, list[str]] = {}
        for lang in {row.lang for row in rows}:
            own = [row for row in rows if row.lang == lang]
            if (refusal := missing_language(rewriter.codec, lang)) is not None:
                pools: list[list[str]] = [[refusal]] * len(own)
            else:
                texts, prefix = [row.text for row in own], self.prefix(lang)
                pools = rewriter.rewrite(
                    texts, self.settings.decoding, prefix=prefix, source_lang=lang, target_lang=lang
                )
            found.update(zip(own, pools, strict=True))
        return [found[row] for row in rows]

    def prefix(self, lang: str) -> str:
        settings: Seq2SeqSettings = self.model.settings
        spoken = language(lang if settings.prompt_lang == "native" else settings.prompt_lang)
        default = settings.prefix.replace("{language}", language(lang).name)
        return settings.prefixes.get(spoken.code, settings.prefixes.get(spoken.base, default))

    def examples(self, pairs: Sequence[Pair]) -> list[Example]:
        codec = self.model.codec()
        return [
            {
                "input_ids": codec.encode(pair.toxic, self.prefix(pair.lang), pair.lang),
                "labels": codec.encode(pair.neutral, lang=pair.lang),
            }
            for pair in pairs
        ]

    def supports(self, lang: str) -> bool:
        return super().supports(lang) and (not self.settings.then_delete or self.delete.supports(lang))

    def check_setup(self, languages: Collection[str], training: bool) -> None:
        if self.settings.then_delete and not training:
            load_lexicon(self.settings.lexicon)

    @cached_property
    def delete(self) -> System:
        return load_system("delete", settings={"lexicon": self.settings.lexicon}, runtime=self.runtime)
