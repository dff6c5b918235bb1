"""The task's data sets, from the Hub or from the mirror that `TOOLKIT_DATA` names."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolkit.base.errors import ToolkitError, first_line, unknown
from toolkit.base.files import digest, files_digest, recall, remember
from toolkit.sources.downloads import Download

PARADETOX = "textdetox/multilingual_paradetox"
TEST_INPUTS = "textdetox/multilingual_paradetox_test"
LEXICON = "textdetox/multilingual_toxic_lexicon"
TOXICITY = "textdetox/multilingual_toxicity_dataset"
TOXIC_SPANS = "textdetox/multilingual_toxic_spans"

Columns = dict[str, list[Any]]

_recorded: ContextVar[dict[str, str] | None] = ContextVar("datasets", default=None)

_RECHECK_SECONDS = 24 * 60 * 60


def load_columns(dataset: str, split: str) -> Columns:
    """One split, column by column. The task's data sets have a split for each language."""
    splits = load_splits(dataset)
    if split not in splits:
        raise unknown(f"split of {dataset}", split, splits)
    return splits[split]


def load_splits(dataset: str) -> dict[str, Columns]:
    """All splits of a small data set. The result is shared between callers: do not change it."""
    contents, splits = _current(dataset)
    if (revisions := _recorded.get()) is not None:
        revisions[dataset] = contents
    return splits


@contextmanager
def recording(revisions: dict[str, str]) -> Iterator[None]:
    """Enter the revision of each data set that the block loads in `revisions`, for a run's manifest."""
    token = _recorded.set(revisions)
    try:
        yield
    finally:
        _recorded.reset(token)


def revision(dataset: str) -> str:
    """A hash of the data set's contents."""
    return _current(dataset)[0]


def _current(dataset: str) -> tuple[str, dict[str, Columns]]:
    source = dataset_source(dataset)
    if source == dataset:
        return _from_hub(dataset)
    folder = Path(source)
    return _from_folder(dataset, folder, files_digest(folder, (f for f in folder.rglob("*") if f.is_file())))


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
def _from_hub(dataset: str) -> tuple[str, dict[str, Columns]]:
    """The Hub is asked for a newer commit once a day. When it does not answer, the last copy serves."""
    download, key = Download(dataset, list, "all", "dataset"), f"checked {dataset}"
    folder, checked = download.cached(), recall(key)
    if not (folder and isinstance(checked, float) and time.time() - checked < _RECHECK_SECONDS):
        try:
            folder = download.fetch()
            remember(key, time.time())
        except ToolkitError:
            if not folder:
                raise
            remember(key, time.time() - _RECHECK_SECONDS + 3600)  # so that not every command waits
    return _from_folder(dataset, folder, folder.name)


@cache
def _from_folder(dataset: str, folder: Path, version: str) -> tuple[str, dict[str, Columns]]:
    # Importing `datasets` takes longer than most commands do, so its answer is kept.
    key = f"splits {dataset} {version}"
    match recall(key):
        case [str(contents), dict(splits)]:
            return contents, splits

    import datasets

    bars = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        # Its own cache would only be one more thing to go stale, be cut off or be read-only.
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            found = datasets.load_dataset(str(folder), cache_dir=scratch, keep_in_memory=True)
            splits = {str(name): split.to_dict() for name, split in found.items()}
    except Exception as error:
        raise ToolkitError(
            f"Cannot read the data set {dataset} ({first_line(error)}). Replace its copy in {folder}."
        ) from error
    finally:
        if bars:
            datasets.enable_progress_bars()
    contents = digest(splits)
    remember(key, [contents, splits])
    return contents, splits
