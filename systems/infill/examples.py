"""From pairs to what each part learns from: tags, remembered edits, and the worth of each proposal."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from toolkit.editing.corpus import Aligned, Hunk
from toolkit.editing.mending import STOP
from toolkit.editing.rules import rules
from toolkit.editing.words import NO_WORD

from .memory import Entry
from .networks import DROP, KEEP, REPLACE
from .proposals import Proposals, Proposer
from .tagging import Reading, Site, is_one_span

IGNORED = -100
HARMLESS = -1.5  # the log odds of its spelling below which a changed word was probably no insult
OWN_WEIGHT, MINIMAL_WEIGHT, CROWD_WEIGHT = 10, 1, 0.4


class Example(NamedTuple):
    reading: Reading
    pair: Aligned | None  # a harmless text has none
    actions: Tensor
    offends: Tensor


def with_whole_idioms(pair: Aligned, odds: np.ndarray) -> Aligned:
    """Join a harmless change to the change one word away, as in `pissed me off`."""
    if not pair.is_minimal:
        return pair
    hunks = pair.hunks[:1]
    for hunk in pair.hunks[1:]:
        earlier = hunks[-1]
        is_near = hunk.start - earlier.end == 1 and is_one_span(pair.source, earlier.start, hunk.end)
        if is_near and min(_worst(odds, earlier), _worst(odds, hunk)) < HARMLESS:
            hunks[-1] = Hunk(earlier.start, hunk.end, earlier.new_start, hunk.new_end)
        else:
            hunks.append(hunk)
    return pair._replace(hunks=hunks)


def offensive_hunks(pair: Aligned, odds: np.ndarray) -> list[Hunk]:
    """Those that take out an insult. `odds` are those of the source's spelling."""
    hunks = [hunk for hunk in pair.hunks if hunk.end > hunk.start]
    worst = max((_worst(odds, hunk) for hunk in hunks), default=0)
    return [hunk for hunk in hunks if pair.is_minimal or _worst(odds, hunk) >= min(worst, HARMLESS / 2)]


def harmless_example(reading: Reading) -> Example:
    count = len(reading.sentence)
    offends = torch.zeros(count)
    offends[reading.rude] = IGNORED
    return Example(reading, None, torch.full((count,), IGNORED), offends)


def toxic_example(reading: Reading, pair: Aligned) -> Example:
    odds = reading.spelling[:, 0] + np.isin(range(len(reading.sentence)), reading.rude) * 4
    actions, offends = torch.full((len(odds),), KEEP), torch.zeros(len(odds))
    actions[sorted(pair.changed())] = IGNORED
    for start, end, new_start, new_end in offensive_hunks(pair, odds):
        actions[start:end] = REPLACE if new_end > new_start else DROP
        offends[start:end] = torch.from_numpy(odds[start:end] >= min(odds[start:end].max(), 0))
    return Example(reading, pair, actions, offends)


def is_memorable(pair: Aligned, hunk: Hunk) -> bool:
    """Whether an edit is short and general enough to use again. The memory holds no sentence."""
    longest = 5 if pair.source.space else 7
    new = pair.replacement(hunk)
    return (
        hunk.end - hunk.start <= min(longest, max(len(pair.source) - 1, 2))
        and hunk.new_end - hunk.new_start <= longest
        and is_one_span(pair.source, hunk.start, hunk.end)
        and pair.target.can_edit(hunk.new_start, hunk.new_end)
        and not STOP.search(new)
        and NO_WORD not in pair.target.keys[hunk.new_start : hunk.new_end]
        and not any(map(rules(pair.source.lang).is_rude, pair.target.keys[hunk.new_start : hunk.new_end]))
    )


def entries(pair: Aligned, odds: np.ndarray) -> Iterator[Entry]:
    weight = OWN_WEIGHT if pair.is_own else MINIMAL_WEIGHT if pair.is_minimal else CROWD_WEIGHT
    for hunk in offensive_hunks(pair, odds):
        if is_memorable(pair, hunk):
            # Only short neighbours, which are mostly function words, say how an edit fits.
            left, right = (key if len(key) <= 5 else "" for key in pair.source.around(hunk.start, hunk.end))
            yield Entry(pair.source.phrase(hunk.start, hunk.end), pair.replacement(hunk), left, right, weight)


def gains(pair: Aligned, site: Site, proposals: Proposals, proposer: Proposer) -> Tensor:
    """1 for a proposal that gives the pair's rewrite. Another replacement of the same words earns a little,
    and more if it is like the pair's: most replacements occur once, and so cannot be proposed.
    """
    found = torch.zeros(len(proposals.edits))
    hunks = [hunk for hunk in pair.hunks if hunk.start <= site.culprits[-1] and site.culprits[0] < hunk.end]
    if not hunks:
        return found
    true = Hunk(hunks[0].start, hunks[-1].end, hunks[0].new_start, hunks[-1].new_end)
    keys, true_text = pair.source.keys, pair.replacement(true)
    wanted = "".join(
        [*keys[: true.start], *pair.target.keys[true.new_start : true.new_end], *keys[true.end :]]
    )
    phrases = proposer.phrases([true_text, *(edit.new for edit in proposals.edits)])
    for at, (start, end, new, _) in enumerate(proposals.edits):
        if "".join([*keys[:start], *phrases[new].keys, *keys[end:]]) == wanted:
            found[at] = 1
        elif new and true_text and (start, end) == true[:2]:
            likeness = float(phrases[new].meaning @ phrases[true_text].meaning)
            found[at] = 0.005 + 0.4 * max(likeness, 0) ** 3
    return found


def _worst(odds: np.ndarray, hunk: Hunk) -> float:
    return float(odds[hunk.start : hunk.end].max(initial=-np.inf))
