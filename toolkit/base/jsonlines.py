"""A file that keeps work as it is finished, one line of JSON at a time."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class JsonLines:
    """A kill or a full disk can cut off the last line. That costs the line and nothing else."""

    path: Path

    def read(self) -> list[Any]:
        values = []
        for line in self.path.read_bytes().split(b"\n") if self.path.exists() else []:
            with suppress(ValueError):
                values.append(json.loads(line))
        return values

    def append(self, values: Iterable[Any]) -> None:
        lines = "".join(f"{json.dumps(value)}\n" for value in values)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            file.seek(max(0, file.tell() - 1))
            if file.read() not in (b"", b"\n"):
                file.write(b"\n")  # ends a line that was cut off
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())
