"""The finished chunks of an unfinished run, a line of JSON each."""

import json
import os
from pathlib import Path

from pydantic import BaseModel, ValidationError

from toolkit.console import note
from toolkit.files import digest, write_atomic
from toolkit.identity import changes


class Chunk(BaseModel):
    format: int = 1
    identity: dict[str, str]
    outputs: dict[int, str | None]  # by row; None where the row falls back to its input
    reasons: dict[int, str]
    models: dict[str, str]
    tokenizers: dict[str, str]
    device: str
    seconds: float


class Journal:
    def __init__(self, folder: Path, identity: dict[str, str]) -> None:
        # A file for each job, so that a forgotten option does not cost another job its finished rows.
        self.path = folder / f".unfinished-{digest([identity['inputs'], identity['settings']])}.jsonl"
        self.identity = identity
        self.chunks = self._usable_chunks()
        if self.chunks:
            self.identity = self.chunks[0].identity
        write_atomic(self.path, "".join(map(_line, self.chunks)))

    def append(self, chunk: Chunk) -> None:
        with self.path.open("a", encoding="ascii") as file:
            file.write(_line(chunk))
            file.flush()
            os.fsync(file.fileno())
        self.chunks.append(chunk)

    def _usable_chunks(self) -> list[Chunk]:
        chunks = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            try:
                chunks.append(Chunk.model_validate_json(line))
            except ValidationError:
                break  # cut off by a kill or a full disk
        if chunks:
            last = chunks[-1]
            if changed := changes(last.identity, self.identity, last.models, last.tokenizers):
                note(f"Starting over. Changed since the interrupted run: {', '.join(changed)}.")
                return []
        return chunks


def _line(chunk: Chunk) -> str:
    return json.dumps(chunk.model_dump()) + "\n"
