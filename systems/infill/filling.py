"""Asking the masked language model what a gap should hold, and how well a finalist fits its neighbours."""

import math
from collections.abc import Mapping, Sequence

from torch import Tensor

from toolkit.editing.sentence import Edit, Sentence

from .encoder import Encoder, Masked
from .memory import shared_length
from .proposals import Gap

# The tokens of context on either side. Agreement is local, and each token costs time.
BEFORE, AFTER = 7, 5
FILLS = 3
LEAST_LIKELY = -14  # a log probability. Below it, a token is a typo or a name, and says nothing of the edit


class Filler:
    def __init__(self, encoder: Encoder, token_counts: Mapping[int, int]) -> None:
        self.encoder = encoder
        self.vocabulary = list(token_counts)
        total = sum(token_counts.values())
        self._log_shares = {token: math.log(count / total) for token, count in token_counts.items()}
        self._log_share_of_unseen = math.log(0.5 / total)

    def gaps(self, places: Sequence[tuple[Sentence, int, int]]) -> list[Gap]:
        """What the model expects if these words of each sentence are replaced with one token."""
        masked = []
        for sentence, start, end in places:
            before, after = (
                sentence.text[: sentence.spans[start][0]],
                sentence.text[sentence.spans[end - 1][1] :],
            )
            left, right = self.encoder.tokenise([_calm(before).rstrip(), _calm(after).strip()])
            left = left[-BEFORE:]
            masked.append(Masked((*left, self.encoder.tokenizer.mask_token_id, *right[:AFTER]), (len(left),)))
        guessed = self.encoder.guess(masked, self.vocabulary)
        return [
            Gap(dict(zip(self.vocabulary, scores[0].tolist(), strict=True)), self._fills(scores[0], sentence))
            for (sentence, _, _), (scores, _) in zip(places, guessed, strict=True)
        ]

    def fit(self, edits: Sequence[tuple[Sentence, Edit]]) -> list[float]:
        """How much likelier than by chance the tokens on either side of each edit are, in log odds.

        Hiding the neighbours, and not the new words, judges long and short replacements and deletions alike.
        """
        masked = [self._with_hidden_neighbours(sentence, edit) for sentence, edit in edits]
        found = []
        for gap, (_, scores) in zip(masked, self.encoder.guess(masked, self.vocabulary), strict=True):
            by_chance = sum(self._log_shares.get(gap.ids[at], self._log_share_of_unseen) for at in gap.hidden)
            found.append(float(scores.clamp(min=LEAST_LIKELY).sum()) - by_chance)
        return found

    def _with_hidden_neighbours(self, sentence: Sentence, edit: Edit) -> Masked:
        texts = [
            _closed(sentence.text),
            _closed(sentence.apply([edit])),
            sentence.text[: sentence.spans[edit.start][0]],
        ]
        old, new, before = self.encoder.tokenise([_calm(text).rstrip() for text in texts])
        start = min(shared_length(old, new), len(before))
        end = len(new) - shared_length(old[start:][::-1], new[start:][::-1])
        first = max(start - BEFORE, 0)
        neighbours = [at - first for at in (start - 1, end) if 0 <= at < len(new)]
        return Masked(tuple(new[first : end + AFTER]), tuple(neighbours))

    def _fills(self, scores: Tensor, sentence: Sentence) -> list[str]:
        best = [self.vocabulary[at] for at in scores.topk(min(20, len(scores))).indices.tolist()]
        tokens = self.encoder.tokenizer.convert_ids_to_tokens(best)
        words = [token.removeprefix("▁") for token in tokens if token.startswith("▁") or not sentence.space]
        long_enough = [word for word in words if len(word) > 1 + len(sentence.space) and word[0].isalpha()]
        return long_enough[:FILLS]


def _closed(text: str) -> str:
    """With a full stop, the model sees that a text which ends in an article is cut off."""
    return f"{text.rstrip()}." if text.rstrip()[-1:].isalnum() else text


def _calm(text: str) -> str:
    """Text in capitals falls into many tokens, which the model reads badly."""
    return text.lower() if text.isupper() else text
