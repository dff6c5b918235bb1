"""Prompt a chat model with an instruction, example pairs, and the lexicon's terms in the text."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from toolkit import Fallback, Provenance, Row, System
from toolkit.lexicon import Lexicon, load_lexicon
from toolkit.task import LANGUAGE_NAMES, Pair

from .replies import CUT_OFF, rewrite_in
from .settings import LLMSettings

if TYPE_CHECKING:
    from toolkit.generation.chat import Chat, Messages

    from .endpoint import Endpoint
    from .examples import Examples


class LLM(System):
    settings: LLMSettings

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        endpoint = self.endpoint  # a missing key shows before any model loads
        shown = self.examples.choose(rows) if self.examples else [[] for _ in rows]
        prompts = [self.prompt(row, pairs) for row, pairs in zip(rows, shown, strict=True)]
        if endpoint:
            replies = endpoint.complete(prompts)
        else:
            found = self.chat.complete(prompts, self.settings.decoding)
            replies = [Fallback(CUT_OFF) if best.cut_off else best.text for best, *_ in found]
        return [rewrite_in(reply, row.text) for reply, row in zip(replies, rows, strict=True)]

    def prompt(self, row: Row, pairs: Sequence[Pair]) -> "Messages":
        """The pairs as earlier turns. The instruction opens the first, since Gemma has no system turn."""
        messages = []
        for pair in pairs:
            messages.append({"role": "user", "content": self.question(pair.toxic, pair.lang)})
            messages.append({"role": "assistant", "content": pair.neutral})
        messages.append({"role": "user", "content": self.question(row.text, row.lang)})
        instruction = self.settings.instructions.get(row.lang, self.settings.instructions["default"])
        instruction = instruction.replace("{language}", LANGUAGE_NAMES[row.lang])
        messages[0]["content"] = f"{instruction}\n\n{messages[0]['content']}"
        return messages

    def question(self, text: str, lang: str) -> str:
        terms = dict.fromkeys(text[start:end] for start, end in self.lexicon.find(text, lang))
        return (f"Words that may be rude: {', '.join(terms)}\n" if terms else "") + f"Text: {text}"

    def provenance(self) -> Provenance:
        # `has_seen` stays false: nothing is fitted, and a row's own pair never reaches its prompt.
        records = self.examples.records if self.examples else []
        return Provenance(trained_on=[record.model_dump() | {"use": "prompt examples"} for record in records])

    @property
    def chunk_size(self) -> int:
        return max(128, 8 * self.settings.concurrency)

    @cached_property
    def examples(self) -> "Examples | None":
        from .examples import Examples

        return (
            None
            if self.settings.examples == "none"
            else Examples(self.settings, self.languages, self.runtime)
        )

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(load_lexicon(self.settings.lexicon) if self.settings.hints else {})

    @cached_property
    def endpoint(self) -> "Endpoint | None":
        if not self.settings.endpoint:
            return None
        from .endpoint import Endpoint

        return Endpoint(self.settings, self.runtime.seed)

    @cached_property
    def chat(self) -> "Chat":
        from toolkit.generation.chat import Chat

        return Chat(self.settings.model, self.runtime)
