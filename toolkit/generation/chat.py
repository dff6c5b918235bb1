"""Completing prompts and conversations with causal models."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import regex
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM

from toolkit.base.errors import ToolkitError
from toolkit.generation.backbone import Backbone
from toolkit.generation.settings import Decoding
from toolkit.runtime import Runtime

Messages = list[dict[str, str]]

_SEAM = "\ufdd3"  # a noncharacter: the text is tokenised separately on its two sides
_TODAY = regex.compile(r"""strftime_now\((["'])(.*?)\1\)""")


class Reply(NamedTuple):
    text: str
    cut_off: bool  # it ran into the token limit, or the prompt left it no room


class ChatFormat:
    """From conversations to ids, alike for generating and for training."""

    def __init__(self, tokenizer: Any, name: str | Path) -> None:
        self.tokenizer, self.name = tokenizer, name
        added = self.tokenizer.added_tokens_decoder.items()
        self._controls = {index: token.content for index, token in added if token.special}
        self._control = regex.compile(r"\L<all>", all=self._controls.values())

    def encode(self, prompt: str | Messages) -> list[int]:
        """The ids of a prompt. Control tokens come from the chat template alone: in a message, they are text."""
        if isinstance(prompt, str):
            return list(self.tokenizer(prompt, split_special_tokens=True, verbose=False)["input_ids"])
        if not self.tokenizer.chat_template:
            raise ToolkitError(f"{self.name} has no chat template. Choose an instruction-tuned model.")
        messages = [
            {
                **message,
                "content": self._control.sub(lambda m: m[0][0] + _SEAM + m[0][1:], message["content"]),
            }
            for message in prompt
        ]
        answered = bool(messages) and messages[-1]["role"] == "assistant"
        # With the date in it, as in Llama's, a prompt and its output would change every day.
        template = _TODAY.sub(
            lambda m: repr(date(2025, 1, 1).strftime(m[2])), self.tokenizer.get_chat_template()
        )
        try:
            text = self.tokenizer.apply_chat_template(
                messages,
                chat_template=template,
                add_generation_prompt=not answered,
                enable_thinking=False,  # Qwen3 would spend the reply's tokens on it
                tokenize=False,
            )
        except TemplateError as error:
            raise ToolkitError(f"The chat template of {self.name} refuses the prompt: {error}") from None
        parts = self.tokenizer(text.split(_SEAM), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for part in parts for token in part]

    def decode(self, ids: Sequence[int]) -> str:
        """Without control tokens, but for those that tell thinking from the answer."""
        kept = [token for token in ids if self._controls.get(token) in (None, "<think>", "</think>")]
        return str(self.tokenizer.decode(kept)).strip()

    def end_of_turn(self) -> list[int]:
        """The control token, if any, with which the template closes an answer."""
        ending: list[int] = []
        with suppress(ToolkitError):
            ids = self.encode([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}])
            ending = list(takewhile(lambda token: not self.decode([token]), reversed(ids)))
        return [token for token in ending if token in self._controls][-1:]


class Chat:
    """`model` may also be a folder that holds only a peft adapter, whose base is then loaded with it."""

    def __init__(self, model: str | Path, runtime: Runtime, adapter: Path | None = None) -> None:
        self.name, self.adapter = model, "adapter" if adapter else None
        self.backbone = Backbone(
            AutoModelForCausalLM, model, runtime, {"adapter": adapter} if adapter else {}
        )
        self.tokenizer = self.backbone.tokenizer
        chat = ChatFormat(self.tokenizer, model)
        self.encode, self.decode = chat.encode, chat.decode
        # Some checkpoints do not list the end of a turn, though tuning teaches them to stop with it alone.
        config = self.backbone.model.generation_config
        ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
        config.eos_token_id = [token for token in (*ends, *chat.end_of_turn()) if token is not None]

    def complete(self, prompts: Sequence[str | Messages], decoding: Decoding) -> list[list[Reply]]:
        """The replies to each prompt, best first. A prompt is never truncated, whatever `max_input_tokens` is."""
        room = self.backbone.positions - decoding.max_new_tokens
        if room <= 0:
            raise ToolkitError(f"{self.name} holds {self.backbone.positions} tokens. Lower max_new_tokens.")
        encoded = enumerate(map(self.encode, prompts))
        inputs = {index: ids for index, ids in encoded if 0 < len(ids) <= room}
        replies = [[Reply("", True)] for _ in prompts]
        found = self.backbone.generate(list(inputs.values()), decoding, self.adapter)
        for index, hypotheses in zip(inputs, found, strict=True):
            replies[index] = [
                Reply(self.decode(tokens), cut_off) for tokens, cut_off in hypotheses[: decoding.kept]
            ]
        return replies
