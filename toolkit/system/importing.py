"""Importing a system's folder, always as its files and its helpers are now."""

import importlib
import inspect
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest, file_digest, is_users_code
from toolkit.system.code import imported_modules, own_code_digest
from toolkit.system.contract import System
from toolkit.system.usage import PACKAGE_PREFIX, Usage, active_usages, watching

# The user's modules that systems have imported from outside their folders, each with its file and its hash.
_helpers: dict[str, tuple[Path, str]] = {}
# For each system's package, the files that importing it has read, with their hashes.
_read_on_import: dict[str, dict[str, str]] = {}


class _FromSource(SourceFileLoader):
    """Python would run its old bytecode after an edit that keeps a file's size and its second."""

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


class _SourceFinder:
    """Takes over the imports of the user's code that a system makes."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> Any:
        is_own = name.startswith(PACKAGE_PREFIX)
        if not is_own and not (active_usages() and (path is None or any(map(is_users_code, path)))):
            return None
        spec = PathFinder.find_spec(name, path)
        if not spec or not isinstance(spec.loader, SourceFileLoader):
            return None
        file = Path(spec.loader.path).absolute()
        if not is_own:
            if not is_users_code(file):
                return None
            _note_helper(name, file)
        spec.loader = _FromSource(name, spec.loader.path)
        return spec


sys.meta_path.insert(sys.meta_path.index(PathFinder), _SourceFinder())


def import_system(folder: Path) -> type[System]:
    """Import the folder as a package of its own, so that `from . import helper` works and names cannot clash."""
    source = folder / "system.py"
    if not source.is_file():
        raise ToolkitError(f"{folder} has no system.py. `toolkit new FOLDER` shows what it should hold.")
    package = PACKAGE_PREFIX + digest([folder, own_code_digest([folder])])
    _forget_edited_helpers()
    _forget_if_data_changed(package)
    if package not in sys.modules:
        importlib.invalidate_caches()
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[package] = module_from_spec(spec)
    try:
        module = _import_and_record(package)
    except ToolkitError:
        raise
    except Exception as error:
        is_sibling = isinstance(error, ModuleNotFoundError) and (folder / f"{error.name}.py").is_file()
        cure = ". Import a file beside it as `from . import NAME`." if is_sibling else ""
        raise ToolkitError(f"Cannot import {source}: {type(error).__name__}: {error}{cure}") from error
    # The user's own program may have imported a helper first.
    for name, file in imported_modules([folder]).items():
        is_helper = is_users_code(file) and not file.is_relative_to(folder)
        if is_helper and name in sys.modules and name not in _helpers:
            _helpers[name] = file, file_digest(file)
    return _system_class(module, source)


def _import_and_record(package: str) -> ModuleType:
    """Python runs a module's top level once, so what that has read counts for each later load too."""
    reader = Usage()
    with watching(reader):
        module = importlib.import_module(f"{package}.system")
    read = _read_on_import.setdefault(package, {})
    read |= {file: file_digest(Path(file)) for file in reader.read_directly if Path(file).is_file()}
    for usage in active_usages():
        usage.read_directly.update(read)
    return module


def _forget_if_data_changed(package: str) -> None:
    read = _read_on_import.get(package, {})
    if all(Path(file).is_file() and file_digest(Path(file)) == known for file, known in read.items()):
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
    read.clear()


def _system_class(module: ModuleType, source: Path) -> type[System]:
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


def _note_helper(name: str, file: Path) -> None:
    _helpers[name] = file, file_digest(file)
    for usage in active_usages():
        usage.helpers.add(file)


def _forget_edited_helpers() -> None:
    """After an edit, all helpers and systems are imported anew, since they may hold each other's names."""
    if all(file.is_file() and file_digest(file) == known for file, known in _helpers.values()):
        return
    for name in [name for name in sys.modules if name in _helpers or name.startswith(PACKAGE_PREFIX)]:
        del sys.modules[name]
    _helpers.clear()
