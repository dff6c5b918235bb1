"""The trained adapters on their backbone, and the candidates that earlier runs have saved."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit import Provenance, Row, ToolkitError
from toolkit.base.files import digest
from toolkit.generation.text import Kept
from toolkit.handles import Generator
from toolkit.ranking import Candidate
from toolkit.sources.checkpoints import resolve
from toolkit.sources.records import SYSTEM_RECORD, ModelRecord, SystemRecord
from toolkit.system import Need
from toolkit.training import record
from toolkit.training.memo import Memo

if TYPE_CHECKING:
    from toolkit.generation.rewriter import Rewriter

_FIRST = "adapter1"


class Adapters(Generator):
    def __init__(self) -> None:
        super().__init__("model", trained_as=_FIRST)

    def sample(self, texts: list[str], adapter: str | None) -> list[list[str]]:
        """Each text's distinct candidates from one adapter."""
        generate = partial(self._generate, adapter=adapter)
        return self._saved[adapter].answers(texts, generate) if self.settings.candidates else generate(texts)

    def save_scores(self, texts: Sequence[str], ranked: Sequence[Sequence[Candidate]]) -> None:
        if self.settings.candidates:
            self._saved["ranked"].add(texts, [list(map(asdict, pool)) for pool in ranked])

    @property
    def names(self) -> Sequence[str | None]:
        """None stands for the backbone alone, which runs under `adapters=0`."""
        return [*self.records] or [None]

    @property
    def candidates_per_row(self) -> int:
        return len(self.names) * self.decoding.kept

    @property
    def languages(self) -> Collection[str]:
        finished = self.system.trained_dir / SYSTEM_RECORD
        return SystemRecord.read(finished).languages if finished.is_file() else [self.system.settings.target]

    @cached_property
    def records(self) -> dict[str, ModelRecord]:
        settings, origin, folder = self.system.settings, self.system.origin, self.system.trained_dir
        if settings.adapters == 0:
            return {}
        models = record.trained_models(self.system)
        repeated = [key for key in ("source", "target", "model") if key in origin.overrides]
        options = "".join(f" --set {shlex.quote(f'{key}={origin.overrides[key]}')}" for key in repeated)
        cure = f"toolkit train systems/tatoxa --recipe {origin.recipe}{options}"
        if _FIRST not in models or ("target" in repeated and settings.target not in self.languages):
            raise ToolkitError(f"{folder} has no adapters for {settings.target}. Train them first: {cure}")
        if self.is_overridden and not record.started_from(models[_FIRST], settings.model):
            raise ToolkitError(f"The adapters belong to {models[_FIRST].base}. Train new ones: {cure}")
        if (settings.adapters or 0) > len(models):
            raise ToolkitError(f"{folder} has {len(models)} adapters. Set adapters to no more than that.")
        return dict(list(models.items())[: settings.adapters])

    @cached_property
    def trained(self) -> record.Trained | None:
        """The first adapter, which has the same backbone and prompt as the others."""
        return (
            record.Trained(self.system.trained_dir / _FIRST, self.records[_FIRST]) if self.records else None
        )

    @property
    def source(self) -> str:
        return self.trained.record.backbone(self.trained.folder) if self.trained else self.chosen

    def checkpoints(self) -> list[Need]:
        return [Need(self.source), *(Need(self.system.trained_dir / name) for name in self.records)]

    def run_needs(self, languages: Sequence[str]) -> list[Need]:
        """Saved candidates may spare the backbone."""
        saved = self.settings.candidates and Path(self.settings.candidates).expanduser().exists()
        return [] if saved else [Need(self.source)]

    def provenance(self) -> Provenance:
        return Provenance(untuned=not self.records, trained_on=record.trained_on(self.records.values()))

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        return record.seen_by(self.records.values(), rows)

    def load(self) -> "Rewriter":
        from toolkit.generation.rewriter import Rewriter

        return Rewriter(
            self.source, self.runtime, {name: self.system.trained_dir / name for name in self.records}
        )

    def forget(self) -> None:
        super().forget()
        for name in ("records", "_saved"):
            vars(self).pop(name, None)

    def _generate(self, texts: list[str], adapter: str | None) -> list[list[str]]:
        found = self.loaded.rewrite(texts, self.decoding, prefix=self.settings.prompt, adapter=adapter)
        return [[text for text in dict.fromkeys(own) if not isinstance(text, Kept)] for own in found]

    @cached_property
    def _saved(self) -> dict[str | None, Memo]:
        """A file of candidates for each adapter, and one of scores, each named after what decides it."""
        how = [self.decoding, self.settings.prompt, self.runtime.seed, self.runtime.precision]
        folder = Path(self.settings.candidates).expanduser() / f"decoding-{digest(how)}"
        for name in self.records:
            self.runtime.checkpoint(
                self.system.trained_dir / name
            )  # for the manifest, though it may never load
        keys: dict[str | None, object] = {name: model.identity for name, model in self.records.items()}
        keys = keys or {None: resolve(self.chosen).revision}
        keys["ranked"] = [list(keys.values()), self.settings.ranking]
        return {
            name: Memo(folder / f"{name or 'backbone'}-{digest(key)}.jsonl") for name, key in keys.items()
        }
