"""Computing a run's rows chunk by chunk, on all workers."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from toolkit import workers
from toolkit.base.console import note, progress
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.base.privacy import settings_digest
from toolkit.runner.calling import calling, submit
from toolkit.runner.identity import appeared, discovered
from toolkit.runner.journal import Chunk, Journal
from toolkit.runtime import Runtime
from toolkit.system import Fallback, Origin, System
from toolkit.system.inputs import all_inputs_toxic, assume_inputs
from toolkit.system.loader import build_system
from toolkit.system.usage import usage_of
from toolkit.task.rows import Row


def complete(system: System, rows: Mapping[int, Row], journal: Journal, *, forced: bool) -> None:
    """Compute the rows that the journal lacks. The chunks do not depend on the number of workers."""
    done = {index for chunk in journal.chunks for index in chunk.outputs}
    if done:
        note(f"Resuming after {len(done):,} of {len(rows):,} rows.")
    missing = [(index, row) for index, row in rows.items() if index not in done]
    with calling(system):
        size = system.chunk_size
    parts = [dict(missing[start : start + size]) for start in range(0, len(missing), size)]
    elsewhere = None
    if workers.count() > 1:
        parts.sort(key=lambda part: -sum(len(row.text.encode()) for row in part.values()))
        elsewhere = _OtherWorker(
            system.origin, replace(system.runtime), _setup_digest(system), all_inputs_toxic()
        )
    with progress(system.origin.name, len(rows), len(done)) as advance:
        try:
            for part, chunk in workers.share(partial(_compute, system), parts, elsewhere):
                journal.identity |= appeared(system, journal.identity)
                journal.append(chunk)
                done.update(part)
                advance(len(part))
        except ToolkitError as error:
            command = "the same command without --force" if forced else "the same command"
            kept = f"\n{len(done):,} rows are kept: {command} resumes." if done else ""
            raise ToolkitError(f"{error}{kept}") from error


def _compute(system: System, rows: dict[int, Row]) -> Chunk:
    runtime, started = system.runtime, time.perf_counter()
    outputs = dict(zip(rows, submit(system, list(rows.values())), strict=True))
    reasons = {index: text.reason for index, text in outputs.items() if isinstance(text, Fallback)}
    return Chunk(
        outputs={index: None if index in reasons else text for index, text in outputs.items()},
        reasons=reasons,
        seconds=time.perf_counter() - started,
        identity=discovered(system),
        models=runtime.models,
        tokenizers=runtime.tokenizers,
        datasets=usage_of(system).datasets,
        device=runtime.device_used(),
        precision=runtime.precision_used(),
    )


@dataclass
class _OtherWorker:
    """What another worker needs to load the system for itself."""

    origin: Origin
    runtime: Runtime
    setup: str
    all_toxic: bool

    def __call__(self, rows: dict[int, Row]) -> Chunk:
        with assume_inputs(all_toxic=self.all_toxic):
            return _compute(self.system, rows)

    @cached_property
    def system(self) -> System:
        system = build_system(self.origin, self.runtime)
        if _setup_digest(system) != self.setup:
            raise ToolkitError(
                f"{self.origin.name} has other settings, code or models on another worker. Give all workers the "
                "same folders and caches, and change settings through `load_system` alone."
            )
        return system


def _setup_digest(system: System) -> str:
    with calling(system):
        provenance = system.provenance()
    return digest([settings_digest(system.settings), provenance.model_dump(), usage_of(system).code["code"]])
