"""Slow work whose answers are kept as they come, in JSON Lines."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

FORMAT = 1


class Memo:
    """The file's name must hold all that decides an answer, apart from its input."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.known: dict[str, Any] = {}
        lines = path.read_bytes().split(b"\n") if path.exists() else [b""]
        self.cut_off = bool(lines[-1])  # by a kill
        for line in lines:
            with suppress(ValueError, KeyError):
                entry = json.loads(line)
                if entry["format"] == FORMAT:
                    self.known[repr(entry["input"])] = entry["answer"]

    def missing(self, inputs: Iterable[Any]) -> list[Any]:
        """The distinct inputs, each a text or a list of texts, that have no answer yet."""
        return list({repr(item): item for item in inputs if repr(item) not in self.known}.values())

    def answers(self, inputs: Sequence[Any], compute: Callable[[list[Any]], Sequence[Any]]) -> list[Any]:
        if missing := self.missing(inputs):
            self.add(missing, compute(missing))
        return [self.known[repr(item)] for item in inputs]

    def add(self, inputs: Sequence[Any], answers: Sequence[Any]) -> None:
        lines, self.cut_off = ["\n"] * self.cut_off, False
        for item, answer in zip(inputs, answers, strict=True):
            if self.known.get(repr(item)) != answer:
                self.known[repr(item)] = answer
                entry = {"format": FORMAT, "input": item, "answer": answer}
                lines.append(json.dumps(entry, ensure_ascii=False) + "\n")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write("".join(lines).encode(errors="backslashreplace"))
