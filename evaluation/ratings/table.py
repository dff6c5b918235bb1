"""Tables of human ratings: outputs, with what people thought of each."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toolkit.base.errors import ToolkitError
from toolkit.tables import Columns, Table, current_hints, read_table
from toolkit.task.languages import language_code
from toolkit.task.rows import MISSING_VALUES

# The three criteria of 2024, under the names of the metrics that they correspond to. J is their product.
CRITERIA = ("sta", "sim", "fl")

# Besides these, a column `human_NAME` rates the metric NAME.
_RATED_METRICS = {
    **dict.fromkeys(["toxic_pairwise_score", "toxicity_score", "toxicity", "human_toxicity"], "sta"),
    **dict.fromkeys(["content_score", "content", "human_content"], "sim"),
    **dict.fromkeys(["fluency_score", "fluency", "human_fluency"], "fl"),
    **dict.fromkeys(["rating", "human", "human_score", "human_rating"], "j"),
}
_SYSTEM_COLUMNS = ("system", "team", "model", "entry")


@dataclass
class Ratings:
    table: Table  # with outputs, and references if the file has them
    systems: list[str] | None  # each row's, if the file names them
    values: dict[str, np.ndarray]  # by the metric that is rated. Higher is better, and NaN is unrated
    columns: dict[str, str]  # the file's name for each of those

    @property
    def j_is_product(self) -> bool:
        """Whether J follows from the three criteria. A system's J is then the product of their means."""
        return "j" in self.values and "j" not in self.columns

    def check_rankable(self) -> None:
        """A board needs to know each row's system, and its J."""
        if not self.systems:
            raise ToolkitError(f"{self.table.source} names no systems. Add a column `system`.")
        if "j" not in self.values:
            raise ToolkitError(
                f"{self.table.source} gives no J. Add human_j, or all of human_sta, human_sim and human_fl."
            )

    def select(self, indices: list[int]) -> "Ratings":
        systems = self.systems and [self.systems[index] for index in indices]
        values = {metric: ratings[indices] for metric, ratings in self.values.items()}
        return Ratings(self.table.select(indices), systems, values, self.columns)


def read_ratings(path: Path | str, lang: str | None = None, columns: Columns | None = None) -> Ratings:
    """A file that names no language takes `lang`, or the code that ends its name, as in `ratings_ru.tsv`."""
    lang = lang or current_hints().lang or _language_in_name(Path(path))
    table = read_table(path, lang, role="submission", columns=columns)
    if table.outputs is None:
        raise ToolkitError(
            f"There are no outputs in {table.source}. Name their column with --columns output=NAME."
        )
    names = {re.sub(r"[\s-]+", "_", name.strip().lower()): name for name in table.extras}
    rated = _rating_columns(table, names)
    values = {metric: _numbers(table, name) for metric, name in rated.items()}
    if "j" not in values and values.keys() >= set(CRITERIA):
        values["j"] = np.prod([values[criterion] for criterion in CRITERIA], axis=0)
    systems = next((table.extras[names[name]] for name in _SYSTEM_COLUMNS if name in names), None)
    return Ratings(table, systems, values, rated)


def _language_in_name(path: Path) -> str | None:
    ending = re.search(r"[_.-]([a-z]{2}|hin)$", path.stem)
    return language_code(ending[1]) if ending else None


def _rating_columns(table: Table, names: dict[str, str]) -> dict[str, str]:
    rated: dict[str, str] = {}
    for plain, name in names.items():
        if plain in _RATED_METRICS or plain.startswith("human_"):
            metric = _RATED_METRICS.get(plain, plain.removeprefix("human_"))
            if metric in rated:
                raise ToolkitError(
                    f"{table.source}: the columns {rated[metric]!r} and {name!r} both rate {metric}. Rename one."
                )
            rated[metric] = name
    if not rated:
        raise ToolkitError(
            f"{table.source} has no column of ratings. Name an overall rating human_j, or the three criteria "
            "human_sta, human_sim and human_fl."
        )
    return rated


def _numbers(table: Table, name: str) -> np.ndarray:
    numbers = np.full(len(table.rows), np.nan)
    for index, cell in enumerate(table.extras[name]):
        if cell.strip() in MISSING_VALUES:
            continue
        try:
            # A spreadsheet in many languages writes 0,5.
            numbers[index] = float(cell.replace(",", "."))
        except ValueError:
            numbers[index] = math.inf
        if math.isinf(numbers[index]):
            raise ToolkitError(
                f"{table.where(index)}: {name} is {cell[:40]!r}. Give a number, or leave the cell empty."
            )
    return numbers
