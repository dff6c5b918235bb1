"""The rows of a run, from a split, a file or a Table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.results.folder import table_path
from toolkit.runner.calling import language_refusal, unsupported
from toolkit.runner.detection import AUTO, UNSURE, detect_language
from toolkit.sources.editions import chosen_edition, current_edition
from toolkit.sources.splits import load_inputs
from toolkit.system import System
from toolkit.tables import Table, read_table
from toolkit.tables.aligning import LanguageNeededError
from toolkit.tables.names import parse_name
from toolkit.task.languages import check_language, language
from toolkit.task.rows import Row

_REWRITES = ("output", "reference", "neutral")


@dataclass
class Inputs:
    table: Table  # the rows to run
    split: str | None
    file: Path | None
    all_languages: list[str]  # those that the source has
    chosen_languages: list[str]  # those that the user asked for
    limit: int | None
    unsure: set[Row] = field(default_factory=set)  # the rows whose language is only a guess

    @property
    def all_toxic(self) -> bool:
        """An edition speaks for its splits, and for a file that is run under it by name."""
        return current_edition().all_toxic and bool(self.split or chosen_edition())

    def left_alone(self, system: System) -> dict[int, str]:
        """The rows that the system does not get, each with the reason. It is an error if they are too many."""
        rows = self.table.rows
        present = list(dict.fromkeys(row.lang for row in rows))
        lacking = unsupported(system, present)
        causes = {lang: lacks_language(system, lang) for lang in lacking}
        reasons = {index: causes[row.lang] for index, row in enumerate(rows) if row.lang in causes}
        # A benchmark that is mostly copies of its inputs would not show the system.
        most = len(rows) // 2 if self.split else len(rows) - 1
        if lacking and (self.chosen_languages or len(reasons) > most):
            raise language_refusal(system, lacking, present)
        reasons |= {index: UNSURE for index, row in enumerate(rows) if row in self.unsure}
        if len(reasons) == len(rows):
            raise ToolkitError(f"The language of {self.table.source} cannot be told. Name it with --lang.")
        return reasons


def lacks_language(system: System, lang: str) -> str:
    return f"{system.origin.name} does not support {language(lang).name} ({lang})"


def read_inputs(
    split: str | None, source: str | Path | Table | None, languages: Sequence[str], limit: int | None
) -> Inputs:
    if limit is not None and limit < 1:
        raise ToolkitError("--limit must be 1 or more.")
    written = languages.split(",") if isinstance(languages, str) else list(languages)
    chosen = [check_language(code) for code in written if code != AUTO]
    file, unsure = None, set[Row]()
    if isinstance(source, Table):
        # A table that was read without a role keeps further references among its extras.
        extras = {
            name: cells for name, cells in source.extras.items() if parse_name(name).kind not in _REWRITES
        }
        table = replace(source, extras=extras)
    elif source:
        if split:
            raise ToolkitError("Give either --split or --input, not both.")
        file = table_path(Path(source).expanduser())
        try:
            table = read_table(file, chosen[0] if len(written) == len(chosen) == 1 else None, role="inputs")
        except LanguageNeededError:
            if AUTO not in written:
                raise
            table, unsure = _read_and_detect(file)
    else:
        split = split or current_edition().default_split
        table = load_inputs(split)

    present = list(dict.fromkeys(row.lang for row in table.rows))
    if not present:
        raise ToolkitError(f"There are no rows in {table.source}.")
    if absent := [lang for lang in chosen if lang not in present]:
        raise ToolkitError(f"No rows in {', '.join(absent)}: {table.source} has {', '.join(present)}.")
    table = table.in_languages(chosen) if chosen else table
    return Inputs(table.first(limit) if limit else table, split, file, present, chosen, limit, unsure)


def _read_and_detect(file: Path) -> tuple[Table, set[Row]]:
    """The table with a detected language wherever it names none, and the rows of which that is unsure."""
    # The rows that name no language are those that take the one which is given.
    table, other = (read_table(file, lang, role="inputs") for lang in ("en", "de"))
    rows, unsure = list(table.rows), set()
    for index, row in enumerate(table.rows):
        if row != other.rows[index]:
            found = detect_language(row.text)
            rows[index] = Row(row.text, found.lang)
            if not found.is_sure:
                unsure.add(rows[index])
    return replace(table, rows=rows), unsure
