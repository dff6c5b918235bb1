"""Putting edits together into a few plans for a sentence."""

from collections import defaultdict
from collections.abc import Iterator

from toolkit.editing.rules import rules
from toolkit.editing.sentence import Edit, Sentence

from .proposals import LONGEST

# What it costs to leave a toxic word in.
LIGHT, USUAL, THOROUGH, AT_ANY_COST = 0.15, 0.4, 1.0, 10.0
# What is added to the cost of each replacement, for a plan that prefers to replace and one that prefers to cut.
LEANINGS = (-0.05, 0.1)
USUAL_SCORE = 0.1  # any word has this chance of being changed


def plans(sentence: Sentence, scores: list[float], edits: list[Edit]) -> Iterator[list[Edit]]:
    """The cheapest sets of edits at each strictness, and the cheapest that prefer to cut or to replace."""
    yield cheapest_plan(sentence, scores, edits, LIGHT)
    yield cheapest_plan(sentence, scores, edits, USUAL)
    thorough = cheapest_plan(sentence, scores, edits, THOROUGH)
    leaves_profanity = set(rules(sentence.lang).rude_words(sentence)) - edited_words(thorough)
    yield (
        thorough if thorough and not leaves_profanity else cheapest_plan(sentence, scores, edits, AT_ANY_COST)
    )
    for leaning in LEANINGS:
        yield cheapest_plan(sentence, scores, edits, USUAL, leaning)


def other_plans(sentence: Sentence, scores: list[float], edits: list[Edit]) -> Iterator[list[Edit]]:
    """Each does without the dearest edit of the one before."""
    plan = cheapest_plan(sentence, scores, edits, USUAL)
    while plan:
        dearest = max(plan, key=lambda edit: edit.cost)
        edits = [edit for edit in edits if edit._replace(cost=dearest.cost) != dearest]
        plan = cheapest_plan(sentence, scores, edits, THOROUGH)
        yield plan


def edited_words(plan: list[Edit]) -> set[int]:
    return {at for edit in plan for at in range(edit.start, edit.end)}


def harm(score: float) -> float:
    """A word's offence, without the small chance that any word has."""
    return max(score - USUAL_SCORE, 0) / (1 - USUAL_SCORE)


def cheapest_plan(
    sentence: Sentence, scores: list[float], edits: list[Edit], strictness: float, leaning: float = 0
) -> list[Edit]:
    """A shortest path through the sentence, on which each step keeps a word or makes an edit."""
    starting = defaultdict(list)
    for edit in edits:
        starting[edit.start].append(edit)
    keeping = [strictness * harm(score) for score in scores]
    rest = [0.0] * (len(scores) + 1)  # the lowest cost from each word to the end
    steps: dict[int, tuple[Edit, int]] = {}  # the edit to make at a word, and the word to go on from
    for at in reversed(range(len(scores))):
        rest[at] = keeping[at] + rest[at + 1]
        for edit in starting[at]:
            following = edit.end + 1 if _pins_next_word(sentence, edit) else edit.end
            cost = (
                edit.cost
                + (leaning if edit.new else 0)
                + sum(keeping[edit.end : following])
                + rest[following]
            )
            if cost < rest[at]:
                rest[at] = cost
                steps[at] = edit, following

    plan, at = [], 0
    while at < len(scores):
        if at in steps:
            edit, at = steps[at]
            plan.append(edit)
        else:
            at += 1
    return plan


def _pins_next_word(sentence: Sentence, edit: Edit) -> bool:
    """A cut within a clause was priced by the word after it, so that word has to stay."""
    is_priced_cut = not edit.new and edit.cost > 0
    return is_priced_cut and not sentence.breaks[edit.end] and edit.end - edit.start < LONGEST
