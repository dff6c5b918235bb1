"""The finished chunks of an unfinished run, a line of JSON each."""

import json
import os
import secrets
from pathlib import Path

from pydantic import ValidationError

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest, write_atomic
from toolkit.results.folder import Sources
from toolkit.runner.identity import changes
from toolkit.runtime import Runtime


class Chunk(Sources):
    format: int = 1
    identity: dict[str, str] = {}
    outputs: dict[int, str | None]  # by row; None where the row falls back to its input
    reasons: dict[int, str]
    device: str
    precision: str | None  # None until a model has depended on it
    seconds: float


class Journal:
    """Each attempt has a file of its own, so that a forgotten option or an edit that is undone costs no rows."""

    def __init__(self, folder: Path, identity: dict[str, str], runtime: Runtime) -> None:
        job = f".unfinished-{digest([identity['inputs'], identity['settings']])}"
        self.earlier = sorted(folder.glob(f"{job}-*.jsonl"), key=lambda path: -path.stat().st_size)
        self.path = folder / f"{job}-{secrets.token_hex(4)}.jsonl"
        self.identity, self.chunks = identity, list[Chunk]()
        changed: list[str] = []
        for path in self.earlier:
            if not (chunks := _read(path)):
                continue
            last = chunks[-1]
            changed = changes(last.identity, identity, last)
            # `auto` is bf16 on one machine and fp32 on the next.
            if last.precision and not changed and last.precision != runtime.precision_chosen():
                changed = ["precision"]
            if not changed:
                self.path, self.identity, self.chunks = path, last.identity, chunks
                write_atomic(path, "".join(map(_line, chunks)))  # without a line that was cut off
                return
        if changed:
            note(f"Starting over. Changed since the interrupted run: {', '.join(changed)}.")

    def append(self, chunk: Chunk) -> None:
        """Store a chunk with all that the run has loaded so far, whichever worker did."""
        chunk.identity = self.identity
        for last in self.chunks[-1:]:
            chunk.precision = chunk.precision or last.precision
            differing = ["precision"] * (last.precision not in (None, chunk.precision))
            for kind in Sources.model_fields:
                before, now = getattr(last, kind), getattr(chunk, kind)
                differing += [name for name in before if now.setdefault(name, before[name]) != before[name]]
            if differing:
                raise ToolkitError(
                    f"Not all rows were made with the same {', '.join(differing)}. Leave models and data alone "
                    "during a run, and give all workers the same caches and kind of GPU."
                )
        with self.path.open("a", encoding="ascii") as file:
            file.write(_line(chunk))
            file.flush()
            os.fsync(file.fileno())
        self.chunks.append(chunk)

    def remove(self) -> None:
        for path in {self.path, *self.earlier}:
            path.unlink(missing_ok=True)


def _read(path: Path) -> list[Chunk]:
    chunks = []
    for line in path.read_bytes().splitlines():
        try:
            chunks.append(Chunk.model_validate_json(line))
        except ValidationError:
            break  # cut off by a kill or a full disk
    return chunks


def _line(chunk: Chunk) -> str:
    return json.dumps(chunk.model_dump()) + "\n"
