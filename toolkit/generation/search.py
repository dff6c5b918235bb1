"""Greedy, beam and diverse beam search, and sampling. Each computes a distinct, unfinished prefix once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

import torch

from toolkit.generation.next_tokens import Decoder, OutputRules, Prefix, TokenChooser
from toolkit.generation.settings import Decoding

_LONGEST_DRAFT = 24


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end token
    cut_off: bool


def search(
    decoder: Decoder,
    decoding: Decoding,
    rules: OutputRules,
    inputs: Sequence[Sequence[int]],
    seeds: Sequence[int],
) -> list[list[Hypothesis]]:
    """All the hypotheses of each input, best first."""
    chooser = TokenChooser(decoder, decoding, rules)
    if rules.first:
        decoder.step([(source,) for source in range(len(inputs))])
    roots = [(source, *rules.first) for source in range(len(inputs))]
    if decoding.samples:
        found = _sample(chooser, roots, seeds)
    elif decoding.beams > 1:
        found = _beams(chooser, roots)
    else:
        found = _greedy(chooser, roots, inputs)

    def hypothesis(prefix: Prefix) -> Hypothesis:
        ended = prefix[-1] in rules.ends
        return Hypothesis(list(prefix[1:-1] if ended else prefix[1:]), cut_off=not ended)

    return [[hypothesis(prefix) for prefix in prefixes] for prefixes in found]


def _is_over(chooser: TokenChooser, prefix: Prefix) -> bool:
    return prefix[-1] in chooser.rules.ends or len(prefix) > chooser.decoding.max_new_tokens


def _greedy(chooser: TokenChooser, live: list[Prefix], inputs: Sequence[Sequence[int]]) -> list[list[Prefix]]:
    """Rows that a step has to spare check a guess at what follows, which changes nothing but the speed."""
    finished = []
    while live:
        reach = min(_LONGEST_DRAFT, chooser.decoder.spare_rows // len(live) - 1)
        prefixes = list(live)
        if reach > 0:
            for prefix in live:
                prefixes += _drafted(chooser, prefix, _draft(prefix[1:], inputs[prefix[0]])[:reach])
        following = dict(zip(prefixes, chooser.best(prefixes), strict=True))
        longer = []
        for prefix in live:
            while prefix in following:
                prefix = (*prefix, following[prefix])
            longer.append(prefix)
        finished += [prefix for prefix in longer if _is_over(chooser, prefix)]
        live = [prefix for prefix in longer if not _is_over(chooser, prefix)]
    return [[prefix] for prefix in sorted(finished)]


def _drafted(chooser: TokenChooser, prefix: Prefix, draft: Sequence[int]) -> list[Prefix]:
    """The prefix with each further token of the draft, up to where the output would end."""
    longer = []
    for token in draft:
        prefix = (*prefix, token)
        if _is_over(chooser, prefix):
            break
        longer.append(prefix)
    return longer


def _draft(output: Sequence[int], source: Sequence[int]) -> Sequence[int]:
    """What followed the output's last tokens in the input or, if the model is in a loop, in the output."""
    known = (*source, *output)
    for size in range(min(3, len(output)), 0, -1):
        for start in range(len(known) - size):
            if known[start : start + size] == known[-size:]:
                return known[start + size :]
    return source[len(output) :]


def _sample(chooser: TokenChooser, roots: list[Prefix], seeds: Sequence[int]) -> list[list[Prefix]]:
    # A generator for each sample, so that none depends on when another one ends.
    live = [
        (root, 0.0, torch.Generator().manual_seed(seed + sample))
        for root, seed in zip(roots, seeds, strict=True)
        for sample in range(chooser.decoding.samples)
    ]
    finished: list[list[tuple[float, Prefix]]] = [[] for _ in roots]
    while live:
        prefixes, totals, generators = zip(*sorted(live, key=itemgetter(0)), strict=True)
        drawn, live = chooser.draw(prefixes, generators), []
        for prefix, total, generator, (score, token) in zip(prefixes, totals, generators, drawn, strict=True):
            if _is_over(chooser, longer := (*prefix, token)):
                finished[prefix[0]].append(((total + score) / len(prefix), longer))
            else:
                live.append((longer, total + score, generator))
    return [[prefix for _, prefix in sorted(scored, reverse=True)] for scored in finished]


@dataclass
class _Group:
    """One beam search. Diverse beam search runs several on an input, each avoiding the earlier ones' tokens."""

    live: list[tuple[float, Prefix]]
    finished: list[tuple[float, Prefix]] = field(default_factory=list)

    def advance(self, chooser: TokenChooser, candidates: list[tuple[float, Prefix, int]]) -> list[int]:
        """Keep the best continuations, and return the tokens of those that go on."""
        decoding = chooser.decoding
        size, length = decoding.beams // decoding.groups, len(self.live[0][1])
        diverse, last = decoding.groups > 1, length >= decoding.max_new_tokens
        candidates.sort(key=itemgetter(0), reverse=True)
        self.live = []
        for rank, (score, prefix, token) in enumerate(candidates):
            if token not in chooser.rules.ends and (diverse or not last):
                self.live.append((score, (*prefix, token)))
                if len(self.live) == size:
                    break
            elif rank < size:
                self.finished.append((score / length**decoding.length_penalty, (*prefix, token)))
        self.finished = sorted(self.finished, reverse=True)[:size]
        tokens = [prefix[-1] for _, prefix in self.live]

        # Groups follow transformers 4.35, which counts a live beam's start token too.
        scale = (length + 1 if diverse else length) ** decoding.length_penalty
        if self.live and len(self.finished) == size:
            best_possible = (candidates[0][0] if diverse else self.live[0][0]) / scale
            if decoding.early_stopping or self.finished[-1][0] >= best_possible:
                self.live = []
        if last:
            self.finished += [(score / scale, prefix) for score, prefix in self.live]
            self.finished, self.live = sorted(self.finished, reverse=True)[:size], []
        return tokens


def _beams(chooser: TokenChooser, roots: list[Prefix]) -> list[list[Prefix]]:
    decoding, rules = chooser.decoding, chooser.rules
    size = decoding.beams // decoding.groups
    searches = [[_Group([(0.0, root)]) for _ in range(decoding.groups)] for root in roots]
    while live := [prefix for groups in searches for group in groups for _, prefix in group.live]:
        prefixes = list(dict.fromkeys(live))
        # Enough to fill a group, even if the best tokens end the text or were taken by earlier groups.
        scores, tokens = chooser.likeliest(prefixes, decoding.beams + len(rules.ends))
        row_of = {prefix: row for row, prefix in enumerate(prefixes)}
        for groups in searches:
            taken: Counter[int | None] = Counter()
            for group in groups:
                if not group.live:
                    taken[rules.pad] += size
                    continue
                candidates = []
                for total, prefix in group.live:
                    following = zip(scores[row_of[prefix]], tokens[row_of[prefix]], strict=True)
                    for score, token in _with_diversity_penalty(chooser, prefix, following, taken):
                        candidates.append((total + score, prefix, token))
                taken.update(group.advance(chooser, candidates))
    ranked = [
        sorted((end for group in groups for end in group.finished), reverse=True) for groups in searches
    ]
    return [[prefix for _, prefix in scored] for scored in ranked]


def _with_diversity_penalty(
    chooser: TokenChooser, prefix: Prefix, following: Iterable[tuple[float, int]], taken: Counter[int | None]
) -> Iterator[tuple[float, int]]:
    """A beam's next tokens that could win, with a penalty on those that earlier groups have `taken`."""
    decoding = chooser.decoding
    # The tokens come best first, so none can win after this many that have no penalty.
    wanted = decoding.beams // decoding.groups + len(chooser.rules.ends)
    for score, token in following:
        if token in taken:
            # The repetition penalty comes second, and so multiplies this one too.
            factor = decoding.repetition_penalty if token in chooser.history(prefix) else 1
            score -= decoding.diversity_penalty * taken[token] * factor
        else:
            wanted -= 1
        yield score, token
        if not wanted:
            return
