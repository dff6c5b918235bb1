"""Tuning the chat model on its own prompts, with loss on the answer alone."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from toolkit import Row, System
from toolkit.generation.chat import ChatFormat, Messages
from toolkit.models.loading import load_tokenizer
from toolkit.task.rows import Pair
from toolkit.training import record
from toolkit.training.pairs import fitting, hold_back, load_pairs
from toolkit.training.trainer import fine_tune

from .settings import LLMSettings


def tune(system: System, prompts: Callable[[Sequence[Row]], list[Messages]]) -> None:
    settings: LLMSettings = system.settings
    runtime = system.runtime
    pairs, sources = load_pairs(
        settings.pairs,
        system.languages,
        all_of_dev=settings.all_of_dev,
        limit=settings.max_pairs,
        seed=runtime.seed,
    )
    chat = ChatFormat(load_tokenizer(settings.model, runtime), settings.model)

    def examples(part: Sequence[Pair]) -> list[dict[str, list[int]]]:
        questions = prompts([Row(pair.toxic, pair.lang) for pair in part])
        made = [example(chat, question, pair.neutral) for question, pair in zip(questions, part, strict=True)]
        return fitting(made, settings.training.max_tokens)

    train, validation = map(examples, hold_back(pairs, settings.validation, runtime.seed))
    out, inputs = system.trained_dir / "chat", (pair.toxic for pair in pairs)
    fine_tune(
        settings.model,
        "causal",
        train,
        validation,
        settings.training,
        out,
        runtime,
        data=sources,
        inputs=inputs,
        usage=settings.model_dump(include={"instructions", "examples", "shots", "hints"}),
    )
    record.finish(system, ["chat"], system.languages)


def example(chat: ChatFormat, question: Messages, answer: str) -> dict[str, list[int]]:
    """The answer comes through the chat template too, so that the model learns to end its turn."""
    ids = chat.encode([*question, {"role": "assistant", "content": answer}])
    both = zip(chat.encode(question), ids, strict=False)
    asked = len(list(takewhile(lambda tokens: tokens[0] == tokens[1], both)))
    return {"input_ids": ids, "labels": [-100] * asked + ids[asked:]}
