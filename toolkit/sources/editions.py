"""Loading an edition, and the one that the work in progress follows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import describe, recall, remember
from toolkit.base.settings import read_toml
from toolkit.tables import Table, read_table
from toolkit.tables.hints import PARTS, without_hints
from toolkit.task.edition import TRAINING_SPLIT, Edition, Split

DEFAULT_EDITION = "pan25"
PRESETS = {file.stem: file for file in sorted(Path(__file__).with_name("presets").glob("*.toml"))}

_SINGLE_GROUP = "Avg"

# A system's own code reaches the leak guard without passing an edition on, so the edition is ambient.
_current: ContextVar[Edition | None] = ContextVar("edition", default=None)


def current_edition() -> Edition:
    """The edition of the enclosing `use_edition`, or else PAN 2025."""
    return _current.get() or _preset(DEFAULT_EDITION)


def chosen_edition() -> Edition | None:
    """The edition of the enclosing `use_edition`. Where there is none, a result's own edition applies."""
    return _current.get()


@contextmanager
def use_edition(edition: Edition | str | Path | None) -> Iterator[Edition]:
    """Follow an edition within the block, in this thread. None keeps the current one."""
    token = _current.set(load_edition(edition) if edition else _current.get())
    try:
        yield current_edition()
    finally:
        _current.reset(token)


def was_ever_chosen(edition: Edition) -> bool:
    """Whether it is a preset, or a file that this installation's user has named, and not only some manifest."""
    return edition.is_preset or recall(f"edition {edition.source}") is True


def load_edition(name: Edition | str | Path, *, by_user: bool = True) -> Edition:
    """A preset by its name, or a TOML file. A file that only a result names is not loaded `by_user`."""
    if isinstance(name, Edition):
        return name
    if str(name) in PRESETS:
        return _preset(str(name))
    file = Path(name).expanduser()
    if not file.is_file():
        raise unknown("edition or edition file", str(name), PRESETS)
    edition = _read(file.resolve(), source=str(file.resolve()))
    if by_user and not was_ever_chosen(edition):
        remember(f"edition {edition.source}", True)
    return edition


def read_split_inputs(name: str, split: Split) -> Table:
    """The table that a split names as its `inputs`."""
    with reading_split(name):
        return read_table(str(split.inputs), split.lang, role="inputs", columns=split.columns)


@contextmanager
def reading_split(name: str) -> Iterator[None]:
    """Only the edition says how to read a split's files, so a cure names its settings and not an option."""
    try:
        with without_hints():
            yield
    except ToolkitError as error:
        message = re.sub(r"--columns (\w+)=([^\s,]*\w)", r'`columns = { \1 = "\2" }`', str(error))
        message = message.replace("--columns", "`columns`").replace("Pass --lang", "Set the split's `lang`")
        raise ToolkitError(f"The split {name}: {message}") from None


@cache
def _preset(name: str) -> Edition:
    return _read(PRESETS[name], source=name)


def _read(file: Path, source: str) -> Edition:
    written = read_toml(file)
    if not written.get("splits"):
        raise ToolkitError(f'{file} has no splits. Add one, such as [splits.test] with inputs = "test.tsv".')
    try:
        edition = Edition.model_validate(_defaults(file, written) | written | {"source": source})
    except ValidationError as error:
        raise ToolkitError(f"{file}: {describe(error)}") from None
    splits = {name: _with_absolute_paths(split, file.parent) for name, split in edition.splits.items()}
    grouped = [lang for group in edition.groups.values() for lang in group]
    languages = tuple(dict.fromkeys([*edition.languages, *grouped])) or _languages_in(splits, file)
    _check_columns(splits, file)
    protocol_file = file.parent / edition.protocol
    is_file = protocol_file.suffix == ".toml" or protocol_file.is_file()
    return edition.model_copy(
        update={
            "splits": splits,
            "languages": languages,
            "groups": edition.groups or {_SINGLE_GROUP: languages},
            "protocol": str(protocol_file) if is_file else edition.protocol,
        }
    )


def _defaults(file: Path, written: dict[str, Any]) -> dict[str, Any]:
    """Unless the file says otherwise, every split but `train` is kept from training, and one of those is run."""
    splits = written.get("splits")
    names = list(splits) if isinstance(splits, dict) else []
    protected = [name for name in names if name != TRAINING_SPLIT]
    default_split = "dev" if "dev" in names else next(iter(protected), TRAINING_SPLIT)
    return {"name": file.stem, "protected": protected, "default_split": default_split}


def _check_columns(splits: dict[str, Split], file: Path) -> None:
    for name, split in splits.items():
        for part in split.columns:
            if part not in PARTS:
                raise unknown(f"key of splits.{name}.columns in {file}:", part, PARTS)


def _with_absolute_paths(split: Split, folder: Path) -> Split:
    files = {"inputs": split.inputs, "references": split.references}
    absolute = {key: (folder / file.expanduser()).resolve() for key, file in files.items() if file}
    return split.model_copy(update=absolute)


def _languages_in(splits: dict[str, Split], file: Path) -> tuple[str, ...]:
    """The languages of an edition that lists none: those of its splits."""
    found: list[str] = []
    for name, split in splits.items():
        if split.languages:
            found += split.languages
        elif split.inputs:
            found += [row.lang for row in read_split_inputs(name, split).rows]
        else:
            raise ToolkitError(f"{file}: the split {name} reads a data set, so list the `languages` to read.")
    return tuple(dict.fromkeys(found))
