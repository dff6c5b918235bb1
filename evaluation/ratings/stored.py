"""An imported round: a folder with `ratings.tsv`, which `correlate` reads too, and `round.json`."""

from pathlib import Path

from evaluation.ratings.agreement import RaterAgreement
from evaluation.ratings.table import Ratings
from toolkit.base.files import Stored
from toolkit.base.reports import write_report
from toolkit.tables import Table, format_table

RATINGS = "ratings.tsv"
ROUND = "round.json"


class Round(Stored):
    name: str
    groups: dict[str, tuple[str, ...]]  # the languages of each of the edition's averages
    agreement: dict[str, RaterAgreement] = {}  # by criterion; empty unless single votes were imported


def save_round(folder: Path, round: Round, ratings: Ratings) -> None:
    extras = {"system": ratings.systems or []}
    extras |= {
        f"human_{metric}": list(map(str, ratings.values[metric].tolist())) for metric in ratings.columns
    }
    table = Table(RATINGS, ratings.table.rows, ratings.table.outputs, extras)
    write_report(folder / RATINGS, format_table(table))
    write_report(folder / ROUND, round.model_dump_json(indent=2) + "\n")


def find_rounds(root: Path) -> list[Path]:
    return sorted(file.parent for file in root.rglob(ROUND) if file.with_name(RATINGS).is_file())
