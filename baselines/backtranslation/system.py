import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from toolkit import Fallback, Row, Settings, System
from toolkit.generation.settings import Decoding
from toolkit.generation.text import Kept
from toolkit.system import Need
from toolkit.task.languages import LANGUAGE_NAMES


class BacktranslationSettings(Settings):
    model: str
    prefix: str
    to_english: str
    from_english: str
    translation_prefix: str
    russian: str
    hinglish: str
    decoding: Decoding
    translation: Decoding


class Backtranslation(System):
    settings: BacktranslationSettings
    chunk_size = 2048  # each chunk loads every model anew
    loaded: tuple[type, str, Any] | None = None

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        settings, texts = self.settings, [row.text for row in rows]
        langs = sorted({row.lang for row in rows})
        direct = {"ru"} if settings.russian else set()
        # Hinglish has a model of its own. Going first and last, it leaves the others' model in memory.
        foreign = sorted(set(langs) - direct - {"en"}, key=lambda lang: (lang != "hin", lang))

        def stage(chosen: set[str], work: Any, *arguments: Any) -> None:
            """Replace the texts of the rows that are in the chosen languages and have not failed."""
            live = [
                i for i, row in enumerate(rows) if row.lang in chosen and not isinstance(texts[i], Fallback)
            ]
            if live:
                for index, text in zip(live, work([texts[index] for index in live], *arguments), strict=True):
                    texts[index] = text

        stage(direct, self.detoxify, settings.russian, "")
        for lang in foreign:
            stage({lang}, self.translate, settings.to_english.replace("{lang}", lang), lang, "en")
        stage({"en", *foreign}, self.detoxify, settings.model, settings.prefix)
        for lang in reversed(foreign):
            stage({lang}, self.translate, settings.from_english.replace("{lang}", lang), "en", lang)
        return texts

    def needs(self, languages: Collection[str], training: bool) -> Iterator[Need]:
        settings = self.settings
        for lang in languages:
            if lang == "ru" and settings.russian:
                yield Need(settings.russian)
                continue
            yield Need(settings.model)
            if lang == "hin":
                yield Need(settings.hinglish)
            elif lang != "en":
                yield Need(settings.to_english.replace("{lang}", lang))
                yield Need(settings.from_english.replace("{lang}", lang))

    def detoxify(self, texts: list[str], model: str, prefix: str) -> list[str]:
        from toolkit.generation.rewriter import Rewriter

        found = self.load(Rewriter, model).rewrite(texts, self.settings.decoding, prefix=prefix)
        return [
            Fallback("empty or cut-off rewrite") if isinstance(best, Kept) else best for best, *_ in found
        ]

    def translate(self, texts: list[str], model: str, source: str, target: str) -> list[str]:
        from toolkit.generation.chat import Chat
        from toolkit.generation.rewriter import Rewriter

        decoding, failed = self.settings.translation, Fallback("empty or cut-off translation")
        source_name, target_name = LANGUAGE_NAMES[source], LANGUAGE_NAMES[target]
        if "hin" in (source, target):
            prompts = [f"{source_name}:\n{text}\n\n{target_name}:\n" for text in texts]
            translations = []
            for reply, *_ in self.load(Chat, self.settings.hinglish).complete(prompts, decoding):
                # A causal model may go on to invent another example, which also ends its answer.
                answer, *invented = re.split(r"\n+(?:Hinglish|English):", reply.text)
                translations.append(answer if answer and (invented or not reply.cut_off) else failed)
            return translations
        prefix = self.settings.translation_prefix.replace("{source}", source_name).replace(
            "{target}", target_name
        )
        found = self.load(Rewriter, model).translate(texts, decoding, source, target, prefix=prefix)
        return [text or failed for text in found]

    def load(self, kind: type, name: str) -> Any:
        """One model is in memory at a time."""
        from toolkit.models.loading import free_memory

        if self.loaded is None or self.loaded[:2] != (kind, name):
            self.loaded = None
            free_memory()
            self.loaded = (kind, name, kind(name, self.runtime))
        return self.loaded[2]
