"""From a folder with `system.toml` and `system.py` to a System. Built-in and users' systems load alike."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, create_model

from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import ROOT, describe
from toolkit.base.privacy import Visibility
from toolkit.base.settings import Settings, merge, nest, read_toml
from toolkit.runtime import Runtime
from toolkit.sources.editions import chosen_edition, use_edition
from toolkit.system.code import code_digests
from toolkit.system.contract import Origin, System
from toolkit.system.importing import import_system
from toolkit.system.usage import Usage, active_usages, set_usage, usage_of, watching
from toolkit.system.variants import folder_for_run
from toolkit.task.edition import Edition, LanguageCodes

DEFAULT_RECIPE = "paper"

# A list of codes, or a text such as "en" or "en, de". None listed means any language.
Languages = Annotated[
    LanguageCodes,
    BeforeValidator(lambda codes: codes.replace(",", " ").split() if isinstance(codes, str) else codes),
]

# Python imports a helper once, so all systems from one folder share the list of them.
_helpers_by_folder: defaultdict[Path, set[Path]] = defaultdict(set)


class Card(BaseModel):
    """The contents of `system.toml`. A recipe holds settings, and may hold `languages` and `extends`."""

    model_config = ConfigDict(extra="forbid")

    description: str = ""
    citation: str = ""
    extends: str = ""  # a system whose code this one runs, and whose settings lie beneath its own
    combines: bool = False  # whether `toolkit combine` runs it, with the submissions as its `members`
    languages: Languages = ()
    secret: list[str] = []  # settings that are never stored
    public: list[str] = []  # settings that are published, whatever --set gives them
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
    """A system's card, with what it takes from the systems that it extends."""
    own, *parents = _cards(folder).values()
    for parent in parents:
        own.settings = merge(parent.settings, own.settings)
        own.secret += parent.secret
        own.public += parent.public
        if "languages" not in own.model_fields_set and parent.languages:
            own.languages = parent.languages
    return own


def code_folders(folder: Path) -> list[Path]:
    """A system's folder, then those of the systems that it extends."""
    return list(_cards(folder))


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
    *,
    edition: Edition | str | Path | None = None,
) -> System:
    """Build a system. `settings` override the recipe's, and a dotted key reaches into a table.

    The system follows `edition` wherever a later call names none.
    """
    folder = find_system(name)
    with use_edition(edition):
        origin = Origin(
            name=folder.name,
            recipe=recipe or DEFAULT_RECIPE,
            folder=folder,
            languages=(),
            overrides=dict(settings or {}),
            is_built_in=folder in built_in_systems().values(),
            edition=chosen_edition(),
        )
        return build_system(origin, runtime or Runtime())


def build_system(origin: Origin, runtime: Runtime) -> System:
    """The system of this origin. Unless the origin names its trained folder, the matching one is found."""
    card, folders = read_card(origin.folder), code_folders(origin.folder)
    values = card.recipe(origin.recipe)
    languages = _checked_languages(values.pop("languages", card.languages), origin)
    callers = active_usages()
    usage = Usage(helpers=_helpers_by_folder[origin.folder])
    with watching(usage):
        system_class = import_system(next((f for f in folders if (f / "system.py").exists()), origin.folder))
        if isinstance(written := vars(system_class).get("languages"), str):  # `languages = "en"` in the class
            system_class.languages = _checked_languages(written, origin)  # type: ignore[assignment, method-assign]
        model = _with_visibility(_declared_settings(system_class) or _settings_like(values), card)
        settings = _check_settings(model, values, origin)
        trained = origin.trained or folder_for_run(system_class, settings, origin, runtime.seed)
        origin = replace(origin, languages=languages, trained=trained)
        system = system_class(settings, origin, runtime)
    usage.code = code_digests(folders)
    set_usage(system, usage)
    for caller in callers:
        if (origin, settings) not in caller.parts:
            caller.parts.append((origin, settings))
    return system


def reset_system(system: System, trained: Path) -> None:
    """Make a loaded system as new, with this trained folder. It lets go of all that it has read."""
    old, settings, origin = usage_of(system), system.settings, replace(system.origin, trained=trained)
    runtime = Runtime(system.runtime.device, system.runtime.precision, system.runtime.seed)
    usage = Usage(code=old.code, helpers=old.helpers, lock=old.lock)
    with watching(usage):
        vars(system).clear()
        type(system).__init__(system, settings, origin, runtime)
    set_usage(system, usage)


def _checked_languages(written: object, origin: Origin) -> tuple[str, ...]:
    try:
        return Card.model_validate({"languages": written}).languages
    except ValidationError as error:
        raise ToolkitError(f"{origin.name} (recipe {origin.recipe}): {describe(error)}") from None


def _cards(folder: Path) -> dict[Path, Card]:
    cards: dict[Path, Card] = {}
    while folder not in cards:
        try:
            cards[folder] = card = Card.model_validate(read_toml(folder / "system.toml"))
        except ValidationError as error:
            raise ToolkitError(f"{folder / 'system.toml'}: {describe(error)}") from None
        if not card.extends:
            return cards
        is_path = (folder / card.extends / "system.toml").is_file()
        built_in = {path.name: path for path in built_in_systems().values()}
        folder = find_system(folder / card.extends if is_path else built_in.get(card.extends, card.extends))
    raise ToolkitError(f"The system {folder.name} extends itself. Remove one `extends` in system.toml.")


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


def _with_visibility(model: type[Settings], card: Card) -> type[Settings]:
    """The settings' class, with those that the card lists declared secret or public."""
    fields: dict[str, Any] = {}
    for visibility, names in ((Visibility.PUBLIC, card.public), (Visibility.SECRET, card.secret)):
        for name in names:
            if name not in model.model_fields:
                raise unknown(f"{visibility.value} setting", name, model.model_fields)
            field = model.model_fields[name]
            fields[name] = (Annotated[field.annotation, visibility], field)
    return create_model(model.__name__, __base__=model, **fields) if fields else model


def _check_settings(model: type[Settings], recipe: dict[str, Any], origin: Origin) -> Settings:
    # A table's default in the class lies beneath, so that changing one of its keys keeps the others.
    defaults = {}
    for key, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            defaults[key] = field.default.model_dump(exclude_unset=True)
        elif isinstance(field.default, dict) and key not in recipe:
            defaults[key] = field.default
    values = merge(merge(defaults, recipe), nest(origin.overrides))
    if strangers := sorted(values.keys() - model.model_fields.keys()):
        raise unknown(f"{origin.name} setting", strangers[0], model.model_fields)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise ToolkitError(f"Bad setting for {origin.name}: {describe(error)}") from None
