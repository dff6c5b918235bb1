"""Multiple choice with a causal model: the options' log-probabilities are read, and nothing is generated."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from toolkit.base.errors import ToolkitError
from toolkit.generation.chat import Chat, Messages
from toolkit.models.batching import map_batches, to_device

Ids = tuple[int, ...]

# Each row of a batch holds a copy of the shared start's cache, which counts towards these.
_CPU_BATCH_TOKENS = 4096
_GPU_BATCH_TOKENS = 24_576  # 3 GB of cache for an 8B Llama, beside its 16 GB of weights


class ChoiceReader:
    """The prompts' shared start is computed once, and the rest of each in one forward pass."""

    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self.model = chat.backbone.model
        self._start: Ids = ()
        self._start_cache: Any = None

    @torch.inference_mode()
    def log_probabilities(
        self, prompts: Sequence[Messages], options: Sequence[str], template: Messages
    ) -> np.ndarray:
        """For each prompt and option, the log-probability that the reply begins with it, and with no longer one.

        `template` is a prompt with its slots left empty, which shows what all later prompts will share too.
        """
        encoded = [tuple(self.chat.encode(prompt)) for prompt in prompts]
        answers = [tuple(self.chat.tokenizer.encode(option, add_special_tokens=False)) for option in options]
        self._check_room(max(map(len, encoded)) + max(map(len, answers)))
        # A prompt's last token is never shared, since the answer is read from it.
        self._prepare(_common_start([tuple(self.chat.encode(template)), *(ids[:-1] for ids in encoded)]))

        found = np.zeros((len(prompts), len(options)))
        budget = _CPU_BATCH_TOKENS if self.model.device.type == "cpu" else _GPU_BATCH_TOKENS
        for stem, places in _stems(answers).items():
            read = partial(self._read, stem, [answers[place] for place in places])
            lengths = [len(ids) + len(stem) for ids in encoded]
            found[:, places] = torch.stack(map_batches(read, encoded, lengths, budget)).cpu().numpy()
        return _without_longer_answers(found, answers)

    def _check_room(self, tokens: int) -> None:
        if tokens > self.chat.backbone.positions:
            raise ToolkitError(
                f"A prompt has {tokens:,} tokens, and {self.chat.name} holds {self.chat.backbone.positions:,}. "
                "Shorten the prompt, or lower max_characters."
            )

    def _prepare(self, start: Ids) -> None:
        if start == self._start:
            return
        self._start, self._start_cache = (), None
        if start:
            ids = to_device([start], self.model.device)
            self._start_cache = self.model(input_ids=ids, use_cache=True, logits_to_keep=1).cache
            self._start = start

    def _read(self, stem: Ids, answers: list[Ids], prompts: list[Ids]) -> list[Tensor]:
        """Each prompt's log-probabilities of the answers, which all lie along `stem` up to their last token."""
        device = self.model.device
        rows = [prompt[len(self._start) :] + stem for prompt in prompts]
        width = max(map(len, rows))
        # No token attends to those after it, so padding on the right needs no mask.
        ids = to_device([row + (0,) * (width - len(row)) for row in rows], device)
        cache = copy.deepcopy(self._start_cache)
        if cache is not None:
            cache.reorder_cache(to_device([0] * len(rows), device))

        # The output layer runs only where an answer's token is predicted.
        wanted = np.array([range(len(row) - len(stem) - 1, len(row)) for row in rows])
        kept, places = np.unique(wanted, return_inverse=True)
        logits = self.model(input_ids=ids, cache=cache, logits_to_keep=to_device(kept, device)).logits
        row_numbers = torch.arange(len(rows), device=device)[:, None]
        steps = logits[row_numbers, to_device(places.reshape(wanted.shape), device)].float().log_softmax(-1)
        totals = [steps[:, list(range(len(answer))), list(answer)].sum(dim=1) for answer in answers]
        return list(torch.stack(totals, dim=1))


def _without_longer_answers(found: np.ndarray, answers: Sequence[Ids]) -> np.ndarray:
    """Where `10` is the tokens `1` and `0`, its probability is a part of that of `1`, and is taken out of it."""
    found = found.copy()
    for longer in sorted(range(len(answers)), key=lambda place: -len(answers[place])):
        for shorter, answer in enumerate(answers):
            if len(answer) < len(answers[longer]) and answers[longer][: len(answer)] == answer:
                rest = np.exp(found[:, shorter]) - np.exp(found[:, longer])
                found[:, shorter] = np.log(rest.clip(min=np.finfo(float).tiny))
    return found


def _common_start(sequences: Sequence[Ids]) -> Ids:
    shortest = min(sequences, key=len)
    for place, token in enumerate(shortest):
        if any(sequence[place] != token for sequence in sequences):
            return shortest[:place]
    return shortest


def _stems(answers: Sequence[Ids]) -> dict[Ids, list[int]]:
    """The token sequences to append to a prompt, each with the places of the answers that it lets us read.

    An answer needs all but its last token. So `text` serves `text1`, `text2` and the one token `none`.
    """
    stems: dict[Ids, list[int]] = {}
    for place in sorted(range(len(answers)), key=lambda place: -len(answers[place])):
        needed = answers[place][:-1]
        stem = next((stem for stem in stems if stem[: len(needed)] == needed), needed)
        stems.setdefault(stem, []).append(place)
    return stems
