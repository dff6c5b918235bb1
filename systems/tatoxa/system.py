"""Tatoxa: sample rewrites from several adapters of one backbone, and keep the best-ranked."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluation.needs import ranking_needs
from evaluation.neutrality import load_neutrality
from toolkit import Fallback, Provenance, Row, System, ToolkitError
from toolkit.base.files import digest
from toolkit.generation.text import Kept
from toolkit.ranking import Ranker
from toolkit.sources.checkpoints import resolve
from toolkit.system import Need
from toolkit.training import record

from .memo import Memo
from .settings import TatoxaSettings

if TYPE_CHECKING:
    from toolkit.generation.rewriter import Rewriter


class Tatoxa(System):
    settings: TatoxaSettings

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        return [best for best, *_ in self.candidates(rows)]

    def candidates(self, rows: Sequence[Row]) -> list[list[str]]:
        texts = [row.text for row in rows]
        drawn = [self.sample(texts, adapter) for adapter in self.adapters or [None]]
        pools = [list(chain(*of_row)) for of_row in zip(*drawn, strict=True)]
        if self.ranks:
            ranked = self.ranker.rank(rows, pools)
            if self.settings.candidates:
                self.saved["ranked"].add(texts, [list(map(asdict, pool)) for pool in ranked])
            pools = [[candidate.text for candidate in pool] for pool in ranked]
        return [pool or [Fallback("no usable candidate")] for pool in pools]

    def sample(self, texts: list[str], adapter: str | None) -> list[list[str]]:
        generate = partial(self.generate, adapter=adapter)
        return self.saved[adapter].answers(texts, generate) if self.settings.candidates else generate(texts)

    def generate(self, texts: list[str], adapter: str | None) -> list[list[str]]:
        found = self.rewriter.rewrite(texts, self.settings.decoding, prefix=self.prompt, adapter=adapter)
        return [[text for text in dict.fromkeys(own) if not isinstance(text, Kept)] for own in found]

    def train(self) -> None:
        from .stages import run_stages

        run_stages(self)

    def experiment(self, name: str, **options: Any) -> Path:
        from .experiments import Experiment

        return Experiment(self, name, **options).run()

    def needs(self, languages: Collection[str], training: bool) -> Iterable[Need]:
        if training:
            from .stages import training_needs

            return training_needs(self)
        # Saved candidates may spare the backbone.
        saved = self.settings.candidates and Path(self.settings.candidates).expanduser().exists()
        return [
            Need(None if saved else self.backbone),
            *(ranking_needs(self.settings.ranking) if self.ranks else ()),
        ]

    def provenance(self) -> Provenance:
        return Provenance(
            untuned=not self.adapters,
            trained_on=record.trained_on(self.adapters.values()),
            ranked_by=self.settings.ranking.models if self.ranks else [],
        )

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        return record.seen_by(self.adapters.values(), rows)

    @property
    def trained_dir(self) -> Path:
        folder = super().trained_dir
        return folder if self.settings.trained else folder.with_name(f"{folder.name}-{self.settings.target}")

    @property
    def languages(self) -> Collection[str]:
        finished = self.trained_dir / record.SYSTEM_RECORD
        return record.SystemRecord.read(finished).languages if finished.is_file() else [self.settings.target]

    @property
    def chunk_size(self) -> int:
        return 64 if self.runtime.torch_device.type == "cpu" else 128

    @property
    def ranks(self) -> bool:
        return len(self.adapters) > 1 or self.settings.decoding.kept > 1

    @cached_property
    def adapters(self) -> dict[str, record.ModelRecord]:
        wanted, overrides = self.settings.adapters, self.origin.overrides
        if wanted == 0:
            return {}
        models, folder = record.trained_models(self), self.trained_dir
        kept = "".join(
            f" --set {key}={overrides[key]}" for key in ("source", "target", "model") if key in overrides
        )
        cure = f"toolkit train systems/tatoxa --recipe {self.origin.recipe}{kept}"
        if "adapter1" not in models or ("target" in overrides and self.settings.target not in self.languages):
            raise ToolkitError(
                f"{folder} has no adapters for {self.settings.target}. Train them first: {cure}"
            )
        if "model" in overrides and not record.started_from(models["adapter1"], self.settings.model):
            raise ToolkitError(f"The adapters belong to {models['adapter1'].base}. Train new ones: {cure}")
        if (wanted or 0) > len(models):
            raise ToolkitError(f"{folder} has {len(models)} adapters. Set adapters to no more than that.")
        return dict(list(models.items())[:wanted])

    @property
    def backbone(self) -> str:
        first = self.adapters.get("adapter1")
        return first.backbone(self.trained_dir / "adapter1") if first else self.settings.model

    @property
    def prompt(self) -> str:
        as_trained = self.adapters and "prompt" not in self.origin.overrides
        return self.adapters["adapter1"].usage["prompt"] if as_trained else self.settings.prompt

    @cached_property
    def rewriter(self) -> "Rewriter":
        from toolkit.generation.rewriter import Rewriter

        return Rewriter(
            self.backbone, self.runtime, {name: self.trained_dir / name for name in self.adapters}
        )

    @cached_property
    def ranker(self) -> Ranker:
        ranking = self.settings.ranking
        return Ranker(ranking, load_neutrality(ranking.classifier, self.runtime), self.runtime)

    @cached_property
    def saved(self) -> dict[str | None, Memo]:
        """A file of candidates for each adapter, and one of scores, each named after what decides it.

        They lie one folder down, because a change to a file in a setting's own folder restarts a run.
        """
        how = [self.settings.decoding, self.prompt, self.runtime.seed, self.runtime.precision]
        folder = Path(self.settings.candidates).expanduser() / f"decoding-{digest(how)}"
        keys: dict[str | None, object] = {name: model.identity for name, model in self.adapters.items()}
        for name in self.adapters:
            self.runtime.checkpoint(self.trained_dir / name)  # for the manifest, though it may never load
        keys = keys or {None: resolve(self.settings.model).revision}
        keys["ranked"] = [list(keys.values()), self.settings.ranking]
        return {
            name: Memo(folder / f"{name or 'backbone'}-{digest(key)}.jsonl") for name, key in keys.items()
        }
