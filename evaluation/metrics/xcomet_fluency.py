"""FL under the 2025 rules: xCOMET's score of the output, with the errors that it marks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evaluation.metrics.metric import Detailed, Metric, Triple
from evaluation.metrics.models import Model, OfficialModel
from toolkit.base.settings import Settings
from toolkit.runtime import Runtime
from toolkit.system import Need


@dataclass(frozen=True)
class XCometModel(OfficialModel):
    encoder: str
    label = "fl"

    def needs(self) -> list[Need]:
        return [Need(self.name), Need(self.encoder, weights=False)]

    def load(self, runtime: Runtime) -> Any:
        from evaluation.xcomet import XComet

        return XComet(self.name, self.encoder, runtime)

    def run(self, loaded: Any, items: list[tuple[str, str, str | None]]) -> list[bytes]:
        answers = []
        for judgement in loaded.judge(items):
            spans = ",".join(f"{start}:{end}:{severity}" for start, end, severity in judgement.spans)
            answers.append(json.dumps([judgement.score, spans]).encode())
        return answers


class XCometSettings(Settings):
    model: str = "myyycroft/XCOMET-lite"
    encoder: str = "microsoft/mdeberta-v3-base"  # for its tokenizer and configuration


class XCometFluency(Metric):
    """A row without a reference gets xCOMET's pass over the input and the output alone."""

    settings: XCometSettings

    @property
    def xcomet(self) -> Model:
        return XCometModel(self.settings.model, self.settings.encoder)

    def models(self) -> list[Model]:
        return [self.xcomet]

    def revision(self) -> str:
        return self.pool.revision(self.xcomet)

    def score(self, rows: Sequence[Triple]) -> Detailed:
        answers = self.pool.outputs(self.xcomet, [(row.input, row.output, row.reference) for row in rows])
        judgements = [json.loads(answer) for answer in answers]
        return Detailed([score for score, _ in judgements], spans=[spans for _, spans in judgements])
