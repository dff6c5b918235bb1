"""Prompt a chat model with an instruction, example pairs, and the lexicon's terms in the text."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from toolkit import Fallback, Provenance, Row, System, ToolkitError
from toolkit.runner.preflight import check_pairs
from toolkit.sources.lexicon import Lexicon, load_lexicon
from toolkit.system import Need
from toolkit.task.languages import LANGUAGE_NAMES
from toolkit.task.rows import Pair
from toolkit.training import record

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
        prompts = self.prompts(rows)
        if endpoint:
            replies = endpoint.complete(prompts)
        else:
            found = self.chat.complete(prompts, self.settings.decoding)
            replies = [Fallback(CUT_OFF) if best.cut_off else best.text for best, *_ in found]
        return [rewrite_in(reply, row.text) for reply, row in zip(replies, rows, strict=True)]

    def prompts(self, rows: Sequence[Row]) -> "list[Messages]":
        shown = self.examples.choose(rows) if self.examples else [[] for _ in rows]
        return [self.prompt(row, pairs) for row, pairs in zip(rows, shown, strict=True)]

    def prompt(self, row: Row, pairs: Sequence[Pair]) -> "Messages":
        """The pairs as earlier turns. The instruction opens the first, since Gemma has no system turn."""
        messages = []
        for pair in pairs:
            messages.append({"role": "user", "content": self.question(pair.toxic, pair.lang)})
            messages.append({"role": "assistant", "content": pair.neutral})
        messages.append({"role": "user", "content": self.question(row.text, row.lang)})
        instruction = self.prompting.instructions.get(row.lang, self.prompting.instructions["default"])
        instruction = instruction.replace("{language}", LANGUAGE_NAMES[row.lang])
        messages[0]["content"] = f"{instruction}\n\n{messages[0]['content']}"
        return messages

    def question(self, text: str, lang: str) -> str:
        terms = dict.fromkeys(text[start:end] for start, end in self.lexicon.find(text, lang))
        return (f"Words that may be rude: {', '.join(terms)}\n" if terms else "") + f"Text: {text}"

    def train(self) -> None:
        from .training import tune

        self.require_local()
        # A fresh system, so that an earlier training's prompt is not what the new one learns.
        plain = LLM(self.settings.model_copy(update={"use_trained": False}), self.origin, self.runtime)
        tune(self, plain.prompts)

    def require_local(self) -> None:
        if self.settings.endpoint:
            raise ToolkitError(
                "A model behind an endpoint cannot be trained here. Choose a recipe with a local one."
            )

    def needs(self, languages: Collection[str], training: bool) -> Iterator[Need]:
        settings = self.settings if training else self.prompting
        if training:
            self.require_local()
            check_pairs(settings.pairs, languages, settings.all_of_dev)
            yield Need(settings.model, training=settings.training)
        elif not self.endpoint:
            yield Need(self.tuned.folder if self.tuned else settings.model)
        if settings.hints:
            load_lexicon(self.settings.lexicon)
        if settings.examples == "nearest":
            yield Need(settings.embedder)

    def provenance(self) -> Provenance:
        shown = self.examples.records if self.examples else []
        tuned_on = record.trained_on([self.tuned.record] if self.tuned else [])
        return Provenance(
            trained_on=[data.model_dump() | {"use": "prompt examples"} for data in shown] + tuned_on
        )

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        # Retrieval alone does not count: a row's own pair never reaches its prompt.
        return record.seen_by([self.tuned.record] if self.tuned else [], rows)

    @cached_property
    def prompting(self) -> LLMSettings:
        return record.as_trained(self, self.tuned)

    @cached_property
    def tuned(self) -> record.Trained | None:
        local = self.settings.use_trained and not self.settings.endpoint
        return record.trained_model(self, "chat", "model") if local else None

    @property
    def chunk_size(self) -> int:
        return max(128, 8 * self.settings.concurrency)

    @cached_property
    def examples(self) -> "Examples | None":
        from .examples import Examples

        return (
            None
            if self.prompting.examples == "none"
            else Examples(self.prompting, self.languages, self.runtime)
        )

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(load_lexicon(self.settings.lexicon) if self.prompting.hints else {})

    @cached_property
    def endpoint(self) -> "Endpoint | None":
        if not self.settings.endpoint:
            return None
        from .endpoint import Endpoint

        return Endpoint(self.settings, self.runtime.seed)

    @cached_property
    def chat(self) -> "Chat":
        from toolkit.generation.chat import Chat

        return Chat(self.tuned.folder if self.tuned else self.settings.model, self.runtime)
