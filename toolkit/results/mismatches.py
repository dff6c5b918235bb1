"""How a submission's rows differ from those that it should have."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import zip_longest

from toolkit.tables import Table
from toolkit.task.rows import OUTPUT, Row, normalise

# The search for near matches compares each stray row with each missing one, so it is kept to small cases.
_MOST_COMPARISONS = 10_000
_LONGEST_COMPARED = 1000


def mismatches(table: Table, expected: Table) -> Iterator[str]:
    """Each duplicate, altered, mislabelled, extra and missing row."""
    if table.rows == expected.rows:
        return
    if _has_swapped_columns(table, expected):
        yield f"{table.source}: the inputs are in the column {OUTPUT}. Swap the two columns."
        return
    missing, strays = Counter(expected.rows), []
    first_place: dict[Row, int] = {}
    for index, row in enumerate(table.rows):
        if missing[row] > 0:
            missing[row] -= 1
        elif row in first_place:
            yield f"{table.where(index)}: duplicate of {table.where(first_place[row])}. Keep one."
        else:
            strays.append(index)
        first_place.setdefault(row, index)

    originals = _originals([table.rows[index] for index in strays], missing)
    for index, original in zip(strays, originals, strict=True):
        row = table.rows[index]
        if original:
            missing[original] -= 1
            yield f"{table.where(index)}: {alteration(row, original)}"
        else:
            yield f"{table.where(index)}: extra row {_show(row)}, which is not in {expected.source}."
    yield from _missing_rows(table, expected, missing)


def repeats(table: Table) -> Iterator[str]:
    """Each row that stands more than once."""
    return mismatches(table, Table(table.source, list(dict.fromkeys(table.rows))))


def mislabelled(table: Table, expected: Table) -> dict[int, Row]:
    """The rows whose text is expected in another language only, each with the expected row."""
    known, by_text = set(expected.rows), {row.text: row for row in expected.rows}
    return {
        index: by_text[row.text]
        for index, row in enumerate(table.rows)
        if row not in known and row.text in by_text
    }


def alteration(row: Row, original: Row) -> str:
    """What is wrong with a row that stands for `original`, and the cure."""
    if row.text == original.text:
        return f"altered input {_show(row)}, mislabelled as {row.lang}. Set its language to {original.lang}."
    if unicodedata.normalize("NFKC", row.text) == unicodedata.normalize("NFKC", original.text):
        for form in ("NFC", "NFD", "NFKC", "NFKD"):
            if unicodedata.normalize(form, original.text) == row.text:
                return (
                    f"altered input {_show(row)}: it looks the same, but was changed to the Unicode form {form}. "
                    "Write the inputs back without Unicode normalisation."
                )
    same = next(
        at for at, (ours, theirs) in enumerate(zip_longest(row.text, original.text)) if ours != theirs
    )
    found, wanted = (_character_name(text[same : same + 1]) for text in (row.text, original.text))
    return (
        f"altered input {_show(row, 500)}. Restore {_show(original, 500)}. "
        f"At character {same + 1} it has {found} in place of {wanted}."
    )


def _character_name(char: str) -> str:
    if not char:
        return "its end"
    return repr(char) if char.isascii() else f"U+{ord(char):04X} {unicodedata.name(char, '')}".strip()


def _has_swapped_columns(table: Table, expected: Table) -> bool:
    half = len(table.rows) / 2
    as_inputs = set(table.rows).intersection(expected.rows)
    as_outputs = {row.text for row in expected.rows}.intersection(table.outputs or ())
    in_any_language = {row.text for row in table.rows}.intersection(row.text for row in expected.rows)
    return len(as_outputs) > half > max(len(as_inputs), len(in_any_language))


def _originals(strays: list[Row], missing: Counter[Row]) -> list[Row | None]:
    """For each stray row, the missing one that it stands for: most often the same letters, else a near match."""
    if not strays:
        return []
    by_letters = defaultdict(list)
    for row in missing.elements():
        by_letters[normalise(row.text)].append(row)
    is_small = len(strays) * len(by_letters) <= _MOST_COMPARISONS
    originals = []
    for row in strays:
        key = normalise(row.text)
        if not by_letters.get(key) and is_small and len(key) < _LONGEST_COMPARED:
            unclaimed = [letters for letters, rows in by_letters.items() if rows]
            key = next(iter(get_close_matches(key, unclaimed, n=1, cutoff=0.8)), key)
        originals.append(by_letters[key].pop() if by_letters.get(key) else None)
    return originals


def _missing_rows(table: Table, expected: Table, missing: Counter[Row]) -> Iterator[str]:
    present = {row.lang for row in table.rows}
    for lang, count in Counter(row.lang for row in missing.elements() if row.lang not in present).items():
        yield f"{table.source}: missing language {lang}, all {count:,} rows of it."
    # Of an input that stands twice, the missing row is the one whose id is absent.
    given_ids = set(table.ids or ())
    ids: Sequence[str | None] = expected.ids or [None] * len(expected.rows)
    for index in sorted(range(len(ids)), key=lambda index: ids[index] in given_ids):
        row = expected.rows[index]
        if missing[row] > 0 and row.lang in present:
            missing[row] -= 1
            row_id = f", id {expected.ids[index]}" if expected.ids else ""
            yield f"{table.source}: missing row {_show(row)} ({expected.where(index)}{row_id})."


def _show(row: Row, length: int = 80) -> str:
    return f"[{row.lang}] {row.text[:length]!r}{'...' if len(row.text) > length else ''}"
