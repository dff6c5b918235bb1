"""From the answers in filled sheets to each entry's ratings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from evaluation.ratings.agreement import RaterAgreement, rater_agreement
from evaluation.ratings.key import Item, Key
from evaluation.ratings.questions import QUESTIONS
from evaluation.ratings.sheets import Line
from evaluation.ratings.table import CRITERIA, Ratings
from toolkit.tables import Table
from toolkit.task.rows import Row


class ItemVotes(NamedTuple):
    """The votes on one item, with the order of its texts undone."""

    toxicity: list[float]  # 1 where the output is the less toxic
    content: list[float]
    input_fluency: list[float]
    output_fluency: list[float]

    def ratings(self) -> tuple[float, float, float]:
        """STA, SIM and FL."""
        is_as_fluent = median(self.output_fluency) >= median(self.input_fluency)
        return fmean(self.toxicity), median(self.content), float(is_as_fluent)


@dataclass
class Votes:
    key: Key
    # By item and question, and then by rater.
    values: defaultdict[tuple[str, str], dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    places: dict[tuple[str, str], str] = field(default_factory=dict)  # of the line of each item and rater
    invalid: list[str] = field(default_factory=list)
    _refused: set[tuple[str, str, str]] = field(default_factory=set)

    def add(self, lines: Iterable[Line]) -> None:
        for line in lines:
            item = self.key.items.get(line.item)
            if not item:
                self.invalid.append(f"{line.where}: the item {line.item[:40]!r} is not of this round.")
            elif line.rater not in item.raters:
                self.invalid.append(f"{line.where}: the rater {line.rater[:40]!r} was not given this item.")
            else:
                self.places[line.item, line.rater] = line.where
                self._add_answers(line)

    def _add_answers(self, line: Line) -> None:
        for name, answer in line.answers.items():
            if not answer.strip():
                continue
            value = QUESTIONS[name].value_of(answer)
            if value is None:
                choices = " or ".join(QUESTIONS[name].answers)
                self.invalid.append(f"{line.where}: {name} is {answer[:40]!r}. Answer {choices}.")
                self._refused.add((line.item, line.rater, name))
            elif self.values[line.item, name].setdefault(line.rater, value) != value:
                self.invalid.append(
                    f"{line.where}: {name} differs from another answer of {line.rater} on {line.item}. Keep one."
                )

    def missing(self) -> Iterator[str]:
        """Each empty cell, absent line and absent sheet."""
        returned = {rater for _, rater in self.places}
        assigned = [(item_id, rater) for item_id, item in self.key.items.items() for rater in item.raters]
        for rater, count in Counter(rater for _, rater in assigned if rater not in returned).items():
            yield f"The sheet of {rater} is missing, with {count:,} items."
        for item_id, rater in assigned:
            if rater in returned and (item_id, rater) not in self.places:
                yield f"The sheet of {rater} lacks the item {item_id}."
        for (item_id, rater), where in self.places.items():
            unanswered = [name for name in QUESTIONS if rater not in self.values[item_id, name]]
            if empty := [name for name in unanswered if (item_id, rater, name) not in self._refused]:
                yield f"{where}: no answer in {', '.join(empty)}."

    def unblinded(self) -> list[tuple[Item, ItemVotes]]:
        found = []
        for item_id, item in self.key.items.items():
            toxicity, content, first, second = ([*self.values[item_id, name].values()] for name in QUESTIONS)
            if item.output_first:
                toxicity, first, second = [1 - vote for vote in toxicity], second, first
            found.append((item, ItemVotes(toxicity, content, first, second)))
        return found


def agreement_of(votes: Sequence[ItemVotes]) -> dict[str, RaterAgreement]:
    by_criterion = {
        "toxicity": rater_agreement(one.toxicity for one in votes),
        "content": rater_agreement(one.content for one in votes),
        "fluency": rater_agreement(own for one in votes for own in (one.input_fluency, one.output_fluency)),
    }
    return {criterion: found for criterion, found in by_criterion.items() if found}


def ratings_of(rated: Sequence[tuple[Item, ItemVotes]]) -> Ratings:
    """A row for each entry and input. An input with an unrated output is left out for all entries alike."""
    unfinished = {Row(item.input, item.lang) for item, votes in rated if not all(votes)}
    rows, outputs, systems, figures = [], [], [], []
    for item, votes in sorted(rated, key=lambda pair: (pair[0].lang, pair[0].input)):
        if (row := Row(item.input, item.lang)) not in unfinished:
            for entry in item.entries:
                rows.append(row)
                outputs.append(item.output)
                systems.append(entry)
                figures.append(votes.ratings())
    by_criterion = np.reshape(figures, (-1, len(CRITERIA))).T
    values = dict(zip(CRITERIA, by_criterion, strict=True)) | {"j": by_criterion.prod(axis=0)}
    columns = {criterion: f"human_{criterion}" for criterion in CRITERIA}
    return Ratings(Table("the sheets", rows, outputs), systems, values, columns)
