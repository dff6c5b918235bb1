"""The task's data sets, from the Hub or from the mirror that `TOOLKIT_DATA` names."""

import os
import time
from functools import cache
from pathlib import Path
from typing import Any

from toolkit.errors import ToolkitError, first_line, unknown
from toolkit.files import digest, files_digest, recall, remember

PARADETOX = "textdetox/multilingual_paradetox"
TEST_INPUTS = "textdetox/multilingual_paradetox_test"
LEXICON = "textdetox/multilingual_toxic_lexicon"
TOXICITY = "textdetox/multilingual_toxicity_dataset"
TOXIC_SPANS = "textdetox/multilingual_toxic_spans"

Columns = dict[str, list[Any]]

# The revision of each data set that has been loaded, for the manifest of the run in progress.
loaded: dict[str, str] = {}

_RECHECK_SECONDS = 24 * 60 * 60


def load_columns(dataset: str, split: str) -> Columns:
    """One split, column by column. The task's data sets have a split for each language."""
    splits = load_splits(dataset)
    if split not in splits:
        raise unknown(f"split of {dataset}", split, splits)
    return splits[split]


def load_splits(dataset: str) -> dict[str, Columns]:
    """All splits of a small data set. The result is shared between callers: do not change it."""
    loaded[dataset], splits = _current(dataset)
    return splits


def revision(dataset: str) -> str:
    """A hash of the data set's contents."""
    return _current(dataset)[0]


def _current(dataset: str) -> tuple[str, dict[str, Columns]]:
    source = dataset_source(dataset)
    if source == dataset:
        return _load(dataset, source, "hub")
    folder = Path(source)
    return _load(dataset, source, files_digest(folder, (f for f in folder.rglob("*") if f.is_file())))


def dataset_source(dataset: str) -> str:
    """What to give `datasets.load_dataset`: the mirror's folder where one is set, else the Hub id."""
    mirror = os.environ.get("TOOLKIT_DATA")
    if not mirror:
        return dataset
    folder = Path(mirror).expanduser().absolute() / dataset
    if not folder.is_dir():
        raise ToolkitError(
            f"TOOLKIT_DATA has no folder {folder}. Add it, or unset TOOLKIT_DATA to use the Hub."
        )
    return str(folder)


@cache
def _load(dataset: str, source: str, version: str) -> tuple[str, dict[str, Columns]]:
    # Importing `datasets` takes longer than most commands do, so its answer is kept for a day.
    key = f"dataset {dataset} {version}"
    match recall(key):
        case [float(fetched), str(contents), dict(splits)] if time.time() - fetched < _RECHECK_SECONDS:
            return contents, splits

    import datasets

    bars = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        splits = {str(name): split.to_dict() for name, split in datasets.load_dataset(source).items()}
    except Exception as error:
        cause = first_line(error)
        raise ToolkitError(
            f"Cannot load the data set {dataset} ({cause}). Check your connection, or set TOOLKIT_DATA "
            f"to a folder that holds a copy in {dataset}/."
        ) from error
    finally:
        if bars:
            datasets.enable_progress_bars()
    contents = digest(splits)
    remember(key, [time.time(), contents, splits])
    return contents, splits
