"""The results of PAN 2024 and 2025, as their organisers published them. Each file names its source."""

from pathlib import Path

from toolkit.base.files import Stored

_TABLES = ("2025-automatic", "2025-judge", "2024-automatic", "2024-manual")


class Published(Stored):
    title: str
    protocol: str
    credit: str
    notes: list[str]
    digits: int
    baselines: list[str]
    columns: list[str]  # languages and averages
    ranks: list[int] | None = None  # in the order of the figures, where the source gives them
    figures: dict[str, dict[str, list[float | None]]]  # by metric, then by entry: one for each column

    @property
    def averages(self) -> list[str]:
        return [column for column in self.columns if column.startswith("Avg")]

    @property
    def languages(self) -> list[str]:
        return [column for column in self.columns if column not in self.averages]

    def kind(self, name: str) -> str:
        if name == "Human References":
            return "human"
        return "baseline" if name in self.baselines else "team"


def load_published() -> list[Published]:
    return [Published.read(Path(__file__).with_name(f"{name}.json")) for name in _TABLES]
