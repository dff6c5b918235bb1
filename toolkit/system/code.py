"""The code that a system runs: its folder, and what that imports. Imports are read from the source, not run."""

import ast
import sys
from collections.abc import Iterator, Sequence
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


class Import(NamedTuple):
    """`from ..module import name` has level 2. A plain `import module` has no name."""

    level: int
    module: str
    name: str


class Source(NamedTuple):
    digest: str  # of its syntax tree, which comments and layout do not change
    imports: list[Import]


def own_code_digest(folders: Sequence[Path]) -> str:
    files = {folder: [f for f in walk_files(folder) if f.suffix in CODE_SUFFIXES] for folder in folders}
    return digest([files_digest(folder, code) for folder, code in files.items()])


def code_digests(folders: Sequence[Path]) -> dict[str, str]:
    """Hashes of a system's own code, of the parts of the toolkit that it uses, and of each other module."""
    digests = {"code": own_code_digest(folders)}
    toolkit_files = {}
    for name, file in imported_modules(folders).items():
        if _is_ours(file):
            toolkit_files[name] = _read_source(file).digest
            toolkit_files |= {data.relative_to(ROOT).as_posix(): file_digest(data) for data in _data_of(file)}
        elif not any(map(file.is_relative_to, folders)):
            digests[f"module {name}"] = file_digest(file)
    return digests | {"toolkit code": digest(toolkit_files)}


def imported_modules(folders: Sequence[Path]) -> dict[str, Path]:
    """The files that `system.py` leads to, by their names. Of a library, only the module that it names."""
    waiting = [("system", folder / "system.py") for folder in folders if (folder / "system.py").is_file()]
    found: dict[Path, str] = {}
    while waiting:
        name, file = waiting.pop()
        if file in found:
            continue
        found[file] = name
        if _is_ours(file) or is_users_code(file) or any(map(file.is_relative_to, folders)):
            waiting += [module for one in _read_source(file).imports for module in _resolve(one, name, file)]
    return {name: file for file, name in found.items()}


def _resolve(statement: Import, importer: str, file: Path) -> Iterator[tuple[str, Path]]:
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
    gathered = [one for one in _read_source(last).imports if one.name == statement.name]
    if last.name == "__init__.py" and statement.name and gathered and name == statement.module:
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
    return any(file.is_relative_to(ROOT / package) for package in OWN_PACKAGES)


def _data_of(module: Path) -> list[Path]:
    """The weights and protocols that lie in folders beside one of the scorer's modules."""
    if module.is_relative_to(ROOT / "toolkit"):
        return []
    folders = [path for path in module.parent.glob("[!_.]*/") if not (path / "__init__.py").exists()]
    return [file for folder in folders for file in walk_files(folder)]


def _read_source(file: Path) -> Source:
    return _parse(file, file_digest(file))


@cache
def _parse(file: Path, contents: str) -> Source:
    key = f"source {contents}"
    match recall(key):
        case [str(known), list(statements)]:
            return Source(known, [Import(*statement) for statement in statements])
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # importing it will say what is wrong
        return Source(contents, [])
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [Import(0, alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [Import(node.level, node.module or "", alias.name) for alias in node.names]
    source = Source(digest(ast.unparse(tree)), imports)
    remember(key, source)
    return source
