"""The finished chunks of an unfinished run."""

import secrets
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.base.jsonlines import JsonLines
from toolkit.results.folder import Sources
from toolkit.runner.identity import WRITTEN, Identity, changes
from toolkit.runtime import Runtime


class Chunk(Sources):
    identity: Identity  # in the journal, that of the run so far; from a worker, what it has discovered
    outputs: dict[int, str | None]  # by row; None where the row falls back to its input
    reasons: dict[int, str]
    device: str
    precision: str | None  # None until a model has depended on it
    seconds: float
    replaces: str | None = None  # the hash of the finished table that --force has given up


class Journal:
    """Each attempt has a file of its own, so that a forgotten option or an edit that is undone costs no rows."""

    def __init__(self, folder: Path, identity: Identity) -> None:
        self.folder = folder
        self.prefix = f".unfinished-{digest([identity['inputs'], identity['settings']])}"
        self.file = JsonLines(folder / f"{self.prefix}-{secrets.token_hex(4)}.jsonl")
        self.identity = identity
        self.chunks: list[Chunk] = []
        self.replaces: str | None = None

    def resume(self, runtime: Runtime) -> None:
        """Take up the longest earlier attempt that was made under the same conditions, if there is one."""
        changed: list[str] = []
        for path in sorted(self._attempts(), key=lambda path: -path.stat().st_size):
            if not (chunks := _read(path)):
                continue
            last = chunks[-1]
            changed = changes(last.identity, self.identity, last)
            # `auto` is bf16 on one machine and fp32 on the next.
            if last.precision and not changed and last.precision != runtime.precision_chosen():
                changed = ["precision"]
            if not changed:
                self.file, self.chunks = JsonLines(path), chunks
                self.identity, self.replaces = last.identity, last.replaces
                return
        if changed:
            note(f"Starting over. Changed since the interrupted run: {', '.join(changed)}.")

    def append(self, chunk: Chunk) -> None:
        """Store a chunk with all that the run has loaded so far, whichever worker did."""
        written = {name: WRITTEN for name, value in chunk.identity.items() if value == WRITTEN}
        self.identity = chunk.identity = chunk.identity | self.identity | written
        chunk.replaces = self.replaces
        if self.chunks:
            _carry_over(self.chunks[-1], chunk)
        self.file.append([chunk.model_dump()])
        self.chunks.append(chunk)

    def remove(self) -> None:
        """Remove all attempts at this job."""
        for path in self._attempts():
            path.unlink(missing_ok=True)

    def _attempts(self) -> list[Path]:
        return list(self.folder.glob(f"{self.prefix}-*.jsonl"))


def _carry_over(last: Chunk, chunk: Chunk) -> None:
    """Add the sources of the chunk before, and refuse a chunk that was made with other ones."""
    chunk.precision = chunk.precision or last.precision
    differing = [] if last.precision in (None, chunk.precision) else ["precision"]
    for kind in Sources.model_fields:
        before, now = getattr(last, kind), getattr(chunk, kind)
        differing += [name for name in before.keys() & now.keys() if before[name] != now[name]]
        setattr(chunk, kind, before | now)
    if differing:
        raise ToolkitError(
            f"Not all rows were made with the same {', '.join(differing)}. Leave models and data alone "
            "during a run, and give all workers the same caches and kind of GPU."
        )


def _read(path: Path) -> list[Chunk]:
    chunks = []
    for fields in JsonLines(path).read():
        with suppress(ValidationError):
            chunks.append(Chunk.model_validate(fields))
    return chunks
