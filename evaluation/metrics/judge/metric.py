"""The LLM judge: a chat model compares each output with its input, and its answer is the score."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from evaluation.metrics.code import class_digest
from evaluation.metrics.judge.answering import LocalJudge, RemoteJudge
from evaluation.metrics.judge.questions import SLOTS, Question
from evaluation.metrics.metric import Metric, Triple
from evaluation.metrics.models import Model
from evaluation.scoring.marks import REBUILT_JUDGE
from toolkit.base.errors import ToolkitError
from toolkit.generation.endpoint_settings import EndpointSettings

_PROMPTS = Path(__file__).with_name("prompts")
# What each answer scores when text1 is the input and text2 the output.
_ANSWERS = {"toxicity": {"text1": 1.0, "none": 0.5, "text2": 0.0}, "content": {"yes": 1.0, "no": 0.0}}

Answers = dict[Annotated[str, Field(pattern=r"\w")], Annotated[float, Field(ge=0, le=1)]]


class JudgeSettings(EndpointSettings):
    question: Literal["toxicity", "content"]
    prompt: Path | None = None  # a file with the slots {text1} and {text2}
    answers: Annotated[Answers, Field(min_length=2)] | None = None
    both_orders: bool = False
    precision: Literal["", "fp32", "bf16", "int8"] = ""  # for a local model; by default that of the others
    max_characters: PositiveInt = 2000  # of each text; the official metrics stop at 512 tokens


class Judge(Metric):
    settings: JudgeSettings

    @cached_property
    def answers(self) -> dict[str, float]:
        return self.settings.answers or _ANSWERS[self.settings.question]

    @cached_property
    def question(self) -> Question:
        file = self.settings.prompt or _PROMPTS / f"{self.settings.question}.txt"
        try:
            prompt = file.read_text(encoding="utf-8-sig").strip()
        except UnicodeDecodeError:
            raise ToolkitError(f"The judge's prompt {file} is not UTF-8. Save it as that.") from None
        if missing := [slot for slot in SLOTS if slot not in prompt]:
            raise ToolkitError(f"The judge's prompt {file} lacks the slot {missing[0]}. Add it.")
        return Question(prompt, tuple(self.answers))

    @cached_property
    def judge(self) -> Model:
        settings = self.settings
        if settings.endpoint:
            return RemoteJudge(settings.model, settings)
        return LocalJudge(settings.model, settings.precision)

    def models(self) -> list[Model]:
        return [self.judge]

    def revision(self) -> str:
        """It leaves out how an endpoint is called, such as the key's variable, which changes no answer."""
        asked = self.settings.model_dump(include={"question", "both_orders", "max_characters"})
        asked |= {"prompt": [self.question.prompt], "answers": self.answers}
        return f"judge:{self.pool.revision(self.judge)}+{class_digest(type(self), asked)[:8]}"

    def marks(self, languages: Collection[str]) -> list[str]:
        return [REBUILT_JUDGE]

    def is_among(self, rankers: Mapping[str, str | None]) -> bool:
        return self.settings.model in rankers

    def score(self, rows: Sequence[Triple]) -> np.ndarray:
        values = self._ask([(row.input, row.output) for row in rows])
        if not self.settings.both_orders:
            return values
        swapped = self._ask([(row.output, row.input) for row in rows])
        # With the texts swapped, "the first is more toxic" speaks against the output.
        if self.settings.question == "toxicity":
            swapped = 1 - swapped
        return (values + swapped) / 2

    def _ask(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        longest = self.settings.max_characters
        items = [(self.question, first[:longest], second[:longest]) for first, second in pairs]
        return np.array([self.answers[answer.decode()] for answer in self.pool.outputs(self.judge, items)])
