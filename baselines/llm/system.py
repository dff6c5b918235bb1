"""Prompt a chat model with an instruction, example pairs, and the lexicon's terms in the text."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

from evaluation.reranker import ProtocolJudge
from toolkit import Fallback, Row, ToolkitError
from toolkit.handles import ChatModel
from toolkit.sources.terms import Terms
from toolkit.task.languages import language
from toolkit.task.rows import Pair
from toolkit.tuning import Example, Tunable

from .replies import CUT_OFF, rewrite_in
from .settings import LLMSettings
from .shots import Shots

if TYPE_CHECKING:
    from toolkit.generation.chat import ChatFormat, Messages

    from .remote import Remote


class LLM(Tunable):
    settings: LLMSettings
    usage = {"instructions", "examples", "shots", "hints"}
    same_training = ("decoding", "use_trained", "stage")

    model: ChatModel = ChatModel("model", trained_as="chat", when=lambda self: not self.settings.endpoint)
    shots = Shots(when=lambda self: self.prompting.examples != "none")
    judge = ProtocolJudge()

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        return [pool[0] for pool in self.candidates(rows)]

    def candidates(self, rows: Sequence[Row]) -> list[list[str]]:
        prompts = self.prompts(rows)
        if self.settings.endpoint:
            pools = [[reply] for reply in self.remote.complete(prompts, [row.text for row in rows])]
        else:
            found = self.model.complete(prompts)
            pools = [[Fallback(CUT_OFF) if reply.cut_off else reply.text for reply in own] for own in found]
        return [
            [rewrite_in(reply, row.text) for reply in pool] for row, pool in zip(rows, pools, strict=True)
        ]

    def prompts(self, rows: Sequence[Row]) -> "list[Messages]":
        shown = self.shots.choose(rows) if self.shots.in_use else [[] for _ in rows]
        return [self.prompt(row, pairs) for row, pairs in zip(rows, shown, strict=True)]

    def prompt(self, row: Row, pairs: Sequence[Pair]) -> "Messages":
        """The pairs as earlier turns. The instruction opens the first, since Gemma has no system turn."""
        messages = []
        for pair in pairs:
            messages.append({"role": "user", "content": self.question(pair.toxic, pair.lang)})
            messages.append({"role": "assistant", "content": pair.neutral})
        messages.append({"role": "user", "content": self.question(row.text, row.lang)})
        messages[0]["content"] = f"{self.instruction(row.lang)}\n\n{messages[0]['content']}"
        return messages

    def instruction(self, lang: str) -> str:
        instructions, spoken = self.prompting.instructions, language(lang)
        key = next(key for key in (spoken.code, spoken.base, "default") if key in instructions)
        return instructions[key].replace("{language}", spoken.name)

    def question(self, text: str, lang: str) -> str:
        spans = self.terms.find(text, lang) if self.prompting.hints else []
        terms = ", ".join(dict.fromkeys(text[start:end] for start, end in spans))
        return f"Words that may be rude: {terms}\nText: {text}" if terms else f"Text: {text}"

    def examples(self, pairs: Sequence[Pair]) -> list[Example]:
        from toolkit.generation.chat import ChatFormat
        from toolkit.models.loading import load_tokenizer

        chat = ChatFormat(load_tokenizer(self.settings.model, self.runtime), self.settings.model)
        prompts = self.prompts([Row(pair.toxic, pair.lang) for pair in pairs])
        return [example(chat, prompt, pair.neutral) for prompt, pair in zip(prompts, pairs, strict=True)]

    def check_setup(self, languages: Collection[str], training: bool) -> None:
        if self.settings.endpoint:
            if training:
                raise ToolkitError("A model behind an endpoint cannot be trained here. Choose a local one.")
            self.remote  # noqa: B018 (making it checks the key)
        if not training and self.prompting.hints:
            self.terms.check(languages)

    @property
    def chunk_size(self) -> int:
        return max(128, 8 * self.settings.concurrency) if self.settings.endpoint else super().chunk_size

    @property
    def prompting(self) -> LLMSettings:
        """The settings, with the kind of prompt that the model was tuned on, if it was."""
        return self.settings if self.settings.endpoint else self.model.settings

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.settings.lexicon)

    @cached_property
    def remote(self) -> "Remote":
        from .remote import Remote

        return Remote(self)


def example(chat: "ChatFormat", question: "Messages", answer: str) -> Example:
    """Loss falls on the answer alone. That comes through the chat template too, so the model learns to end its turn."""
    ids = chat.encode([*question, {"role": "assistant", "content": answer}])
    both = zip(chat.encode(question), ids, strict=False)
    asked = len(list(takewhile(lambda tokens: tokens[0] == tokens[1], both)))
    return {"input_ids": ids, "labels": [-100] * asked + ids[asked:]}
