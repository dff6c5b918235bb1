"""Calling a system chunk by chunk, and holding it to its contract."""

import os
import random
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from toolkit import workers
from toolkit.base.console import note, progress
from toolkit.base.errors import FULL_DISK, ToolkitError
from toolkit.base.files import digest
from toolkit.runner.identity import written_files
from toolkit.runner.journal import Chunk, Journal
from toolkit.runtime import Runtime
from toolkit.sources import datasets
from toolkit.system import Fallback, Origin, System
from toolkit.system.loader import load_system
from toolkit.task.rows import Row, why_unusable


def complete(system: System, rows: Sequence[Row], journal: Journal) -> None:
    """Compute the rows that the journal lacks, on all workers. The chunks do not depend on their number."""
    done = {index for chunk in journal.chunks for index in chunk.outputs}
    if done:
        note(f"Resuming after {len(done):,} of {len(rows):,} rows.")
    missing = [(index, row) for index, row in enumerate(rows) if index not in done]
    size = system.chunk_size
    parts = [dict(missing[start : start + size]) for start in range(0, len(missing), size)]
    if workers.count() > 1:
        parts.sort(key=lambda part: -sum(len(row.text.encode()) for row in part.values()))
    with progress(system.origin.name, len(rows), len(done)) as advance:
        try:
            for part, chunk in workers.share(_Work(system), parts):
                journal.identity |= written_files(system, journal.identity)
                journal.append(chunk)
                done.update(part)
                advance(len(part))
        except ToolkitError as error:
            kept = f"\n{len(done):,} rows are kept: the same command resumes." if done else ""
            raise ToolkitError(f"{error}{kept}") from error


@dataclass
class _Work:
    system: System

    def __call__(self, rows: dict[int, Row]) -> Chunk:
        runtime, started = self.system.runtime, time.perf_counter()
        loaded: dict[str, str] = {}
        with datasets.recording(loaded):
            outputs = dict(zip(rows, submit(self.system, list(rows.values())), strict=True))
        reasons = {index: text.reason for index, text in outputs.items() if isinstance(text, Fallback)}
        return Chunk(
            outputs={index: None if index in reasons else text for index, text in outputs.items()},
            reasons=reasons,
            models=runtime.models,
            tokenizers=runtime.tokenizers,
            datasets=loaded,
            device=runtime.device_used(),
            precision=runtime.precision_used(),
            seconds=time.perf_counter() - started,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_work, (self.system.origin, replace(self.system.runtime), _outline(self.system))


def _load_work(origin: Origin, runtime: Runtime, outline: str) -> _Work:
    """Another worker loads the system for itself."""
    system = load_system(origin.folder, origin.recipe, origin.overrides, runtime)
    if _outline(system) != outline:
        raise ToolkitError(
            f"{origin.name} has other settings or models on another worker. Give all workers the same folders "
            "and caches, and change settings through `load_system` alone."
        )
    return _Work(system)


def _outline(system: System) -> str:
    return digest([system.settings.model_dump(mode="json"), system.provenance().model_dump()])


def submit(system: System, rows: Sequence[Row]) -> list[str]:
    """One call of the system. An output that would void the file becomes a Fallback."""
    name = system.origin.name
    _seed(int(digest([system.runtime.seed, rows[0]])[:8], 16))
    with explained(system):
        returned = system.submit(list(rows))
        outputs: list[object] = [returned] if isinstance(returned, str | None) else list(returned)
    if len(outputs) != len(rows):
        raise ToolkitError(
            f"{name} returned {len(outputs)} outputs for {len(rows)} rows. It must return one each."
        )
    checked = []
    for output in outputs:
        if output is None or (isinstance(output, float) and output != output):  # NaN is how pandas says None
            output = ""
        if not isinstance(output, str):
            raise ToolkitError(f"{name} returned a {type(output).__name__} for a row. It must return text.")
        reason = None if isinstance(output, Fallback) else why_unusable(output)
        checked.append(Fallback(reason) if reason else output)
    return checked


@contextmanager
def explained(system: System) -> Iterator[None]:
    """Turn an exception in a system into one line that points into its code."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ToolkitError) or getattr(error, "errno", None) in FULL_DISK:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename.startswith(f"{system.origin.folder}{os.sep}")]
        frame = (own or frames)[-1]
        raise ToolkitError(
            f"{system.origin.name} raised {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno}). "
            "TOOLKIT_DEBUG=1 shows the whole stack."
        ) from error


def _seed(seed: int) -> None:
    """Seed the global generators that a system has imported, so that a resumed run draws as a whole one does."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
