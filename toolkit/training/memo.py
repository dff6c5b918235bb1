"""Slow work whose answers are kept as they come, so that it resumes after a kill."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from toolkit.base.console import progress
from toolkit.base.jsonlines import JsonLines

Compute = Callable[[list[Any]], Sequence[Any]]


class Memo:
    """The file's name must hold all that decides an answer, apart from its input: a text or a list of texts."""

    def __init__(self, path: Path) -> None:
        self.file = JsonLines(path)
        self.known: dict[str, Any] = {repr(entry["input"]): entry["answer"] for entry in self.file.read()}

    def missing(self, inputs: Iterable[Any]) -> list[Any]:
        """The distinct inputs that have no answer yet."""
        return list({repr(item): item for item in inputs if repr(item) not in self.known}.values())

    def answers(self, inputs: Sequence[Any], compute: Compute) -> list[Any]:
        if missing := self.missing(inputs):
            self.add(missing, compute(missing))
        return [self.known[repr(item)] for item in inputs]

    def answers_in_chunks(self, label: str, inputs: Sequence[Any], compute: Compute, size: int) -> list[Any]:
        """The same with a progress bar, saving after each chunk. The longest inputs go first."""
        missing = sorted(self.missing(inputs), key=lambda item: -len(str(item)))
        with progress(label, len(missing)) as advance:
            for start in range(0, len(missing), size):
                chunk = missing[start : start + size]
                self.add(chunk, compute(chunk))
                advance(len(chunk))
        return self.answers(inputs, compute)

    def add(self, inputs: Sequence[Any], answers: Sequence[Any]) -> None:
        entries = []
        for item, answer in zip(inputs, answers, strict=True):
            if self.known.get(repr(item)) != answer:
                self.known[repr(item)] = answer
                entries.append({"input": item, "answer": answer})
        self.file.append(entries)
