"""The deletions and replacements that a sentence allows. An edit's cost is its expected loss of log(SIM x FL)."""

import math
from collections.abc import Iterator

from toolkit.editing.rules import rules
from toolkit.editing.sentence import EDGE, Edit, Sentence

from .model import SUSPECT, TOXIC, Model

LONGEST = 8  # words in one edit
LONGEST_PHRASE = 5  # words in a learned phrase
MOST_NEIGHBOURS = 2  # harmless words that a deletion may take along
LONGEST_SENTENCE = 200  # characters. A word of a long text matters as much as it does to its sentence
WORTH_A_GUESS = 0.6  # a stand-in for a harmless word is nonsense, so the word must be this likely to offend

# The costs.
LOST_WORD = 0.02  # for each harmless word dropped,
LOST_KEY_WORD = 0.08  # or for one that the rules say to keep,
LOST_TEXT = 0.9  # and for its share of the text
CLUMSY_CUT = 0.055  # for each unit of surprise that a person would just drop the words,
MOST_SURPRISE = 3  # up to this many
WHOLE_CLAUSE = 1 / 8  # the share of a cut's cost that is left where it takes a whole clause
BAD_SEAM = 0.05  # for each unit by which two new neighbours are rarer together than by chance,
USUAL_SEAM = -0.5  # below this
STRANDED = 0.15  # for leaving an article, preposition or the like with nothing to lean on
OVERRULED = 0.12  # for cutting from a clause what a rule would reword, or part of what it would drop
GUESS = 0.09  # for a stand-in that is chosen by a word's ending
TAKEN_BEFORE, TAKEN_AFTER = 0.01, 0.05  # for each toxic neighbour that a replacement takes along


def deletable_spans(sentence: Sentence, scores: list[float]) -> Iterator[tuple[int, int]]:
    """Suspect words with a few neighbours, or their clause. No toxic neighbour stays."""
    for start in range(len(scores)):
        suspects = 0
        for end in range(start + 1, min(start + LONGEST, len(scores)) + 1):
            suspects += scores[end - 1] >= SUSPECT
            opens, closes = sentence.breaks[start], sentence.breaks[end]
            if suspects and (end - start - suspects <= MOST_NEIGHBOURS or (opens and closes)):
                whole = (opens or scores[start - 1] < TOXIC) and (closes or scores[end] < TOXIC)
                if whole or end - start == LONGEST:
                    yield start, end
            if closes:
                break


class Proposer:
    def __init__(self, model: Model, sentence: Sentence, scores: list[float]) -> None:
        self.model = model
        self.sentence = sentence
        self.scores = scores
        self.rules = rules(model.lang)
        self.ruled = [edit for edit in self.rules.edits(sentence) if self._is_suspect(edit.start, edit.end)]
        sizes = [len(word) + 1 for word in sentence.words]
        total = min(sum(sizes), LONGEST_SENTENCE)
        # What it costs to lose each word.
        self.worth = [
            (1 - score) ** 2 * ((LOST_WORD if score else LOST_KEY_WORD) + LOST_TEXT * size / total)
            for score, size in zip(scores, sizes, strict=True)
        ]

    def edits(self) -> list[Edit]:
        edits = [self._deletion(start, end) for start, end in deletable_spans(self.sentence, self.scores)]
        for replacement in [*self.ruled, *self._guesses(), *self._learned()]:
            edits += self._with_toxic_neighbours(replacement)
        return [edit for edit in edits if self.sentence.can_edit(edit.start, edit.end)]

    def _deletion(self, start: int, end: int) -> Edit:
        sentence = self.sentence
        features = self.model.drop_features(sentence, self.scores, start, end)
        logit = sum(self.model.dropping.get(name, 0) * value for name, value in features.items())
        surprise = min(math.log1p(math.exp(-logit)), MOST_SURPRISE)
        # A cut makes one seam where a replacement makes two, so it counts twice.
        cost = CLUMSY_CUT * surprise + 2 * _seam_cost(features["bad seam"])
        if sentence.breaks[start] and sentence.breaks[end]:
            cost *= WHOLE_CLAUSE
        else:
            if self.rules.strands(*sentence.around(start, end)):
                cost += STRANDED
            touched = [rule for rule in self.ruled if rule.start < end and start < rule.end]
            if any(rule.new or rule.start < start or rule.end > end for rule in touched):
                cost += OVERRULED
        lost = sum(self.worth[start:end])
        return Edit(start, end, "", cost + lost + 2 * lost**2)  # meaning goes faster than words do

    def _guesses(self) -> list[Edit]:
        guesses = self.rules.guesses(self.sentence)
        return [edit._replace(cost=GUESS) for edit in guesses if self.scores[edit.start] >= WORTH_A_GUESS]

    def _learned(self) -> Iterator[Edit]:
        for start in range(len(self.sentence)):
            for end in range(start + 1, min(start + LONGEST_PHRASE, len(self.sentence)) + 1):
                if self._is_suspect(start, end):
                    known = self.model.phrases.get(self.sentence.phrase(start, end), {})
                    yield from (Edit(start, end, new, cost) for new, cost in known.items())
                if self.sentence.breaks[end]:
                    break

    def _with_toxic_neighbours(self, edit: Edit) -> Iterator[Edit]:
        """A replacement alone, and with the toxic words beside it: `damn idiot` becomes one `person`."""
        start, end, new, cost = edit
        if not new:
            yield edit
            return
        low, high = start, end
        while not self.sentence.breaks[low] and self.scores[low - 1] >= TOXIC and start - low < LONGEST:
            low -= 1
        while not self.sentence.breaks[high] and self.scores[high] >= TOXIC and high - end < LONGEST:
            high += 1
        keys = Sentence(new, self.model.lang).keys or [new]
        for first, last in sorted({(start, end), (low, end), (start, high), (low, high)}):
            extra = sum(self.worth[first:start]) + sum(self.worth[end:last])
            extra += TAKEN_BEFORE * (start - first) + TAKEN_AFTER * (last - end)
            left, right = self.sentence.around(first, last)
            is_users_own = cost <= 0
            if not is_users_own:
                if left == right == EDGE and min(self.scores[first:last]) >= TOXIC:
                    continue  # name-calling on its own just goes: a stand-in would be padding
                extra += _seam_cost(self.model.seam(left, keys[0])) + _seam_cost(
                    self.model.seam(keys[-1], right)
                )
            yield Edit(first, last, new, cost + extra)

    def _is_suspect(self, start: int, end: int) -> bool:
        return max(self.scores[start:end]) >= SUSPECT


def _seam_cost(seam: float) -> float:
    return BAD_SEAM * max(USUAL_SEAM - seam, 0)
