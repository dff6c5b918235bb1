"""Whether the official scorer will take a submission, and the zip that it takes."""

import io
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import write_atomic
from toolkit.results.folder import MANIFEST, SUBMISSION, Manifest, result_folder, table_path, zip_path
from toolkit.results.symptoms import symptoms
from toolkit.sources.splits import load_split
from toolkit.tables import Table, format_table, read_table
from toolkit.task.languages import LANGUAGES, NON_PARALLEL, PARALLEL
from toolkit.task.rows import OUTPUT, Row, normalise, why_unusable

# CodaLab's development phase had these rows a language, some of which are in no public data set.
_DEV_PHASE = dict.fromkeys(PARALLEL, 600) | dict.fromkeys(NON_PARALLEL, 100)


@dataclass
class Validation:
    table: Table
    against: str | None = None  # what the rows were compared with
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    quirks: list[str] = field(default_factory=list)  # faults of the file's form, which packing repairs

    @property
    def ok(self) -> bool:
        """Whether the rows are fit to be packed."""
        return not self.errors

    def pack(self, out: Path) -> None:
        """Write the CodaLab zip. The same rows always give the same bytes."""
        if self.errors:
            more = [f"... and {len(self.errors) - 10:,} more, which `toolkit validate` lists."]
            lines = self.errors[:10] + (more if self.errors[10:] else [])
            raise ToolkitError("\n".join(["Nothing was packed. Fix these first:", *lines]))
        member = zipfile.ZipInfo(SUBMISSION)  # dated 1980
        member.create_system, member.external_attr = 3, 0o100644 << 16
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            text = format_table(Table(self.table.source, self.table.rows, self.table.outputs))
            archive.writestr(member, text, zipfile.ZIP_DEFLATED)
        if not out.exists():
            write_atomic(out, content.getvalue())
        elif out.is_dir() or out.read_bytes() != content.getvalue():
            raise ToolkitError(f"{out} exists and differs. Remove it, or name another file with --out.")


def validate(
    submission: Path | str,
    *,
    split: str | None = None,
    input: Path | str | None = None,
    languages: Sequence[str] = (),
) -> Validation:
    """Check a result folder, table or zip against a split or an input file, in all or some languages."""
    if split and input:
        raise ToolkitError("Give --split or --input, not both.")
    for code in languages:
        if code not in LANGUAGES:
            raise unknown("language", code, LANGUAGES)
    path, lang = Path(submission), languages[0] if len(languages) == 1 else None
    table = read_table(table_path(path), lang)
    report = Validation(_only(table, languages), quirks=table.quirks)
    folder = result_folder(path)

    expected: Table | None
    if split or input:
        present = {row.lang for row in report.table.rows}
        lang = present.pop() if len(present) == 1 else None
        expected = read_table(input, lang) if input else load_split(str(split))
    elif folder and (manifest := Manifest.read(folder / MANIFEST)).split:
        expected = _part_that_ran(load_split(manifest.split), manifest, report)
    else:
        # A run on an input file answers to that file, whatever split its rows came from.
        expected = None if folder and manifest.input else _evident_split(table, report)

    if expected:
        report.against = expected.source
        report.errors += _mismatches(report.table, _only(expected, languages))
    else:
        repeats = _mismatches(report.table, Table("", list(dict.fromkeys(report.table.rows))))
        (report.warnings if folder else report.errors).extend(repeats)
        counts = Counter(row.lang for row in table.rows)
        for code, ran in Manifest.read(folder / MANIFEST).rows.items() if folder else ():
            if counts[code] != ran:
                report.errors.append(
                    f"{code} has {counts[code]:,} rows, and its run had {ran:,}. --input names them."
                )
    _check_texts(report)
    return report


def pack(
    submission: Path | str,
    out: Path | str | None = None,
    *,
    split: str | None = None,
    input: Path | str | None = None,
    languages: Sequence[str] = (),
) -> Path:
    """Validate, then write the CodaLab zip, by default beside the table. Returns its path."""
    target = Path(out) if out else zip_path(Path(submission))
    validate(submission, split=split, input=input, languages=languages).pack(target)
    return target


def _only(table: Table, languages: Sequence[str]) -> Table:
    if not languages:
        return table
    kept = [index for index, row in enumerate(table.rows) if row.lang in languages]
    if not kept:
        raise ToolkitError(f"No row of {table.source} is in {', '.join(languages)}. Check --lang.")
    return table.select(kept)


def _part_that_ran(split: Table, manifest: Manifest, report: Validation) -> Table:
    """The rows that --lang and --limit left of a split."""
    left, kept = Counter(manifest.rows), []
    for index, row in enumerate(split.rows):
        if left[row.lang] > 0:
            left[row.lang] -= 1
            kept.append(index)
    if len(kept) < len(split.rows):
        report.warnings.append(_partial(len(kept), split))
    return split.select(kept)


def _partial(count: int, split: Table) -> str:
    return (
        f"This is partial: {count:,} of the {len(split.rows):,} rows of {split.source}. "
        "The official scorer needs them all."
    )


def _evident_split(table: Table, report: Validation) -> Table | None:
    """The split that holds most of the table's rows, unless they are only a small sample of it."""
    rows, counts = set(table.rows), Counter(row.lang for row in table.rows)
    for name in ("sample", "test", "dev"):
        try:
            split = load_split(name)
        except ToolkitError:
            report.warnings.append("The data sets are out of reach, so no split was compared.")
            return None
        shared = rows.intersection(split.rows)
        if 2 * len(shared) <= len(rows):
            continue
        if name == "test" and all(abs(counts[lang] - count) < 50 for lang, count in _DEV_PHASE.items()):
            return _dev_phase(table, split, report)
        if name == "dev":
            parts = map(load_split, ("holdout", "train"))
            split = next((part for part in parts if shared.issubset(part.rows)), split)
        if 2 * len(shared) > sum(row.lang in counts for row in split.rows):
            return split
        report.warnings.append(_partial(len(shared), split))
        break
    return None


def _dev_phase(table: Table, test: Table, report: Validation) -> Table:
    """The test rows of the parallel languages. The others can only be counted."""
    others = list(dict.fromkeys(row for row in table.rows if row.lang in NON_PARALLEL))
    for lang, count in Counter(row.lang for row in others).items():
        if count != _DEV_PHASE[lang]:
            report.errors.append(f"{table.source}: {count} rows in {lang}, and the dev phase has 100.")
    report.warnings.append(
        f"The rows in {', '.join(NON_PARALLEL)} were only counted. To compare them, give CodaLab's "
        "dev-phase file as --input."
    )
    return Table("CodaLab's dev phase", [row for row in test.rows if row.lang in PARALLEL] + others)


def _mismatches(table: Table, expected: Table) -> Iterator[str]:
    """Each duplicate, altered, extra and missing row."""
    if table.rows == expected.rows:
        return
    in_place = {*table.rows} & {*expected.rows}
    as_outputs = {row.text for row in expected.rows}.intersection(table.outputs or ())
    if 2 * len(as_outputs) > len(table.rows) > 2 * len(in_place):
        yield f"{table.source}: the inputs are in the column {OUTPUT}. Swap the two columns."
        return
    wanted, first, strays = Counter(expected.rows), dict[Row, int](), []
    for index, row in enumerate(table.rows):
        if wanted[row] > 0:
            wanted[row] -= 1
        elif row in first:
            yield f"{table.where(index)}: duplicate of {table.where(first[row])}. Keep one."
        else:
            strays.append(index)
        first.setdefault(row, index)

    # An altered input is most often the same letters with other quotes or spaces, and else a near match.
    lost = defaultdict(list)
    for row in wanted.elements() if strays else ():
        lost[normalise(row.text)].append(row)
    few = len(strays) * len(lost) <= 10_000
    for index in strays:
        row, key = table.rows[index], normalise(table.rows[index].text)
        if not lost.get(key) and few and len(key) < 1000:
            key = next(iter(get_close_matches(key, filter(lost.get, lost), n=1, cutoff=0.8)), key)
        if lost.get(key):
            original = lost[key].pop()
            wanted[original] -= 1
            yield f"{table.where(index)}: altered input {_show(row, 500)}. Restore {_show(original, 500)}."
        else:
            yield f"{table.where(index)}: extra row {_show(row)}, which is not in {expected.source}."

    present = {row.lang for row in table.rows}
    for lang, count in Counter(row.lang for row in wanted.elements() if row.lang not in present).items():
        yield f"{table.source}: missing language {lang}, all {count:,} rows of it."
    for index, row in enumerate(expected.rows):
        if wanted[row] > 0 and row.lang in present:
            wanted[row] -= 1
            yield f"{table.source}: missing row {_show(row)} ({expected.where(index)})."


def _show(row: Row, length: int = 80) -> str:
    return f"[{row.lang}] {row.text[:length]!r}{'...' if row.text[length:] else ''}"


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
    for symptom, indices in symptoms(table.rows, table.outputs).items():
        count = f" and {len(indices) - 1:,} more" if indices[1:] else ""
        report.warnings.append(
            f"{table.where(indices[0])}{count}: {symptom}: {table.outputs[indices[0]][:80]!r}"
        )
