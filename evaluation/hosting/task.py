"""What a bundle's scoring program knows, apart from the inputs and their references."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from evaluation.protocols import MetricChoice, Protocol
from toolkit.base.files import Stored

Platform = Literal["codabench", "tira"]

TASK = "task.json"
INPUTS = "inputs.jsonl"
REFERENCES = "references.jsonl"
IN_PROGRAM = "./"  # starts a setting that names one of the program's own files


class Measure(BaseModel):
    """A column of the platform's leaderboard: one metric's plain mean over some languages."""

    key: str
    title: str
    metric: str
    languages: tuple[str, ...]


class Task(Stored):
    platform: Platform
    protocol: Protocol
    measures: list[Measure]
    reference_free: bool

    def protocol_in(self, program: Path) -> Protocol:
        """The protocol, with its files in the folder where the program lies now."""

        def placed(value: object) -> object:
            return str(program / value) if isinstance(value, str) and value.startswith(IN_PROGRAM) else value

        metrics = {
            column: MetricChoice(kind=one.kind, settings={key: placed(v) for key, v in one.settings.items()})
            for column, one in self.protocol.metrics.items()
        }
        return self.protocol.model_copy(update={"metrics": metrics, "folder": program})
