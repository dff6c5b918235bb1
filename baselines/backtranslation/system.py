"""Translate into English, detoxify there, and translate back."""

import re
from collections.abc import Callable, Sequence

from toolkit import Fallback, Row, Settings, System
from toolkit.generation.settings import Decoding
from toolkit.generation.text import Kept
from toolkit.handles import missing_language
from toolkit.task.languages import language

from .models import OneAtATime

_UNTRANSLATED = Fallback("empty or cut-off translation")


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

    models = OneAtATime(lambda self, lang: self.models_for(lang))

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        settings, texts = self.settings, [row.text for row in rows]
        languages = {row.lang for row in rows}
        russian = {lang for lang in languages if language(lang).base == "ru" and settings.russian}
        english = {lang for lang in languages if language(lang).base == "en"}
        # Hinglish has a model of its own. Going first and last, it leaves the others' model in memory.
        foreign = sorted(languages - russian - english, key=lambda lang: (lang != "hin", lang))

        def step(chosen: set[str], work: Callable[..., list[str]], *arguments: str) -> None:
            """Replace the texts of the rows that are in the chosen languages and have not failed."""
            live = [
                i for i, row in enumerate(rows) if row.lang in chosen and not isinstance(texts[i], Fallback)
            ]
            outputs = work([texts[index] for index in live], *arguments) if live else []
            for index, output in zip(live, outputs, strict=True):
                texts[index] = output

        step(russian, self.detoxify, settings.russian, "")
        for lang in foreign:
            step({lang}, self.translate, lang, "en")
        step({*english, *foreign}, self.detoxify, settings.model, settings.prefix)
        for lang in reversed(foreign):
            step({lang}, self.translate, "en", lang)
        return texts

    def detoxify(self, texts: list[str], model: str, prefix: str) -> list[str]:
        found = self.models.rewriter(model).rewrite(texts, self.settings.decoding, prefix=prefix)
        # A text that was kept must not be translated back, as if it had been rewritten.
        return [
            Fallback("empty or cut-off rewrite") if isinstance(best, Kept) else best for best, *_ in found
        ]

    def translate(self, texts: list[str], source: str, target: str) -> list[str]:
        if "hin" in (source, target):
            return self.translate_hinglish(texts, language(source).name, language(target).name)
        translator = self.models.rewriter(self.translator(source, target))
        if (refusal := missing_language(translator.codec, target if source == "en" else source)) is not None:
            return [refusal] * len(texts)
        prefix = self.settings.translation_prefix
        prefix = prefix.replace("{source}", language(source).name).replace("{target}", language(target).name)
        found = translator.translate(texts, self.settings.translation, source, target, prefix=prefix)
        return [text or _UNTRANSLATED for text in found]

    def translate_hinglish(self, texts: list[str], source: str, target: str) -> list[str]:
        prompts = [f"{source}:\n{text}\n\n{target}:\n" for text in texts]
        translations = []
        for reply, *_ in self.models.chat(self.settings.hinglish).complete(
            prompts, self.settings.translation
        ):
            # A causal model may go on to invent another example, which also ends its answer.
            answer, *invented = re.split(r"\n+(?:Hinglish|English):", reply.text)
            translations.append(answer if answer and (invented or not reply.cut_off) else _UNTRANSLATED)
        return translations

    def translator(self, source: str, target: str) -> str:
        if "hin" in (source, target):
            return self.settings.hinglish
        if target == "en":
            return self.settings.to_english.replace("{lang}", language(source).base)
        return self.settings.from_english.replace("{lang}", language(target).base)

    def models_for(self, lang: str) -> list[str]:
        base = language(lang).base
        if base == "ru" and self.settings.russian:
            return [self.settings.russian]
        if base == "en":
            return [self.settings.model]
        return [self.translator(lang, "en"), self.settings.model, self.translator("en", lang)]
