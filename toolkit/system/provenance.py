"""What a system was trained on, and which models chose its outputs."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel

from toolkit.base.files import digest


class Provenance(BaseModel):
    """What a reader of a result must know about the system behind it."""

    untuned: bool = False  # it ran on public checkpoints, in place of the ones that `train` makes
    trained_on: list[dict[str, Any]] = []  # a record for each training or retrieval set
    ranked_by: list[str] = []  # the models that chose between its candidates

    @classmethod
    def of_parts(cls, parts: Iterable["Provenance"]) -> Self:
        """The provenance of a system that is made of these parts."""
        parts = list(parts)
        trained_on = {digest(source): source for part in parts for source in part.trained_on}
        return cls(
            untuned=any(part.untuned for part in parts),
            trained_on=list(trained_on.values()),
            ranked_by=list(dict.fromkeys(name for part in parts for name in part.ranked_by)),
        )
