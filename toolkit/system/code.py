"""The code that a system or a metric runs, and hashes of it. Imports are read from the source, not run."""

import ast
import io
import os
import sys
import tokenize
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from toolkit.base.files import (
    OWN_PACKAGES,
    ROOT,
    digest,
    file_digest,
    files_digest,
    is_users_code,
    recall,
    remember,
    walk_files,
)

CODE_SUFFIXES = (".py", ".toml")
_OWN_FOLDERS = tuple(f"{ROOT / package}{os.sep}" for package in OWN_PACKAGES)

Module = tuple[str, Path]  # its dotted name and its file


class Import(NamedTuple):
    """`from ..module import name` has level 2. A plain `import module` has no name."""

    level: int
    module: str
    name: str


def own_code_digest(folders: Sequence[Path]) -> str:
    files = {folder: [f for f in walk_files(folder) if f.suffix in CODE_SUFFIXES] for folder in folders}
    return digest([files_digest(folder, code) for folder, code in files.items()])


def code_digests(folders: Sequence[Path]) -> dict[str, str]:
    """Hashes of a system's own code, of the parts of the toolkit that it uses, and of each other module."""
    modules = imported_modules(folders)
    ours = frozenset(module for module in modules.items() if _is_ours(module[1]))
    digests = {"code": own_code_digest(folders), "toolkit code": _toolkit_digest(ours)}
    for name, file in modules.items() - ours:
        if not any(map(file.is_relative_to, folders)):
            digests[f"module {name}"] = file_digest(file)
    return digests


def imported_modules(folders: Sequence[Path]) -> dict[str, Path]:
    """The files that `system.py` leads to, by their names. Imports are followed through the user's code only."""
    starts = [(f"{folder.name}.system", folder / "system.py") for folder in folders]

    def is_followed(file: Path) -> bool:
        return is_users_code(file) or any(map(file.is_relative_to, folders))

    return _follow([(name, file) for name, file in starts if file.is_file()], is_followed)


def local_modules(file: Path) -> list[Path]:
    """A module and those that it imports from its own folder, though not from the libraries installed there."""
    file = file.absolute()
    if file.parent.name in ("site-packages", "dist-packages"):
        return [file]

    def is_local(other: Path) -> bool:
        return other.is_relative_to(file.parent) and is_users_code(other) == is_users_code(file)

    return list(filter(is_local, _follow([(file.stem, file)], is_local).values()))


def statements_digest(file: Path) -> str:
    """A hash of a module less its comments and docstrings. It is the same on every machine and Python version."""
    return _statements_digest(file.read_text(encoding="utf-8-sig"))


@cache
def _statements_digest(source: str) -> str:
    tree, lines = ast.parse(source), source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            line, column = token.start
            lines[line - 1] = lines[line - 1][:column]
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            docstring = node.body[0]
            for index in range(docstring.lineno - 1, docstring.end_lineno or 0):
                lines[index] = ""
    return digest([line.rstrip() for line in lines if line.strip()])


@cache
def _toolkit_digest(modules: frozenset[Module]) -> str:
    """Of these modules of ours and all that they import. Finding those takes time, so the answer is kept."""
    key = f"toolkit code {sorted(modules)}"
    match recall(key):
        case [str(known), dict(files)] if all(_stamp(Path(file)) == stamp for file, stamp in files.items()):
            return known
    code = _follow(modules, _is_ours)
    data = {file for module in code.values() for file in _data_of(module)}
    found = digest([{name: statements_digest(file) for name, file in code.items()}, files_digest(ROOT, data)])
    remember(key, [found, {str(file): _stamp(file) for file in (*code.values(), *data)}])
    return found


def _stamp(file: Path) -> str:
    with suppress(OSError):
        status = file.stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def _follow(starts: Iterable[Module], is_followed: Callable[[Path], bool]) -> dict[str, Path]:
    waiting, found = list(starts), dict[Path, str]()
    while waiting:
        name, file = waiting.pop()
        if file not in found:
            found[file] = name
            if is_followed(file):
                waiting += [module for one in _imports(file) for module in _resolve(one, name, file)]
    return {name: file for file, name in found.items()}


def _resolve(statement: Import, importer: str, file: Path) -> Iterator[Module]:
    """The modules that an import statement in `file` takes code from."""
    parts = [part for part in (*statement.module.split("."), statement.name) if part]
    if statement.level:
        package = importer if file.name == "__init__.py" else importer.rpartition(".")[0]
        prefix, place = package.rsplit(".", statement.level - 1)[0], file.parents[statement.level - 1]
    elif parts[0] in OWN_PACKAGES:
        prefix, place = "", ROOT
    elif _is_ours(file) or not (folder := _folder_that_holds(parts[0])):
        return
    else:
        prefix, place = "", folder

    modules = []
    for part in parts:
        prefix, place = f"{prefix}.{part}".lstrip("."), place / part
        files = (place / "__init__.py", place.with_name(f"{part}.py"))
        modules += [(prefix, candidate) for candidate in files if candidate.is_file()][:1]
    if not modules or not _is_ours(modules[-1][1]):
        yield from modules
        return
    # Our packages only gather names, so `from toolkit import Row` leads to the module that defines it.
    name, last = modules[-1]
    is_from_package = last.name == "__init__.py" and statement.name and name == statement.module
    if is_from_package and (gathered := [one for one in _imports(last) if one.name == statement.name]):
        yield from _resolve(gathered[0], name, last)
    else:
        yield name, last


def _folder_that_holds(name: str) -> Path | None:
    if name in sys.stdlib_module_names or name == "__main__":
        return None
    with suppress(ImportError, ValueError):
        if spec := find_spec(name):
            location = next(iter(spec.submodule_search_locations or []), spec.origin)
            return Path(location).absolute().parent if location else None
    return None


def _is_ours(file: Path) -> bool:
    return str(file).startswith(_OWN_FOLDERS)


def _data_of(module: Path) -> list[Path]:
    """The weights and protocols that lie in folders beside one of the scorer's modules."""
    if module.is_relative_to(ROOT / "toolkit"):
        return []
    folders = [path for path in module.parent.glob("[!_.]*/") if not (path / "__init__.py").exists()]
    return [file for folder in folders for file in walk_files(folder)]


def _imports(file: Path) -> list[Import]:
    return _imports_in(file, _stamp(file))


@cache
def _imports_in(file: Path, stamp: str) -> list[Import]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # importing it will say what is wrong
        return []
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [Import(0, alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [Import(node.level, node.module or "", alias.name) for alias in node.names]
    return imports
