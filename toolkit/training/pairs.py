"""Toxic and neutral pairs for training or retrieval, from a split, a public set or a user's file."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.sources import datasets
from toolkit.sources.editions import DEFAULT_EDITION, current_edition, use_edition
from toolkit.sources.edits import EDITS, load_edits
from toolkit.sources.records import DataRecord
from toolkit.sources.splits import load_split
from toolkit.tables import current_hints, read_table
from toolkit.task.edition import TRAINING_SPLIT
from toolkit.task.languages import LANGUAGES, PARALLEL, is_covered
from toolkit.task.rows import OUTPUT, Pair, normalise
from toolkit.training.leaks import Item, drop_leaks

MONOLINGUAL = {"s-nlp/paradetox": "en", "s-nlp/ru_paradetox": "ru"}
PUBLIC_SOURCES = (datasets.PARADETOX, *MONOLINGUAL, EDITS)


def load_pairs(
    sources: Sequence[str],
    languages: Collection[str] | None = None,
    *,
    all_of_dev: bool = False,
    limit: int = 0,
    seed: int = 0,
) -> tuple[list[Pair], list[DataRecord]]:
    """The pairs in `languages` (by default, in all), without leaks, and at most `limit` from each source.

    A source is a split of the edition, one of `PUBLIC_SOURCES`, or a table of toxic sentences and rewrites.
    With `all_of_dev`, the split `train` brings the edition's development split with it.
    """
    languages = languages or ()
    pairs, records = [], []
    for source in sources:
        name, found = _read_source(source, languages, all_of_dev)
        usable = [
            pair
            for pair in found
            if is_covered(pair.lang, languages) and pair.toxic.strip() and pair.neutral.strip()
        ]
        if (
            not usable and source in PUBLIC_SOURCES
        ):  # it has none of the languages, so no record should name it
            continue
        kept, record = drop_leaks(usable, name, all_of_dev=all_of_dev, limit=limit, seed=seed)
        pairs += kept
        records.append(record)
    if not pairs:
        scope = f" in {', '.join(languages)}" if languages else ""
        guarded = " or ".join(current_edition().guarded_splits(all_of_dev))
        raise ToolkitError(
            f"No pairs{scope} are left of {', '.join(sources) or 'no source'}. Give pairs{scope}"
            + (f" that are not {guarded} inputs." if guarded else ".")
        )
    return pairs, records


def hold_back(items: Sequence[Item], share: float, seed: int = 0) -> tuple[list[Item], list[Item]]:
    """Split off about `share` of each language for validation. Items with the same text stay together."""
    keys = [digest([seed, normalise(item[0])]) for item in items]
    by_language = defaultdict(set)
    for key, item in zip(keys, items, strict=True):
        by_language[item[-1]].add(key)
    held = {key for own in by_language.values() for key in sorted(own)[: round(share * len(own))]}
    held = held or set(sorted(keys)[:1])
    return (
        [item for key, item in zip(keys, items, strict=True) if key not in held],
        [item for key, item in zip(keys, items, strict=True) if key in held],
    )


def cut_to(examples: Iterable[dict[str, list[int]]], longest: int) -> list[dict[str, list[int]]]:
    """Shorten each side of the examples to `longest` ids, keeping its end token, and say how many needed it."""
    examples = list(examples)
    long = sum(max(map(len, example.values())) > longest for example in examples)
    if long:
        warn(
            f"{long:,} of {len(examples):,} pairs are cut to {longest} tokens. Raise max_tokens to keep them whole."
        )

    def cut(ids: list[int]) -> list[int]:
        return ids if len(ids) <= longest else [*ids[: longest - 1], ids[-1]]

    return [{side: cut(ids) for side, ids in example.items()} for example in examples]


def drop_too_long(examples: Iterable[dict[str, list[int]]], longest: int) -> list[dict[str, list[int]]]:
    """Leave out the examples that are too long, where cutting would spoil them, and say how many."""
    examples = list(examples)
    kept = [example for example in examples if max(map(len, example.values())) <= longest]
    if len(kept) < len(examples):
        warn(
            f"Left out {len(examples) - len(kept):,} examples of over {longest} tokens. Raise max_tokens to keep them."
        )
    return kept


def _read_source(source: str, languages: Collection[str], all_of_dev: bool) -> tuple[str, list[Pair]]:
    """The name that a record gives the source, and its pairs."""
    edition = current_edition()
    if source in edition.splits:
        names = [source]
        if source == TRAINING_SPLIT and all_of_dev and edition.development_split:
            names.append(edition.development_split)
        pairs = [pair for name in names for pair in _split_pairs(name)]
        return edition.split(source).dataset or f"the {source} split of {edition.name}", pairs
    if source in PUBLIC_SOURCES:
        return source, _public_pairs(source, languages)
    path = Path(source).expanduser()
    if not path.is_file():
        raise ToolkitError(
            f"There is no file {source}, and {edition.name} has no such split. Name a table of pairs, "
            f"or one of: {', '.join([*edition.splits, *PUBLIC_SOURCES])}."
        )
    return path.name, _file_pairs(path, languages)


def _split_pairs(name: str) -> list[Pair]:
    if pairs := load_split(name).pairs():
        return pairs
    raise ToolkitError(
        f"The split {name} has no rewrites to learn from. Name a split or a table that has them."
    )


def _public_pairs(source: str, languages: Collection[str]) -> list[Pair]:
    if source == EDITS:
        return load_edits(lang for lang in LANGUAGES if is_covered(lang, languages))
    if source == datasets.PARADETOX:
        if not any(is_covered(lang, languages) for lang in PARALLEL):
            return []
        with use_edition(DEFAULT_EDITION):
            return _split_pairs("dev")
    lang = MONOLINGUAL[source]
    if not is_covered(lang, languages):
        return []
    pairs = []
    for split in datasets.load_splits(source).values():
        sides = zip(split[f"{lang}_toxic_comment"], split[f"{lang}_neutral_comment"], strict=True)
        pairs += [Pair(toxic or "", neutral or "", lang) for toxic, neutral in sides]
    return pairs


def _file_pairs(path: Path, languages: Collection[str]) -> list[Pair]:
    only_language = next(iter(languages)) if len(languages) == 1 else None
    table = read_table(path, current_hints().lang or only_language, role="pairs")
    if not table.references:
        raise ToolkitError(
            f"{path} has no rewrites to learn from. Fill its column {OUTPUT}, or pass --columns reference=NAME."
        )
    if others := Counter(row.lang for row in table.rows if not is_covered(row.lang, languages)):
        warn(
            f"{path}: left out {others.total():,} rows in {', '.join(others)}, which this does not train on."
        )
    if empty := table.references.count([]):
        warn(f"{path}: left out {empty:,} with an empty side, of {len(table.rows):,} rows.")
    return table.pairs()
