"""Whether the official scorer will take a submission."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.results import recognition
from toolkit.results.folder import MANIFEST, Manifest, linked_edition, result_folder, table_path
from toolkit.results.mismatches import alteration, mislabelled, mismatches, repeats
from toolkit.results.submission import read_submission
from toolkit.results.symptoms import symptoms
from toolkit.sources.editions import chosen_edition, current_edition, use_edition
from toolkit.sources.splits import load_inputs
from toolkit.tables import Columns, InputsNeededError, Table, read_table, use_hints
from toolkit.task.edition import Edition
from toolkit.task.languages import NON_PARALLEL, check_language
from toolkit.task.rows import OUTPUT, why_unusable


@dataclass
class Validation:
    table: Table
    expected: Table | None = None  # the rows that it was compared with
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether the rows are fit to be packed."""
        return not self.errors

    @property
    def against(self) -> str | None:
        return self.expected.source if self.expected else None

    @property
    def quirks(self) -> list[str]:
        """Faults of the file's form, which packing repairs."""
        return self.table.quirks

    @property
    def scope(self) -> str:
        basis = f"against {self.against}" if self.against else "on their own"
        return f"{len(self.table.rows):,} rows, checked {basis}"

    @property
    def refusal(self) -> str:
        """The line that closes a list of its errors."""
        noun = "error" if len(self.errors) == 1 else "errors"
        return f"Not valid: {len(self.errors):,} {noun} in {self.scope}."


def validate(
    submission: Path | str,
    *,
    split: str | None = None,
    input: Path | str | None = None,
    languages: Sequence[str] = (),
    columns: Columns | None = None,
    edition: Edition | str | Path | None = None,
) -> Validation:
    """Check a result folder, table or zip against a split or an input file, in all or some languages."""
    if split and input:
        raise ToolkitError("Give --split or --input, not both.")
    languages = languages.split(",") if isinstance(languages, str) else languages
    languages = list(dict.fromkeys(map(check_language, languages)))
    path = Path(submission)
    folder = result_folder(path)
    manifest = Manifest.read(folder / MANIFEST) if folder else None
    edition = edition or chosen_edition()
    if not edition and folder and manifest and not input and (split or not manifest.input):
        edition = linked_edition(manifest.edition, folder)

    with use_edition(edition), use_hints(columns):
        if split or input:
            report = _compare(*_read_with_inputs(path, split, input, languages), languages)
        elif manifest and (manifest.split or manifest.input):
            report = _compare_with_run(read_submission(path), manifest, languages)
        else:
            table = read_submission(path, languages[0] if len(languages) == 1 else None)
            report = _compare_with_evident_split(table, languages)
    _check_texts(report)
    return report


def _read_with_inputs(
    path: Path, split: str | None, file: Path | str | None, languages: list[str]
) -> tuple[Table, Table]:
    """The submission and its inputs. Either may take its language from the other."""

    def read_inputs(lang: str | None) -> Table:
        return read_table(table_path(Path(file)), lang, role="inputs") if file else load_inputs(str(split))

    lang = languages[0] if len(languages) == 1 else None
    try:
        table = read_submission(path, lang)
    except InputsNeededError:
        inputs = read_inputs(lang)
        return read_submission(path, lang, _in_languages(inputs, languages)), inputs
    return table, read_inputs(lang or table.only_language)


def _in_languages(table: Table, languages: Sequence[str]) -> Table:
    if not languages:
        return table
    part = table.in_languages(languages)
    if not part.rows:
        raise ToolkitError(f"No row of {table.source} is in {', '.join(languages)}. Check --lang.")
    return part


def _rows_to_check(table: Table, expected: Table, languages: Sequence[str]) -> Table:
    """The rows in these languages, with those that belong in them and are labelled otherwise."""
    if not languages:
        return table
    strays = {index for index, row in mislabelled(table, expected).items() if row.lang in languages}
    if not strays:
        return _in_languages(table, languages)
    return table.select([i for i, row in enumerate(table.rows) if row.lang in languages or i in strays])


def _compare(table: Table, expected: Table, languages: Sequence[str]) -> Validation:
    report = Validation(_rows_to_check(table, expected, languages), expected)
    report.errors += mismatches(report.table, _in_languages(expected, languages))
    return report


def _compare_with_run(table: Table, manifest: Manifest, languages: Sequence[str]) -> Validation:
    if not manifest.split:  # a run on an input file answers to that file, whatever split its rows came from
        report = Validation(_in_languages(table, languages))
        if not _has_distinct_ids(table):
            report.warnings += repeats(report.table)
        counts = Counter(row.lang for row in table.rows)
        report.errors += [
            f"{lang} has {counts[lang]:,} rows, and its run had {count:,}. --input names them."
            for lang, count in manifest.rows.items()
            if counts[lang] != count
        ]
        return report

    # --lang and --limit leave the first rows of some languages.
    split, left, kept = load_inputs(manifest.split), Counter(manifest.rows), []
    for index, row in enumerate(split.rows):
        if left[row.lang] > 0:
            left[row.lang] -= 1
            kept.append(index)
    report = _compare(table, split.select(kept), languages)
    if len(kept) < len(split.rows):
        report.warnings.append(_partial(len(kept), split))
    return report


def _compare_with_evident_split(table: Table, languages: Sequence[str]) -> Validation:
    try:
        match = recognition.evident_split(table)
    except recognition.DataOutOfReachError:
        return _check_alone(table, languages, "The data sets are out of reach, so no split was compared.")
    if not match:
        edition = current_edition()
        if edition.is_preset:
            return _check_alone(table, languages)
        warning = f"These rows are of no split of {edition.name}. --split says which they should answer."
        return _check_alone(table, languages, warning)

    if recognition.is_dev_phase(table, match):
        expected, errors = recognition.dev_phase(table, match.split)
        report = _compare(table, expected, languages)
        report.errors += errors
        report.warnings.append(
            f"The rows in {', '.join(NON_PARALLEL)} were only counted. To compare them, give CodaLab's "
            "dev-phase file as --input."
        )
        return report
    if not match.is_small_sample:
        return _compare(table, match.split, languages)
    table = _rows_to_check(table, match.split, languages)
    report = _check_alone(table, (), _partial(match.shared, match.split))
    for index, original in mislabelled(table, match.split).items():
        report.errors.append(f"{table.where(index)}: {alteration(table.rows[index], original)}")
    return report


def _check_alone(table: Table, languages: Sequence[str], *warnings: str) -> Validation:
    checked = _in_languages(table, languages)
    report = Validation(checked, warnings=list(warnings))
    findings = report.warnings if _has_distinct_ids(checked) else report.errors
    findings += repeats(checked)
    if left_out := len(table.rows) - len(checked.rows):
        report.warnings.append(f"--lang leaves out {left_out:,} rows of {table.source} in other languages.")
    return report


def _has_distinct_ids(table: Table) -> bool:
    """A contest that joins on ids may well ask for one sentence twice."""
    return len(set(table.ids or ())) == len(table.rows)


def _partial(count: int, split: Table) -> str:
    return (
        f"This is partial: {count:,} of the {len(split.rows):,} rows of {split.source}. "
        "The official scorer needs them all."
    )


def _check_texts(report: Validation) -> None:
    table = report.table
    if table.outputs is None:
        report.errors.append(f"{table.source}: the outputs are empty or absent. Fill the column {OUTPUT}.")
        return
    for index, (row, output) in enumerate(zip(table.rows, table.outputs, strict=True)):
        if reason := why_unusable(output):
            report.errors.append(
                f"{table.where(index)}: the output {output[:80]!r} voids the file ({reason}). Replace it."
            )
        if reason := why_unusable(row.text):
            report.warnings.append(f"{table.where(index)}: the scorer may not match this input ({reason}).")
    for symptom, (first, *others) in symptoms(table.rows, table.outputs).items():
        count = f" and {len(others):,} more" if others else ""
        report.warnings.append(f"{table.where(first)}{count}: {symptom}: {table.outputs[first][:80]!r}")
