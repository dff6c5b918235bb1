"""`rate import`: check filled sheets, or a table of ratings, and store them as a round."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evaluation.ratings import sheets
from evaluation.ratings.key import Key, key_beside
from evaluation.ratings.stored import RATINGS, ROUND, Round, save_round
from evaluation.ratings.table import CRITERIA, Ratings, read_ratings
from evaluation.ratings.votes import Votes, agreement_of, ratings_of
from evaluation.scoring.intake import folder_name
from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.base.reports import check_report
from toolkit.results.folder import RESULTS
from toolkit.sources.editions import chosen_edition, current_edition, use_edition
from toolkit.tables import Columns, use_hints
from toolkit.task.edition import Edition

_FAULTS_SHOWN = 100


def import_ratings(
    files: Sequence[str | Path],
    *,
    key: str | Path | None = None,
    name: str | None = None,
    partial: bool = False,
    results: str | Path = RESULTS,
    lang: str | None = None,
    columns: Columns | None = None,
    edition: Edition | str | Path | None = None,
) -> Path:
    """Import a round's sheets, or one table of ratings, and return the round's folder under `results`.

    With `partial`, missing answers are passed over. An invalid one is always an error.
    """
    paths = [file for path in map(Path, files) for file in _files_in(path)]
    lines = {path: sheets.read_sheet(path) for path in paths}
    tables = [path for path in paths if lines[path] is None]
    with use_edition(edition), use_hints(columns, lang):
        if not tables:
            votes = Votes(Key.read(Path(key) if key else _find_key(paths)))
            votes.add(line for own in lines.values() for line in own or ())
            round, ratings = _from_votes(votes, partial)
        elif len(paths) == 1:
            round = Round(name=tables[0].stem, groups=current_edition().groups)
            ratings = _from_table(tables[0], partial)
        else:
            raise ToolkitError(
                f"{tables[0]} is not a rater's sheet. Name only sheets, or one table of ratings."
            )
    if not ratings.table.rows:
        raise ToolkitError("No input is fully rated yet. Fill in the answers first.")

    round.name = folder_name(name or round.name)
    folder = Path(results) / "ratings" / round.name
    for file in (RATINGS, ROUND):
        check_report(folder / file, paths)
    _check_same_round(folder, ratings)
    save_round(folder, round, ratings)
    return folder


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Office programs keep a lock file beside a sheet that is open.
    files = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$"))]
    files = [file for file in files if file.suffix.lower() in sheets.SUFFIXES]
    files = [file for file in files if not file.name.endswith("-key.json")]
    if not files:
        raise ToolkitError(f"There are no sheets in {path}. Name the folder that holds the filled ones.")
    return files


def _find_key(paths: Sequence[Path]) -> Path:
    expected = key_beside(paths[0].parent)
    if not expected.is_file():
        raise ToolkitError(
            f"The key of these sheets is not at {expected}. Name the file that `rate export` wrote with --key."
        )
    return expected


def _from_votes(votes: Votes, partial: bool) -> tuple[Round, Ratings]:
    _check_cells(votes.invalid, list(votes.missing()), partial)
    rated = votes.unblinded()
    ratings = ratings_of(rated)
    if left_out := len({(item.input, item.lang) for item, _ in rated}) - len(set(ratings.table.rows)):
        note(
            f"Inputs that are left out for all entries, since one of their outputs is unrated: {left_out:,}."
        )
    edition = chosen_edition()
    groups = edition.groups if edition else votes.key.groups
    return Round(
        name=votes.key.name, groups=groups, agreement=agreement_of([own for _, own in rated])
    ), ratings


def _from_table(file: Path, partial: bool) -> Ratings:
    ratings = read_ratings(file)
    invalid, missing = _faults_of_table(ratings)
    _check_cells(invalid, missing, partial)
    return ratings.select(np.flatnonzero(~np.isnan([*ratings.values.values()]).any(axis=0)).tolist())


def _faults_of_table(ratings: Ratings) -> tuple[list[str], list[str]]:
    """The invalid cells, and the empty ones."""
    table = ratings.table
    ratings.check_rankable()
    unnamed = [index for index, name in enumerate(ratings.systems or ()) if not name.strip()]
    invalid = [f"{table.where(index)}: the system has no name. Give it one." for index in unnamed]
    missing = []
    for metric, column in ratings.columns.items():
        values = ratings.values[metric]
        for index in np.flatnonzero(np.isnan(values)).tolist():
            missing.append(f"{table.where(index)}: no answer in {column}.")
        if ratings.j_is_product and metric in CRITERIA:
            for index in np.flatnonzero((values < 0) | (values > 1)).tolist():
                invalid.append(
                    f"{table.where(index)}: {column} is {values[index]:g}. Give a number from 0 to 1."
                )
    return invalid, missing


def _check_cells(invalid: list[str], missing: list[str], partial: bool) -> None:
    faults = invalid + missing
    listed = faults[:_FAULTS_SHOWN]
    if len(faults) > len(listed):
        listed.append(f"... and {len(faults) - len(listed):,} more.")
    if invalid:
        raise ToolkitError("\n".join(["Nothing was imported. Fix these first:", *listed]))
    if missing and not partial:
        raise ToolkitError("\n".join(["Nothing was imported. Fill these in, or add --partial:", *listed]))
    if missing:
        warn("\n".join(["Importing without these:", *listed]))


def _check_same_round(folder: Path, ratings: Ratings) -> None:
    """A later import may correct or complete a round, but must not drop ratings that are stored."""

    def rated(of: Ratings) -> set[str]:
        return set(map(digest, zip(of.systems or (), of.table.rows, strict=True)))

    if (folder / RATINGS).is_file() and not rated(read_ratings(folder / RATINGS, columns={})) <= rated(
        ratings
    ):
        raise ToolkitError(
            f"{folder} holds ratings that these lack. Give another --name, or delete that folder."
        )
