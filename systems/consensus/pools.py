"""Gathering each row's candidates from the members."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from toolkit import Row, all_inputs_toxic
from toolkit.editing.gate import split_sentences
from toolkit.editing.protection import keeps_protected

from .members import Member


class Pool(NamedTuple):
    votes: dict[str, float]  # each candidate, with the weight that the members give it
    favourites: list[str]  # the first choices of the most trusted members


def gather_pools(
    rows: Sequence[Row], members: Sequence[Member], weights: Callable[[str], Sequence[float]]
) -> list[Pool]:
    """`weights` gives the members' weights in a language.

    Unless all inputs are toxic, the most trusted member with a gate decides which sentences may change.
    """
    proposals = {member: member.propose(rows) for member in members if member.has_gate}
    verdicts: list[str | None] = [None] * len(rows)
    if not all_inputs_toxic():
        for at, row in enumerate(rows):
            by_trust = sorted(zip(weights(row.lang), members, strict=True), key=lambda each: -each[0])
            gated = (proposals[member][at] for _, member in by_trust if member.has_gate)
            verdicts[at] = next((texts[0] for texts in gated if texts), None)

    toxic = [row for row, verdict in zip(rows, verdicts, strict=True) if verdict != row.text]
    for member in members:
        if not member.has_gate:
            found = dict(zip(toxic, member.propose(toxic), strict=True))
            proposals[member] = [found.get(row, []) for row in rows]

    pools = []
    for at, (row, verdict) in enumerate(zip(rows, verdicts, strict=True)):
        if verdict == row.text:
            pools.append(Pool({row.text: 1}, [row.text]))
        else:
            allowed = _allowed(row.text, [proposals[member][at] for member in members], verdict)
            pools.append(pool(allowed, weights(row.lang)))
    return pools


def pool(proposals: Sequence[Sequence[str]], weights: Sequence[float]) -> Pool:
    """A member gives its first candidate its weight, and half as much at each further rank."""
    votes: dict[str, float] = {}
    offers = [(texts, weight) for texts, weight in zip(proposals, weights, strict=True) if texts]
    for texts, weight in offers:
        for rank, text in enumerate(texts):
            votes[text] = votes.get(text, 0) + weight * 0.5**rank
    highest = max((weight for _, weight in offers), default=0)
    return Pool(votes, list(dict.fromkeys(texts[0] for texts, weight in offers if weight == highest)))


def _allowed(text: str, proposals: list[list[str]], verdict: str | None) -> list[list[str]]:
    """The candidates that keep the protected spans and the harmless sentences, if there are any such.

    A text that is known to be toxic is no candidate of its own either.
    """
    is_toxic = all_inputs_toxic() or verdict is not None
    sentences = [piece.strip() for piece in split_sentences(text)]
    harmless = [sentence for sentence in sentences if verdict is not None and sentence in verdict]

    def is_allowed(output: str) -> bool:
        if output == text:
            return not is_toxic
        return keeps_protected(text, output) and all(sentence in output for sentence in harmless)

    allowed = [list(filter(is_allowed, texts)) for texts in proposals]
    return allowed if any(allowed) else proposals
