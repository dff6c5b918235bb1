"""Typed settings, and reading them from TOML files and the command line."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from toolkit.base.errors import ToolkitError


class Settings(BaseModel):
    """The types of a system's settings. Their values come from `system.toml`, a recipe and `--set`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, protected_namespaces=(), coerce_numbers_to_str=True
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ToolkitError(f"{path} is not valid TOML: {error}") from None


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` pairs. A value is a TOML list or table, or else text that the setting's type converts."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise ToolkitError(f"--set takes KEY=VALUE, not {assignment!r}.")
        settings[key.strip()] = value
        if value.startswith(("[", "{")):
            with suppress(tomllib.TOMLDecodeError):
                settings[key.strip()] = tomllib.loads(f"value = {value}")["value"]
    return settings


def parse_sweep(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """Read `KEY=a,b` pairs. Lists, tables and texts that hold commas are written as in TOML."""
    sweep: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, equals, written = assignment.partition("=")
        if not equals or not written:
            raise ToolkitError(f"--sweep takes KEY=VALUE,VALUE, not {assignment!r}.")
        values: list[Any] = [value.strip() for value in written.split(",")]
        if written.startswith(("[", "{", '"', "'")):
            with suppress(tomllib.TOMLDecodeError):
                values = tomllib.loads(f"values = [{written}]")["values"]
        known = sweep.setdefault(key.strip(), [])
        for value in values:
            if value not in known:
                known.append(value)
    return sweep


def nest(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with dotted keys as tables within tables."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        nested = merge(nested, value)
    return nested


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `nest`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            flat |= {f"{key}.{inner}": item for inner, item in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged
