"""Toxic and neutral pairs for training or retrieval, from the public sets or a user's file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.sources import datasets
from toolkit.sources.records import DataRecord
from toolkit.sources.splits import load_split
from toolkit.tables import current_hints, read_table
from toolkit.task.rows import OUTPUT, Pair, normalise
from toolkit.training.leaks import Item, drop_leaks

MONOLINGUAL = {"s-nlp/paradetox": "en", "s-nlp/ru_paradetox": "ru"}


def load_pairs(
    sources: Sequence[str],
    languages: Collection[str],
    *,
    all_of_dev: bool = False,
    limit: int = 0,
    seed: int = 0,
) -> tuple[list[Pair], list[DataRecord]]:
    """The pairs in `languages`, without leaks, and at most `limit` from each source.

    A source is `datasets.PARADETOX`, one of `MONOLINGUAL`, or a table with both text columns.
    """
    pairs, records = [], []
    for source in sources:
        public = source == datasets.PARADETOX or source in MONOLINGUAL
        found = _public_pairs(source, languages) if public else _file_pairs(source, languages)
        wanted = [pair for pair in found if pair.lang in languages]
        usable = [pair for pair in wanted if pair.toxic.strip() and pair.neutral.strip()]
        if not public and len(usable) < len(found):
            warn(
                f"{source}: left out {len(found) - len(wanted):,} rows in languages other than "
                f"{', '.join(languages)}, and {len(wanted) - len(usable):,} with an empty side."
            )
        name = source if public else Path(source).name
        kept, record = drop_leaks(usable, name, all_of_dev=all_of_dev, limit=limit, seed=seed)
        pairs += kept
        records.append(record)
    if not pairs:
        raise ToolkitError(
            f"No pairs in {', '.join(languages)} are left of {', '.join(sources) or 'no source'}. "
            "Give pairs in those languages that are not test or holdout inputs."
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
    if long := sum(max(map(len, example.values())) > longest for example in examples):
        warn(
            f"{long:,} of {len(examples):,} pairs are cut to {longest} tokens. Raise max_tokens to keep them whole."
        )
    return [
        {side: ids[:-1][: longest - 1] + ids[-1:] for side, ids in example.items()} for example in examples
    ]


def fitting(examples: Iterable[dict[str, list[int]]], longest: int) -> list[dict[str, list[int]]]:
    """Leave out the examples that are too long, where cutting would spoil them, and say how many."""
    examples = list(examples)
    kept = [example for example in examples if max(map(len, example.values())) <= longest]
    if len(kept) < len(examples):
        warn(
            f"Left out {len(examples) - len(kept):,} examples of over {longest} tokens. Raise max_tokens to keep them."
        )
    return kept


def _public_pairs(source: str, languages: Collection[str]) -> list[Pair]:
    if source == datasets.PARADETOX:
        dev = load_split("dev")
        return [Pair(row.text, text, row.lang) for row, text in zip(dev.rows, dev.outputs or (), strict=True)]
    lang = MONOLINGUAL[source]
    return [
        Pair(toxic or "", neutral or "", lang)
        for split in (datasets.load_splits(source).values() if lang in languages else ())
        for toxic, neutral in zip(
            split[f"{lang}_toxic_comment"], split[f"{lang}_neutral_comment"], strict=True
        )
    ]


def _file_pairs(source: str, languages: Collection[str]) -> list[Pair]:
    path = Path(source).expanduser()
    if not path.is_file():
        public = ", ".join([datasets.PARADETOX, *MONOLINGUAL])
        raise ToolkitError(f"There is no file {source}. Name a table of pairs, or one of: {public}.")
    only_language = next(iter(languages)) if len(languages) == 1 else None
    table = read_table(path, current_hints().lang or only_language, role="pairs")
    if not table.references:
        raise ToolkitError(
            f"{source} has no rewrites to learn from. Fill its column {OUTPUT}, or pass --columns reference=NAME."
        )
    # A row without a rewrite still gives a pair, so that it is counted among those left out.
    return [
        Pair(row.text, text, row.lang)
        for row, references in zip(table.rows, table.references, strict=True)
        for text in references or [""]
    ]
