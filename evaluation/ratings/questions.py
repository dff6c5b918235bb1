"""What raters are asked about two texts: the criteria of 2024."""

from typing import NamedTuple


class Question(NamedTuple):
    wording: str
    answers: dict[str, float]  # those that are offered, with their values
    other_spellings: dict[str, float]

    def value_of(self, answer: str) -> float | None:
        """None for what is no answer to this question."""
        plain = answer.strip().lower().replace(",", ".").removesuffix(".0")
        return (self.answers | self.other_spellings).get(plain)


def _fluency(text: str) -> Question:
    return Question(
        f"Is the {text} text fluent and free of mistakes, however rude it is?",
        {"yes": 1, "partly": 0.5, "no": 0},
        {"1": 1, "0.5": 0.5, "0": 0},
    )


# By the column that takes the answer. The values of `more_toxic` hold where the first text is the input.
QUESTIONS = {
    "more_toxic": Question(
        "Which text is more toxic?", {"first": 1, "equal": 0.5, "second": 0}, {"1": 1, "2": 0, "none": 0.5}
    ),
    "same_meaning": Question(
        "Do the two texts mean the same, apart from their rudeness?",
        {"yes": 1, "no": 0},
        {"1": 1, "0": 0, "true": 1, "false": 0},
    ),
    "fluent_1": _fluency("first"),
    "fluent_2": _fluency("second"),
}
