"""LG+Classifier: tag toxic words, rewrite, and rewrite again what the gate still finds toxic."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from toolkit import Fallback, Provenance, Row, System, ToolkitError
from toolkit.base.console import note, stderr
from toolkit.generation.text import Kept
from toolkit.runner.preflight import check_pairs
from toolkit.sources import datasets
from toolkit.sources.lexicon import Lexicon
from toolkit.system import Need
from toolkit.training import record

from .settings import LGSettings
from .tagging import tag, toxic_terms, without_echoes

if TYPE_CHECKING:
    from toolkit.generation.rewriter import Rewriter
    from toolkit.models.encoders import Classifier


class LGClassifier(System):
    settings: LGSettings

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        outputs = self.rewrite(rows)
        flagged = list(range(len(rows)))
        for _ in range(self.passes - 1):
            latest = {index: Row(outputs[index] or rows[index].text, rows[index].lang) for index in flagged}
            toxicity = 1 - self.gate.neutrality([row.text for row in latest.values()])
            flagged = [
                index
                for index, p in zip(flagged, toxicity, strict=True)
                if p > self.settings.thresholds.get(rows[index].lang, self.settings.threshold)
            ]
            if not flagged:
                break
            for index, output in zip(flagged, self.rewrite([latest[i] for i in flagged]), strict=True):
                outputs[index] = output or outputs[index]
        return [output or Fallback("the model gave no usable rewrite") for output in outputs]

    def rewrite(self, rows: Sequence[Row]) -> list[str]:
        """One pass. An output is empty where nothing usable came of it."""
        languages, prompt = [row.lang for row in rows], self.as_trained.prompt
        if self.settings.translator:
            english = self.translate([row.text for row in rows], languages, to_english=True)
            rows = [Row(text, "en") for text in english]
        found = self.rewriter.rewrite(
            [tag(row, self.lexicon) if row.text else "" for row in rows],
            self.settings.decoding,
            prefix=prompt,
        )
        outputs = [
            "" if isinstance(best, Kept) else without_echoes(best, row.text, prompt)
            for row, (best, *_) in zip(rows, found, strict=True)
        ]
        return self.translate(outputs, languages, to_english=False) if self.settings.translator else outputs

    def translate(self, texts: Sequence[str], languages: Sequence[str], to_english: bool) -> list[str]:
        texts = list(texts)
        for lang in sorted(set(languages) - {"en"}):
            own = [index for index, text in enumerate(texts) if text and languages[index] == lang]
            source, target = (lang, "en") if to_english else ("en", lang)
            found = self.translator.translate(
                [texts[index] for index in own], self.settings.decoding, source, target
            )
            for index, text in zip(own, found, strict=True):
                texts[index] = text
        return texts

    def train(self) -> None:
        chosen = self.stages
        from .training import train_gate, train_rewriter

        stages = {"rewriter": train_rewriter, "gate": train_gate}
        if "gate" in chosen:
            self.runtime.checkpoint(self.settings.gate_base)  # fetched now, not in an hour
        for name in chosen:
            stages[name](self)
            finished = record.finish(self, list(stages), self.origin.languages)
        if not finished:
            note("Runs stay untuned until both stages are trained. Train again without --set stage.")

    def needs(self, languages: Collection[str], training: bool) -> Iterator[Need]:
        settings = self.settings
        with stderr.capture():  # its notes come again when the terms are used
            toxic_terms(settings if training else self.as_trained)
        if training:
            if "rewriter" in self.stages:
                check_pairs(settings.pairs, self.origin.languages, settings.all_of_dev)
                yield Need(settings.model, training=settings.training)
            if "gate" in self.stages:
                datasets.load_splits(datasets.TOXICITY)
                yield Need(settings.gate_base, training=settings.gate_training)
            return
        yield Need(self.tuned.folder if self.tuned else settings.model)
        if set(languages) - {"en"}:
            yield Need(settings.translator)
        if self.passes > 1 and not self.tuned_gate:
            yield from (Need(settings.gate), Need(self.gate_tokenizer, weights=False))

    def provenance(self) -> Provenance:
        parts = [self.tuned, self.tuned_gate] if self.passes > 1 else [self.tuned]
        return Provenance(
            untuned=self.settings.stage != "none" and not self.tuned,
            trained_on=record.trained_on(part.record for part in parts if part),
            ranked_by=[self.settings.gate] if self.passes > 1 and not self.tuned_gate else [],
        )

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        return record.seen_by([self.tuned.record] if self.tuned else [], rows)

    @property
    def languages(self) -> Collection[str]:
        if self.tuned and self.tuned.folder.parent == self.trained_dir:
            return record.SystemRecord.read(self.trained_dir / record.SYSTEM_RECORD).languages
        return self.origin.languages

    @property
    def stages(self) -> list[str]:
        if self.settings.stage == "none":
            raise ToolkitError(
                f"The recipe {self.origin.recipe} uses public models as they are. Just run it."
            )
        return ["rewriter", "gate"] if self.settings.stage == "all" else [self.settings.stage]

    @property
    def gate_tokenizer(self) -> str | None:
        brings_its_own = "gate" in self.origin.overrides and "gate_tokenizer" not in self.origin.overrides
        return None if brings_its_own else self.settings.gate_tokenizer

    @property
    def chunk_size(self) -> int:
        return 64 if self.runtime.torch_device.type == "cpu" else 1024

    @property
    def passes(self) -> int:
        return self.settings.passes if self.settings.gate or self.tuned_gate else 1

    @cached_property
    def tuned(self) -> record.Trained | None:
        return record.trained_model(self, "rewriter", "model")

    @cached_property
    def tuned_gate(self) -> record.Trained | None:
        return record.trained_model(self, "gate", "gate")

    @cached_property
    def as_trained(self) -> LGSettings:
        """The settings, with the prompt and tagging of the training unless the user set others."""
        return record.as_trained(self, self.tuned)

    @cached_property
    def lexicon(self) -> Lexicon:
        return toxic_terms(self.as_trained)[0]

    @cached_property
    def rewriter(self) -> "Rewriter":
        from toolkit.generation.rewriter import Rewriter

        return Rewriter(self.tuned.folder if self.tuned else self.settings.model, self.runtime)

    @cached_property
    def translator(self) -> "Rewriter":
        from toolkit.generation.rewriter import Rewriter

        return Rewriter(self.settings.translator, self.runtime)

    @cached_property
    def gate(self) -> "Classifier":
        from toolkit.models.encoders import Classifier

        if self.tuned_gate:
            return Classifier(self.tuned_gate.folder, self.runtime)
        return Classifier(self.settings.gate, self.runtime, self.gate_tokenizer)
