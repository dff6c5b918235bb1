"""Completing prompts and conversations with causal models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import regex
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM

from toolkit.errors import ToolkitError
from toolkit.generation.backbone import Backbone
from toolkit.generation.settings import Decoding
from toolkit.runtime import Runtime

Messages = list[dict[str, str]]

_SEAM = "\ufdd3"  # a noncharacter: the text is tokenised separately on its two sides


class Reply(NamedTuple):
    text: str
    cut_off: bool  # it ran into the token limit, or the prompt left it no room


class ChatFormat:
    """From conversations to ids, alike for generating and for training."""

    def __init__(self, tokenizer: Any, name: str | Path) -> None:
        self.tokenizer, self.name = tokenizer, name
        added = self.tokenizer.added_tokens_decoder.values()
        self._control = regex.compile(r"\L<all>", all=[token.content for token in added if token.special])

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
        try:
            text = self.tokenizer.apply_chat_template(
                messages, add_generation_prompt=not answered, tokenize=False
            )
        except TemplateError as error:
            raise ToolkitError(f"The chat template of {self.name} refuses the prompt: {error}") from None
        parts = self.tokenizer(text.split(_SEAM), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for part in parts for token in part]


class Chat:
    """`model` may also be a folder that holds only a peft adapter, whose base is then loaded with it."""

    def __init__(self, model: str | Path, runtime: Runtime, adapter: Path | None = None) -> None:
        self.name, self.adapter = model, "adapter" if adapter else None
        self.backbone = Backbone(
            AutoModelForCausalLM, model, runtime, {"adapter": adapter} if adapter else {}
        )
        self.tokenizer = self.backbone.tokenizer
        self.encode = ChatFormat(self.tokenizer, model).encode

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
                Reply(self.tokenizer.decode(tokens, skip_special_tokens=True).strip(), cut_off)
                for tokens, cut_off in hypotheses[: decoding.kept]
            ]
        return replies
