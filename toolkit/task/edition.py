"""An edition of the task as data: its languages, how they are averaged, its splits and its default protocol."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.settings import Settings
from toolkit.task.languages import check_language

TRAINING_SPLIT = "train"
_SPLIT_NAME = re.compile(r'[^./\\:*?"<>|][^/\\:*?"<>|]{0,59}')


def _checked_code(written: str) -> str:
    try:
        return check_language(written)
    except ToolkitError as error:
        raise ValueError(str(error)) from None  # so that pydantic says where it stands


def _without_repeats(codes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(codes))


LanguageCode = Annotated[str, AfterValidator(_checked_code)]
LanguageCodes = Annotated[tuple[LanguageCode, ...], AfterValidator(_without_repeats)]


class Split(Settings):
    """A named set of rows, from a table or from a Hub data set that has one split for each language."""

    description: str = ""
    inputs: Path | None = None  # a table, which may hold the references too
    references: Path | None = None  # a table that holds them apart
    columns: dict[str, str | list[str]] = {}  # as --columns gives them
    lang: LanguageCode | None = None  # for tables that name no language
    dataset: str | None = None
    languages: LanguageCodes = ()  # those to take; by default all of a table's, or the edition's from a data set
    start: NonNegativeInt = 0  # with `stop`, the part of each language's rows to take
    stop: NonNegativeInt | None = None
    public: bool = False  # whether the references may be shown and published
    model_written: bool = False  # whether a model wrote the references, which every report must then say

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.inputs) == bool(self.dataset):
            raise ValueError("give either `inputs`, a table, or `dataset`, a Hub id")
        if self.stop is not None and self.stop <= self.start:
            raise ValueError("`stop` must be above `start`")
        return self


class Edition(Settings):
    name: str = Field(min_length=1)
    protocol: str = "pan25"  # a preset's name, or a protocol file
    languages: LanguageCodes = ()
    # Each group has a ranking of its own, by the plain mean over its languages.
    groups: dict[str, Annotated[LanguageCodes, Field(min_length=1)]] = {}
    splits: dict[str, Split] = Field(min_length=1)
    default_split: str = ""
    protected: tuple[str, ...] = ()  # the splits that training must not see
    all_toxic: bool = True  # whether every input needs a rewrite, so that no system should pass one through
    source: str = ""  # the preset's name or the file's absolute path, from which it can be loaded again

    @model_validator(mode="after")
    def _names_its_own_splits(self) -> Self:
        for name in (self.default_split, *self.protected):
            if name not in self.splits:
                raise ValueError(str(unknown("split", name, self.splits)))
        return self

    @model_validator(mode="after")
    def _has_usable_names(self) -> Self:
        for name in self.splits:
            if not _SPLIT_NAME.fullmatch(name):
                raise ValueError(
                    f"a split cannot be named {name!r}, since a folder takes its name. Use letters, digits, - and _"
                )
        # Boards and comparisons show groups and languages side by side, by their names.
        languages = set(self.languages).union(*self.groups.values())
        for name, group in self.groups.items():
            if name in languages and group != (name,):
                raise ValueError(f"the group {name} has the name of one of the languages. Give it another")
        return self

    @property
    def is_preset(self) -> bool:
        return not Path(self.source).is_absolute()

    @property
    def development_split(self) -> str | None:
        """The protected split that `all_of_dev` gives up for a final training."""
        return next((name for name in ("holdout", "dev") if name in self.protected), None)

    def guarded_splits(self, all_of_dev: bool = False) -> list[str]:
        return [name for name in self.protected if not (all_of_dev and name == self.development_split)]

    def split(self, name: str) -> Split:
        if name not in self.splits:
            raise unknown("split", name, self.splits)
        return self.splits[name]

    def in_order(self, languages: Collection[str]) -> list[str]:
        """The distinct languages in the edition's order, and then any others by their codes."""
        own = [lang for lang in self.languages if lang in languages]
        return own + sorted(set(languages).difference(own))
