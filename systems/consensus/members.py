"""The sources of candidates: systems, and finished submissions."""

import gc
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from toolkit import Provenance, Row, Runtime, Settings, System, ToolkitError, load_system
from toolkit.base.console import note
from toolkit.editing.system import EditingSystem
from toolkit.results.folder import MANIFEST, Manifest, result_folder
from toolkit.results.submission import read_submission
from toolkit.sources.records import SYSTEM_RECORD
from toolkit.task.rows import why_unusable


class MemberSettings(Settings):
    system: str = ""
    recipe: str | None = None
    settings: dict[str, Any] = {}
    weight: float = Field(1.0, gt=0, allow_inf_nan=False)  # how far it is trusted, beside the others
    if_trained: bool = False  # leave it out until `toolkit train` has been run on it
    submission: str = ""
    lang: str | None = None  # of a submission that names none

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.system) == bool(self.submission):
            raise ValueError("a member is either a `system` or a `submission`")
        return self


class Finished:
    """A submission, which answers as a system does."""

    def __init__(self, path: Path, lang: str | None) -> None:
        table, folder = read_submission(path, lang), result_folder(path)
        if table.outputs is None:
            raise ToolkitError(f"There are no outputs in {path}. Combine finished submissions.")
        self.outputs = dict(zip(table.rows, table.outputs, strict=True))
        self.languages: Collection[str] = {row.lang for row in table.rows}
        self.manifest = Manifest.read(folder / MANIFEST) if folder else None
        ranges = self.manifest.seen_rows if self.manifest else ()
        self.seen = {row for start, stop in ranges for row in table.rows[start:stop]}

    def supports(self, lang: str) -> bool:
        return lang in self.languages

    def candidates(self, rows: Sequence[Row]) -> Sequence[Sequence[str]]:
        return [[self.outputs[row]] if row in self.outputs else [] for row in rows]

    def provenance(self) -> Provenance:
        return self.manifest.provenance if self.manifest else Provenance()

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        return [row in self.seen for row in rows]


class Member:
    def __init__(self, settings: MemberSettings, runtime: Runtime) -> None:
        self.settings, self.runtime = settings, runtime
        self.name = settings.submission or ":".join(filter(None, [settings.system, settings.recipe]))
        self.source = (
            Finished(Path(settings.submission), settings.lang) if settings.submission else self._load()
        )

    def _load(self) -> System:
        return load_system(self.settings.system, self.settings.recipe, self.settings.settings, self.runtime)

    @property
    def has_gate(self) -> bool:
        """Whether it returns a harmless text as it is."""
        return isinstance(self.source, EditingSystem) and self.source.settings.gate

    def is_ready(self) -> bool:
        awaited = self.settings.if_trained and isinstance(self.source, System) and self.source.trained_dir
        if awaited and not (awaited / SYSTEM_RECORD).is_file():
            note(f"Leaving out {self.name}, which has not been trained.")
            return False
        return True

    def propose(self, rows: Sequence[Row]) -> list[list[str]]:
        """Each row's usable candidates, best first, and none in a language that the member lacks."""
        served = [index for index, row in enumerate(rows) if self.source.supports(row.lang)]
        # A system of its own for the call, so that only one member's large models are in memory at a time.
        may_be_large = not isinstance(self.source, Finished | EditingSystem)
        source = self._load() if may_be_large else self.source
        proposals: list[list[str]] = [[] for _ in rows]
        if served:
            for index, texts in zip(served, source.candidates([rows[i] for i in served]), strict=True):
                proposals[index] = [text for text in dict.fromkeys(texts) if not why_unusable(text)]
        if may_be_large:
            del source
            gc.collect()
        return proposals
