"""STA, the style transfer accuracy: how neutral a toxicity classifier finds the output."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evaluation.metrics import formulas
from evaluation.metrics.metric import Detailed, Metric, Triple
from evaluation.metrics.models import Model, OfficialModel
from toolkit.base.files import digest
from toolkit.base.settings import Settings
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import resolve
from toolkit.system import Need
from toolkit.task.rows import Row

# The probability that a text is neutral, and a hash of the tokens that the classifier read, if it has any.
_VERDICT = np.dtype([("p", "<f8"), ("tokens", "S16")])
_CLOSE_ODDS = 1.1  # rounding in bf16 or int8 can swap two probabilities whose odds are within this ratio


class StyleAccuracy(Metric):
    """The official rules for STA, on the probabilities that a subclass gives."""

    @abstractmethod
    def neutrality(self, rows: Sequence[Row]) -> np.ndarray:
        """The probability that each text is neutral."""

    def score(self, rows: Sequence[Triple]) -> Detailed:
        if self.rules == 2024:
            p_neutral = self.neutrality([Row(row.output, row.lang) for row in rows])
            return Detailed(p_neutral, p_neutral)
        sta, p_neutral, _ = self._compare(rows)
        return Detailed(sta, p_neutral)

    def _verdicts(self, rows: Sequence[Row]) -> np.ndarray:
        places = {row: place for place, row in enumerate(dict.fromkeys(rows))}
        verdicts = np.zeros(len(places), _VERDICT)
        if places:
            verdicts["p"] = self.neutrality(list(places))
        return verdicts[[places[row] for row in rows]]

    def _compare(self, rows: Sequence[Triple]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's STA under the 2025 rules, its p(output), and whether a comparison was a close call."""
        referenced = np.flatnonzero([row.reference is not None for row in rows])
        texts = [Row(row.output, row.lang) for row in rows]
        texts += [Row(row.reference, row.lang) for row in rows if row.reference is not None]
        outputs, references = np.split(self._verdicts(texts), [len(rows)])
        beats_reference, beats_input, close = np.zeros((3, len(rows)), bool)
        beats_reference[referenced] = _at_least(outputs[referenced], references)
        close[referenced] = _is_close(outputs[referenced], references)

        # The input matters only where the output falls short of the reference.
        short = np.flatnonzero(~beats_reference)
        inputs = self._verdicts([Row(rows[index].input, rows[index].lang) for index in short.tolist()])
        beats_input[short] = _at_least(outputs[short], inputs)
        close[short] |= _is_close(outputs[short], inputs)
        return formulas.sta(outputs["p"], beats_input, beats_reference), outputs["p"], close


@dataclass(frozen=True)
class ClassifierModel(OfficialModel):
    tokenizer: str | None
    label = "sta"

    def needs(self) -> list[Need]:
        return [Need(self.name), Need(self.tokenizer, weights=False)]

    def load(self, runtime: Runtime) -> Any:
        from toolkit.models.encoders import ToxicityClassifier

        return ToxicityClassifier(self.name, runtime, self.tokenizer)

    def run(self, loaded: Any, items: list[str]) -> list[bytes]:
        verdicts = zip(loaded.neutrality(items), loaded.tokenize(items), strict=True)
        return [np.array((p, digest(tokens)), _VERDICT).tobytes() for p, tokens in verdicts]


class ToxicitySettings(Settings):
    model: str  # a sequence classifier whose label 0 is neutral
    tokenizer: str | None = None  # by default, the model's own


class Toxicity(StyleAccuracy):
    settings: ToxicitySettings

    @property
    def classifier(self) -> Model:
        return ClassifierModel(self.settings.model, self.settings.tokenizer)

    def models(self) -> list[Model]:
        return [self.classifier]

    def revision(self) -> str:
        return self.pool.revision(self.classifier)

    def is_among(self, rankers: Mapping[str, str | None]) -> bool:
        # By revision too, since a copy of the classifier goes by another name.
        return self.settings.model in rankers or resolve(self.settings.model).revision in rankers.values()

    def neutrality(self, rows: Sequence[Row]) -> np.ndarray:
        return self._verdicts(rows)["p"]

    def score(self, rows: Sequence[Triple]) -> Detailed:
        if self.rules == 2024 or self.pool.precision == "fp32":
            return super().score(rows)
        # STA jumps where two probabilities change places, so fp32 decides the close calls.
        sta, p_neutral, close = self._compare(rows)
        if close.any():
            self.pool.release()
            exact = Toxicity(self.settings, self.pool.in_fp32, self.rules, self.others)
            sta[close] = exact.score([rows[index] for index in np.flatnonzero(close).tolist()]).values
            exact.pool.release()
        return Detailed(sta, p_neutral)

    def _verdicts(self, rows: Sequence[Row]) -> np.ndarray:
        answers = self.pool.outputs(self.classifier, [row.text for row in rows])
        return np.frombuffer(b"".join(answers), _VERDICT)


def _at_least(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Texts that the classifier reads alike tie exactly, though their batches may round differently."""
    same_tokens = (one["tokens"] == other["tokens"]) & (one["tokens"] != b"")
    return (one["p"] >= other["p"]) | same_tokens


def _is_close(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    odds = one["p"] * (1 - other["p"]), other["p"] * (1 - one["p"])
    return (np.maximum(*odds) <= _CLOSE_ODDS * np.minimum(*odds)) & (one["tokens"] != other["tokens"])
