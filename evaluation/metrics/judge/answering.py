"""The two ways to get a question answered: from a local model's log-probabilities, or from an endpoint."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evaluation.metrics.code import class_digest
from evaluation.metrics.judge.questions import Question
from evaluation.metrics.models import Model
from toolkit.base.errors import ToolkitError
from toolkit.generation.endpoint_settings import EndpointSettings
from toolkit.runtime import Runtime
from toolkit.system import Need

# The question travels with its texts, so that two metrics can ask one loaded model.
Item = tuple[Question, str, str]

# The tokens that each attempt may use. A model that reasons first needs the later ones.
_REPLY_TOKENS = (8, 256, 4096)


@dataclass(frozen=True)
class LocalJudge(Model):
    precision: str  # empty for the precision of the other models
    label = "judge"

    def load(self, runtime: Runtime) -> Any:
        from toolkit.generation.chat import Chat
        from toolkit.generation.choices import ChoiceReader

        # A generator's `auto` would be bf16 on a GPU, while the signature says fp32.
        others = "fp32" if runtime.precision == "auto" else runtime.precision
        return ChoiceReader(Chat(self.name, replace(runtime, precision=self.precision or others)))

    def run(self, loaded: Any, items: list[Item]) -> list[bytes]:
        question = items[0][0]
        prompts = [question.about(first, second) for _, first, second in items]
        found = loaded.log_probabilities(prompts, question.options, question.about("", ""))
        if not np.isfinite(found.max(axis=1)).all():
            raise ToolkitError(f"The judge {self.name} gave no probabilities. Try another precision.")
        return [question.options[best].encode() for best in found.argmax(axis=1)]


@dataclass(frozen=True)
class RemoteJudge(Model):
    """Its name is the endpoint's name for the model."""

    settings: EndpointSettings = field(hash=False)
    label = "judge"

    def needs(self) -> list[Need]:
        return []

    def revision(self) -> str:
        decisive = {
            "model": self.name,
            "address": self.settings.endpoint,
            "extra_body": self.settings.extra_body,
        }
        return f"{self.name.rpartition('/')[2]}@endpoint+{class_digest(type(self), decisive)[:8]}"

    def chunk_size(self, runtime: Runtime) -> int:
        return 8 * self.settings.concurrency

    def load(self, runtime: Runtime) -> Any:
        from toolkit.generation.endpoint import Endpoint

        return Endpoint(self.settings)

    def run(self, loaded: Any, items: list[Item]) -> list[bytes]:
        from toolkit.generation.endpoint import Request

        question = items[0][0]
        answers: dict[int, str] = {}
        unread: dict[int, str] = {}
        for attempt, tokens in enumerate(_REPLY_TOKENS):
            open_places = [place for place in range(len(items)) if place not in answers]
            requests = [
                Request(_asking(items[place], attempt), tokens, {"temperature": 0}) for place in open_places
            ]
            for index, reply in loaded.complete(requests):
                if answer := question.answer_in(reply.text):
                    answers[open_places[index]] = answer
                else:
                    unread[open_places[index]] = (
                        repr(reply.text[:80]) if reply.text else reply.failure or "empty"
                    )
        if unanswered := sorted(unread.keys() - answers.keys()):
            raise ToolkitError(
                f"The judge {self.name} gave none of {', '.join(question.options)} in {len(_REPLY_TOKENS)} tries "
                f"about {items[unanswered[0]][2][:60]!r}. Its last reply: {unread[unanswered[0]]}. "
                "Run again, or choose another model or prompt."
            )
        return [answers[place].encode() for place in range(len(items))]


def _asking(item: Item, attempt: int) -> list[dict[str, str]]:
    """The same request would get the same reply, so a retry adds a reminder."""
    question, first, second = item
    messages = question.about(first, second)
    if attempt:
        messages[-1]["content"] += (
            f"\n\nReply with one of these and nothing else: {', '.join(question.options)}"
        )
    return messages
