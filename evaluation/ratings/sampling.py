"""`rate export`: the same sample of inputs from each entry, as blind sheets for raters."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evaluation.ratings import sheets
from evaluation.ratings.key import Item, Key, key_beside
from evaluation.scoring.filing import is_superseded
from evaluation.scoring.intake import entry_names
from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import digest
from toolkit.base.reports import check_report, write_report
from toolkit.results.folder import MANIFEST, Manifest, find_results, linked_edition, result_folder
from toolkit.results.submission import read_submission
from toolkit.sources.editions import chosen_edition, current_edition, use_edition
from toolkit.tables import Columns, InputsNeededError, use_hints
from toolkit.task.edition import Edition
from toolkit.task.languages import check_language
from toolkit.task.rows import SURROGATE, Row

Outputs = dict[str, dict[Row, str]]  # by entry, and then by input
Raters = dict[str, list[str]]  # each one's languages, where none stands for all

_USUAL_VOTES = 3


class Exported(NamedTuple):
    sheets: list[Path]
    key: Path
    items: int


def export_sheets(
    entries: Sequence[str | Path],
    out: str | Path,
    *,
    rows: int = 100,
    raters: int | str | Sequence[str] = 3,
    votes: int | None = None,
    format: str = "xlsx",
    languages: Sequence[str] = (),
    seed: int = 0,
    columns: Columns | None = None,
    edition: Edition | str | Path | None = None,
) -> Exported:
    """Write a sheet for each rater into `out`, and the key beside it. `rows` counts inputs a language.

    `raters` is a number, or names such as "ana,ben:es+pt". `votes` of them rate each item.
    """
    if format not in sheets.FORMATS:
        raise unknown("format", format, sheets.FORMATS)
    out, paths = Path(out), _entry_paths(entries)
    languages = [check_language(lang) for lang in languages]
    with use_edition(edition), use_hints(columns, languages[0] if len(languages) == 1 else None):
        outputs, groups = _read_outputs(paths), _edition_of(paths).groups
    chance = random.Random(seed)
    items = _items(outputs, _sample(outputs, rows, languages, chance), chance)
    _assign(items, _parse_raters(raters), votes)
    # The ids depend on the whole round, so that a sheet of another round cannot pass for one of this.
    fingerprint = digest([item.model_dump() for item in items])
    by_id = {f"i{digest([fingerprint, number])[:10]}": item for number, item in enumerate(items)}
    key = Key(name=out.resolve().name, groups=groups, items=by_id)

    key_file = key_beside(out)
    if key_file.exists() and Key.read(key_file) != key:
        raise ToolkitError(
            f"{key_file} is the key of another round, whose sheets are useless without it. Give another --out."
        )
    files = {out / name: content for name, content in _sheet_files(key, format, chance).items()}
    for file in files:
        check_report(file)
    key.write(key_file)
    for file, content in files.items():
        write_report(file, content)
    return Exported(list(files), key_file, len(items))


def _entry_paths(entries: Sequence[str | Path]) -> list[Path]:
    """A folder of results stands for the current ones in it."""
    paths = []
    for path in map(Path, entries):
        inner = find_results(path) if path.is_dir() and not result_folder(path) else []
        paths += [folder for folder in inner if not is_superseded(folder)] or [path]
    return list({path.resolve(): path for path in paths}.values())


def _edition_of(paths: Sequence[Path]) -> Edition:
    folder = next(filter(None, map(result_folder, paths)), None)
    if folder and not chosen_edition():
        with suppress(ToolkitError):  # it gives only the groups, which `leaderboard --edition` can too
            return linked_edition(Manifest.read(folder / MANIFEST).edition, folder)
    return current_edition()


def _read_outputs(paths: Sequence[Path]) -> Outputs:
    outputs = {}
    for path, name in zip(paths, entry_names(paths), strict=True):
        try:
            table = read_submission(path)
        except InputsNeededError:
            raise ToolkitError(
                f"{path} holds outputs without their inputs. Run `toolkit score` on it with --split, "
                "and name the result folder that this writes."
            ) from None
        if table.outputs is None or SURROGATE.search("".join(table.outputs)):
            raise ToolkitError(f"The outputs of {table.source} cannot be rated. `toolkit validate` says why.")
        outputs[name] = dict(zip(table.rows, table.outputs, strict=True))
    return outputs


def _sample(outputs: Outputs, rows: int, languages: Sequence[str], chance: random.Random) -> list[Row]:
    """In each language, inputs that all of that language's entries have answered."""
    answers = Counter(row for own in outputs.values() for row in own)
    entries = Counter(lang for own in outputs.values() for lang in {row.lang for row in own})
    sample = []
    for lang in dict.fromkeys(languages or sorted(entries)):
        if lang not in entries:
            raise unknown("language of the entries", lang, sorted(entries))
        shared = sorted(row for row, count in answers.items() if row.lang == lang and count == entries[lang])
        if not shared:
            raise ToolkitError(
                f"The entries share no input in {lang}. Name entries that answer the same split."
            )
        if len(shared) < rows:
            note(f"In {lang}, the sample is all {len(shared):,} inputs that the entries share.")
        sample += chance.sample(shared, min(rows, len(shared)))
    _warn_of_partial_entries(outputs, Counter(row.lang for row in answers), {row.lang for row in sample})
    return sample


def _warn_of_partial_entries(outputs: Outputs, sizes: Counter[str], sampled: set[str]) -> None:
    """By leaving inputs out, an entry has a say in which are rated for all."""
    for name, own in outputs.items():
        answered = Counter(row.lang for row in own if row.lang in sampled)
        if lacking := sum(sizes[lang] - count for lang, count in answered.items()):
            warn(
                f"{name} lacks {lacking:,} of the inputs that other entries answer, so the sample has none of "
                "those. Leave that entry out to draw from all."
            )


def _items(outputs: Outputs, sample: Sequence[Row], chance: random.Random) -> list[Item]:
    """Each distinct output once, in a random order."""
    entries = defaultdict(list)
    for row in sample:
        for name in sorted(outputs):
            if row in outputs[name]:
                entries[row, outputs[name][row]].append(name)
    items = [
        Item(input=row.text, output=output, lang=row.lang, entries=names, output_first=chance.random() < 0.5)
        for (row, output), names in entries.items()
    ]
    chance.shuffle(items)
    return items


def _parse_raters(raters: int | str | Sequence[str]) -> Raters:
    if re.fullmatch("[0-9]{1,3}", str(raters)):
        return {f"rater{number}": [] for number in range(1, int(str(raters)) + 1)}
    parsed: Raters = {}
    for written in str(raters).split(",") if isinstance(raters, int | str) else raters:
        name, _, codes = written.strip().partition(":")
        # A name is also a file's name, and a cell that a spreadsheet must not take for a number.
        if not re.fullmatch(r"[^\W\d][\w .-]{0,49}(?<! )", name) or name.lower() in map(str.lower, parsed):
            raise ToolkitError(
                f"--raters cannot take {written!r}. Give a number, or distinct names that start with a letter, "
                "as in ana,ben:es+pt."
            )
        parsed[name] = [check_language(code) for code in codes.split("+") if code]
    return parsed


def _assign(items: Sequence[Item], raters: Raters, votes: int | None) -> None:
    """Give each item to those who know its language and have the least to do."""
    able = {
        lang: [name for name, own in raters.items() if not own or lang in own]
        for lang in sorted({item.lang for item in items})
    }
    for lang, names in able.items():
        if len(names) < (votes or 1):
            raise ToolkitError(
                f"Too few raters know {lang}: {len(names)}, and each item needs {votes or 1}. "
                "Add some to --raters, or change --votes or --lang."
            )
    load: Counter[str] = Counter()
    for item in sorted(items, key=lambda item: len(able[item.lang])):
        item.raters = sorted(able[item.lang], key=lambda name: load[name])[: votes or _USUAL_VOTES]
        load.update(item.raters)


def _sheet_files(key: Key, format: str, chance: random.Random) -> Mapping[str, str | bytes]:
    write = sheets.workbook if format == "xlsx" else sheets.label_studio_tasks
    files: dict[str, str | bytes] = {}
    for rater in sorted({rater for item in key.items.values() for rater in item.raters}):
        own = [(item_id, item) for item_id, item in key.items.items() if rater in item.raters]
        chance.shuffle(own)
        own.sort(key=lambda pair: pair[1].lang)  # a rater reads one language at a time
        files[f"{rater}{sheets.FORMATS[format]}"] = write(rater, dict(own))
    if format == "label-studio":
        files["interface.xml"] = sheets.label_studio_config()
    return files
