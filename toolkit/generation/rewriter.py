"""Rewriting and translating with encoder-decoder models."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM

from toolkit.console import warn
from toolkit.errors import ToolkitError
from toolkit.generation.backbone import Backbone
from toolkit.generation.settings import Decoding
from toolkit.generation.text import Codec, Kept, split, untag
from toolkit.runtime import Runtime

_SHORTEST_PIECE = 4  # tokens


class Rewriter:
    """`model` may also be a folder that holds only a peft adapter, whose base is then loaded with it."""

    def __init__(self, model: str | Path, runtime: Runtime, adapters: Mapping[str, Path] = {}) -> None:
        self.backbone = Backbone(AutoModelForSeq2SeqLM, model, runtime, adapters)
        self.codec = Codec(self.backbone.tokenizer)

    def rewrite(
        self,
        texts: Sequence[str],
        decoding: Decoding,
        *,
        prefix: str | Sequence[str] = "",
        adapter: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> list[list[str]]:
        """The candidates of each text, best first: at least one, and none empty or cut off.

        Where the model gives no such candidate, the text itself stands in, as a `Kept`.
        """
        first = self.codec.language_id(target_lang)
        longest_output = min(decoding.max_new_tokens, self.backbone.positions - 1)
        decoding = decoding.model_copy(update={"max_new_tokens": longest_output})

        def encode(text: str, prefix: str) -> list[int]:
            return self.codec.encode(text, prefix, source_lang)

        def rewrite_all(jobs: list[tuple[str, str, int]]) -> list[list[str]]:
            """Each job is a text, its prefix, and the most tokens that the two may have."""
            layouts = [
                split(text, lambda piece: len(encode(piece, prefix)) <= limit)  # noqa: B023
                for text, prefix, limit in jobs
            ]
            pieces = [
                (piece, job[1]) for job, parts in zip(jobs, layouts, strict=True) for piece in parts[::2]
            ]
            inputs = {piece: encode(*piece) for piece in pieces if self.codec.can_read(piece[0])}
            found = self.backbone.generate(list(inputs.values()), decoding, adapter, first)
            candidates: dict[tuple[str, str], list[str]] = {}
            again = {}
            for (piece, ids), hypotheses in zip(inputs.items(), found, strict=True):
                outputs = (self.codec.decode(h.tokens, piece[0]) for h in hypotheses if not h.cut_off)
                candidates[piece] = list(islice(filter(None, outputs), decoding.kept))
                # A long piece may simply need more room. A short one that ran on is a model in a loop.
                own = len(ids) - len(encode("", piece[1]))
                long = own > max(_SHORTEST_PIECE, longest_output // 3) and len(piece[0]) > 1
                if long and hypotheses[0].cut_off:
                    again[piece] = (*piece, len(ids) - 1)
            if again:
                candidates.update(zip(again, rewrite_all(list(again.values())), strict=True))
            return [
                _join(
                    [candidates.get((piece, job[1])) or [Kept(untag(piece))] for piece in parts[::2]],
                    parts[1::2],
                )
                for job, parts in zip(jobs, layouts, strict=True)
            ]

        prefixes = [prefix] * len(texts) if isinstance(prefix, str) else prefix
        limit = min(decoding.max_input_tokens, self.backbone.positions)
        if any(len(encode("", one)) + _SHORTEST_PIECE > limit for one in set(prefixes)):
            raise ToolkitError(
                f"The prefix leaves no room in {limit} tokens. Raise decoding.max_input_tokens."
            )
        rewrites = rewrite_all([(text, one, limit) for text, one in zip(texts, prefixes, strict=True)])
        if kept := sum(isinstance(best, Kept) and self.codec.can_read(best) for best, *_ in rewrites):
            warn(f"{kept} of {len(texts)} texts stay as they were: the model's output was empty or cut off.")
        return rewrites


def _join(pieces: list[list[str]], gaps: list[str]) -> list[str]:
    """The n-th candidate of a text is made of the n-th candidates of its pieces."""
    if all(isinstance(best, Kept) for best, *_ in pieces):
        return [Kept("".join(best + gap for (best, *_), gap in zip(pieces, [*gaps, ""], strict=True)))]
    joined = []
    for rank in range(max(map(len, pieces))):
        text, *rest = (candidates[rank % len(candidates)] for candidates in pieces)
        for gap, piece in zip(gaps, rest, strict=True):
            # Chinese has no gap between sentences, but its translation needs one.
            text += (gap or " " * text.endswith((".", "!", "?"))) + piece
        joined.append(text)
    return joined
