"""From a folder with `system.toml` and `system.py` to a System. Built-in and users' systems load alike."""

import importlib
import inspect
import sys
from collections.abc import Mapping
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    ModuleSpec,
    SourceFileLoader,
)
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import ROOT, describe, digest, files_digest
from toolkit.base.settings import Settings, merge, read_toml
from toolkit.runtime import Runtime
from toolkit.system.contract import Origin, System
from toolkit.task.languages import LANGUAGES

DEFAULT_RECIPE = "paper"


class Card(BaseModel):
    """The contents of `system.toml`. A recipe holds settings, and may hold `languages` and `extends`."""

    model_config = ConfigDict(extra="forbid")

    description: str = ""
    citation: str = ""
    languages: tuple[str, ...] = LANGUAGES
    settings: dict[str, Any] = {}
    recipes: dict[str, dict[str, Any]] = {}

    @property
    def recipe_names(self) -> list[str]:
        return list(dict.fromkeys([DEFAULT_RECIPE, *self.recipes]))

    def recipe(self, name: str, extended_by: tuple[str, ...] = ()) -> dict[str, Any]:
        if name not in self.recipe_names:
            raise unknown("recipe", name, self.recipe_names)
        if name in extended_by:
            raise ToolkitError(f"The recipe {name!r} extends itself. Remove one `extends` in system.toml.")
        own = dict(self.recipes.get(name, {}))
        parent = own.pop("extends", None)
        return merge(self.recipe(parent, (*extended_by, name)) if parent else self.settings, own)


def read_card(folder: Path) -> Card:
    try:
        return Card.model_validate(read_toml(folder / "system.toml"))
    except ValidationError as error:
        raise ToolkitError(f"{folder / 'system.toml'}: {describe(error)}") from None


def built_in_systems() -> dict[str, Path]:
    cards = (
        card for group in ("baselines", "systems") for card in sorted((ROOT / group).glob("*/system.toml"))
    )
    return {card.parent.relative_to(ROOT).as_posix(): card.parent for card in cards}


def find_system(name: str | Path) -> Path:
    """A folder, or else a built-in system with or without its prefix."""
    path = Path(name)
    if (path / "system.toml").is_file():
        return path.resolve()
    built_in = built_in_systems()
    for folder in built_in.values():
        if path in (folder.relative_to(ROOT), Path(folder.name)):
            return folder
    if ("systems" / path / "system.toml").is_file():
        return ("systems" / path).resolve()
    if path.is_dir():
        raise ToolkitError(f"{path} has no system.toml. `toolkit new FOLDER` makes a system to start from.")
    raise unknown("system", str(name), (folder.name for folder in built_in.values()))


def load_system(
    name: str | Path,
    recipe: str | None = None,
    settings: Mapping[str, Any] | None = None,
    runtime: Runtime | None = None,
) -> System:
    """Build a system. `settings` override the recipe's, and a dotted key reaches into a table."""
    folder = find_system(name)
    card = read_card(folder)
    recipe = recipe or DEFAULT_RECIPE
    values = card.recipe(recipe)
    languages = tuple(values.pop("languages", card.languages))
    origin = Origin(folder.name, recipe, folder, languages, dict(settings or {}))
    system_class = _import_system(folder)
    model = _declared_settings(system_class) or _settings_like(values)
    # A table's default in the class lies beneath, so that changing one of its keys keeps the others.
    defaults = {key: field.default for key, field in model.model_fields.items()}
    values = merge(
        {
            key: table.model_dump(exclude_unset=True)
            for key, table in defaults.items()
            if isinstance(table, BaseModel)
        }
        | {key: table for key, table in defaults.items() if isinstance(table, dict) and key not in values},
        values,
    )
    for key, value in (settings or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        values = merge(values, value)
    for key in values.keys() - model.model_fields.keys():
        raise unknown(f"{folder.name} setting", key, model.model_fields)
    try:
        checked = model.model_validate(values)
    except ValidationError as error:
        raise ToolkitError(f"Bad setting for {folder.name}: {describe(error)}") from None
    return system_class(checked, origin, runtime or Runtime())


def _declared_settings(system_class: type[System]) -> type[Settings] | None:
    """The class that `settings` is annotated with, or a nested class `Settings`."""
    owner = next(cls for cls in system_class.__mro__ if "settings" in inspect.get_annotations(cls))
    declared = inspect.get_annotations(owner)["settings"]
    if isinstance(declared, str):  # under `from __future__ import annotations`
        declared = getattr(sys.modules[owner.__module__], declared, None)
    return declared if declared not in (None, Any) else getattr(system_class, "Settings", None)


def _settings_like(values: Mapping[str, Any]) -> type[Settings]:
    """For a system that declares no types: each setting has the type of its value in `system.toml`."""
    fields: dict[str, Any] = {key: (type(value), ...) for key, value in values.items()}
    return create_model("Settings", __base__=Settings, **fields)


class _FromSource(SourceFileLoader):
    """Python would run its old bytecode after an edit that keeps a file's size and its second."""

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


def _import_system(folder: Path) -> type[System]:
    """Import the folder as a package of its own, so that `from . import helper` works and names cannot clash."""
    source = folder / "system.py"
    if not source.is_file():
        raise ToolkitError(f"{folder} has no system.py. `toolkit new FOLDER` shows what it should hold.")
    package = f"_system_{digest([folder, files_digest(folder, folder.glob('*.py'))])}"
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    loaders = (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FromSource, [".py"])
    sys.path_importer_cache[str(folder)] = FileFinder(str(folder), *loaders)
    sys.modules.setdefault(package, module_from_spec(spec))
    try:
        module = importlib.import_module(f"{package}.system")
    except ToolkitError:
        raise
    except Exception as error:
        sibling = isinstance(error, ModuleNotFoundError) and (folder / f"{error.name}.py").is_file()
        cure = ". Import a file beside it as `from . import NAME`." * sibling
        raise ToolkitError(f"Cannot import {source}: {type(error).__name__}: {error}{cure}") from error
    classes = {
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, System)
        and not inspect.isabstract(member)
        and member.__module__ == module.__name__
    }
    if len(classes) != 1:
        raise ToolkitError(
            f"{source} must define one subclass of System with `submit`; it has {len(classes)}."
        )
    return classes.pop()
