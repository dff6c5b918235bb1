"""What was trained on what: a record in each model's folder, and one at the top of a system's.

Records hold no training text and no machine's paths, so a trained folder can be moved and published.
"""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from toolkit.base.files import Stored, digest
from toolkit.task.rows import normalise

MODEL_RECORD = "training.json"
SYSTEM_RECORD = "trained.json"


def fingerprint(text: str) -> str:
    return digest(normalise(text))


class DataRecord(BaseModel):
    """One training or retrieval set."""

    source: str
    rows: dict[str, int]  # those used, by language
    leaks_dropped: int = 0
    all_of_dev: bool = False


class ModelSummary(BaseModel):
    identity: str  # a hash of all that decides the weights
    base: str  # a Hub id, or a local folder's name
    base_revision: str
    base_copy: str | None = None  # the folder, beside an adapter's own, that holds its local base
    adapter: bool = False
    settings: dict[str, Any]
    seed: int
    data: list[DataRecord]
    examples: dict[str, int]
    usage: dict[str, Any] = {}  # what running must do as training did, such as the prompt
    results: dict[str, Any] = {}
    files: dict[str, int] = {}  # sizes, which give away a broken copy
    ranked_by: list[str] = []  # the models that ranked the candidates which it learnt from

    @property
    def attachments(self) -> dict[str, str]:
        """The settings in `usage` whose file was copied beside the model's folder, each with the copy's name."""
        return {
            setting: value
            for setting, value in self.usage.items()
            if re.fullmatch(rf"{re.escape(setting)}-[0-9a-f]{{16}}(\.\w+)?", str(value))
        }


class ModelRecord(ModelSummary, Stored):
    """`training.json`. A folder gets it only when its training has finished."""

    seen: list[str] = []  # the fingerprints of the inputs

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """The record of the model in `folder`, if that is finished and whole."""
        if not (folder / MODEL_RECORD).is_file():
            return None
        record = cls.read(folder / MODEL_RECORD)
        sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
        return record if record.files.items() <= sizes.items() else None

    def backbone(self, folder: Path) -> str:
        """The model to load: `folder` itself, or for an adapter the base that it belongs on."""
        if not self.adapter:
            return str(folder)
        if self.base_copy:
            return str(folder.parent / self.base_copy)
        return f"{self.base.partition('@')[0]}@{self.base_revision}"


class SystemRecord(Stored):
    """`trained.json`. Without it, a system's folder is not a finished training."""

    system: str
    recipe: str
    languages: list[str]
    models: dict[str, ModelSummary]  # by folder
    results: dict[str, Any]
