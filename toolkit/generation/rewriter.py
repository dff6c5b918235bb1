"""Rewriting and translating with encoder-decoder models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM

from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.generation.backbone import Backbone
from toolkit.generation.search import Hypothesis
from toolkit.generation.settings import Decoding
from toolkit.generation.text import Codec, Kept, PartlyKept, split, untag
from toolkit.runtime import Runtime

_SHORTEST_PIECE = 4  # tokens


@dataclass(eq=False)
class _Piece:
    """A text, or a part of one that is too long, with the white space that follows it."""

    text: str
    prefix: str
    gap: str = ""
    candidates: list[str] = field(default_factory=list)

    @property
    def kept(self) -> bool:
        return isinstance(self.candidates[0], Kept)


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
        input_limit = min(decoding.max_input_tokens, self.backbone.positions)
        output_limit = min(decoding.max_new_tokens, self.backbone.positions - 1)
        decoding = decoding.model_copy(update={"max_new_tokens": output_limit})
        encode = cache(partial(self.codec.encode, lang=source_lang))

        def cut(piece: _Piece, limit: int) -> list[_Piece]:
            parts = split(piece.text, lambda part: len(encode(part, piece.prefix)) <= limit, piece.gap)
            return [_Piece(text, piece.prefix, gap) for text, gap in parts]

        prefixes = [prefix] * len(texts) if isinstance(prefix, str) else prefix
        if any(len(encode("", one)) + _SHORTEST_PIECE > input_limit for one in prefixes):
            raise ToolkitError(
                f"The prefix leaves no room in {input_limit} tokens. Raise decoding.max_input_tokens."
            )

        def needs_more_room(piece: _Piece, ids: list[int], best: Hypothesis) -> bool:
            # A beam that ended early would have left a long piece's end out. After a short piece,
            # running on means that the model is in a loop.
            length = len(ids) - len(encode("", piece.prefix))
            return best.cut_off and length > max(_SHORTEST_PIECE, output_limit // 3)

        pieces_by_text = [cut(_Piece(*pair), input_limit) for pair in zip(texts, prefixes, strict=True)]
        while waiting := [piece for pieces in pieces_by_text for piece in pieces if not piece.candidates]:
            for piece in waiting:
                piece.candidates = [Kept(untag(piece.text))]
            waiting = [piece for piece in waiting if self.codec.can_read(piece.text)]
            inputs = [encode(piece.text, piece.prefix) for piece in waiting]
            found = self.backbone.generate(inputs, decoding, adapter, first)
            halves = {}
            for piece, ids, hypotheses in zip(waiting, inputs, found, strict=True):
                outputs = (self.codec.decode(h.tokens, piece.text) for h in hypotheses if not h.cut_off)
                piece.candidates = list(islice(filter(None, outputs), decoding.kept)) or piece.candidates
                if needs_more_room(piece, ids, hypotheses[0]) and len(parts := cut(piece, len(ids) - 1)) > 1:
                    halves[piece] = parts
            pieces_by_text = [
                [part for piece in pieces for part in halves.get(piece, [piece])] for pieces in pieces_by_text
            ]

        failed = [any(p.kept and self.codec.can_read(p.text) for p in pieces) for pieces in pieces_by_text]
        if any(failed):
            warn(
                f"The output was empty or cut off for {sum(failed)} of {len(texts)} texts. Those parts are unchanged."
            )
        return [_join(pieces, partly) for pieces, partly in zip(pieces_by_text, failed, strict=True)]

    def translate(
        self,
        texts: Sequence[str],
        decoding: Decoding,
        source: str,
        target: str,
        *,
        prefix: str = "",
        adapter: str | None = None,
    ) -> list[str]:
        """Each text's best translation. It is empty unless all of the text was translated."""
        found = self.rewrite(
            texts, decoding, prefix=prefix, adapter=adapter, source_lang=source, target_lang=target
        )
        return ["" if isinstance(best, Kept | PartlyKept) else best for best, *_ in found]


def _join(pieces: list[_Piece], partly: bool) -> list[str]:
    """The n-th candidate of a text is made of the n-th candidates of its pieces."""
    if all(piece.kept for piece in pieces):
        return [Kept("".join(piece.candidates[0] + piece.gap for piece in pieces))]
    joined = []
    for rank in range(max(len(piece.candidates) for piece in pieces)):
        text = ""
        for piece in pieces:
            if text.endswith((".", "!", "?")):
                text += " "  # Chinese has no gap between sentences, but its translation needs one
            text += piece.candidates[rank % len(piece.candidates)] + piece.gap
        joined.append(PartlyKept(text) if partly else text)
    return joined
