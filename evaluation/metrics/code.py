"""A hash of a metric's code, which is the same on every machine and Python version."""

import ast
import inspect
import io
import os
import tokenize
from collections.abc import Iterator, Mapping
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.base.files import ROOT, digest, file_digest, files_digest, recall, remember


def class_digest(cls: type, settings: Mapping[str, object]) -> str:
    """A hash of a class's code and of the settings that it was given."""
    try:
        code = code_digest(Path(inspect.getfile(cls)))
    except (OSError, TypeError):
        raise ToolkitError(
            f"The signature needs the code of {cls.__name__}. Define it in a .py file."
        ) from None
    return digest([cls.__name__, code, {key: by_content(value) for key, value in settings.items()}])


def by_content(value: object) -> object:
    """A file or folder counts by what it holds, and a model's folder by its name, wherever they lie."""
    if isinstance(value, Path) and value.is_dir():
        files = (file for file in value.rglob("[!.]*") if file.is_file())
        return files_digest(value, files)
    if isinstance(value, Path) and value.is_file():
        return code_digest(value) if value.suffix == ".py" else file_digest(value)
    if isinstance(value, str) and Path(value).is_absolute() and os.path.isdir(value):  # noqa: PTH112
        return Path(value).name
    return value


def code_digest(file: Path) -> str:
    """A hash of a module and of those that it imports from its own folder, less comments and docstrings."""
    return digest(sorted(local_modules(file).values()))


def local_modules(file: Path) -> dict[Path, str]:
    """A module and those that it imports from its own folder, each with its hash."""
    digests: dict[Path, str] = {}
    waiting = [file]
    while waiting:
        module = waiting.pop()
        if module not in digests:
            digests[module], imports = _summary(module.read_text(encoding="utf-8-sig"))
            waiting += _neighbours(module, imports)
    return digests


def _summary(source: str) -> tuple[str, list[str]]:
    """The hash of a module's statements, and the names that it imports. Parsing is slow, so both are kept."""
    key = f"metric code {source}"
    if isinstance(known := recall(key), list):
        return known[0], known[1]
    tree = ast.parse(source)
    summary = digest(_statement_lines(source, tree)), list(_imports(tree))
    remember(key, summary)
    return summary


def _statement_lines(source: str, tree: ast.Module) -> list[str]:
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            line, column = token.start
            lines[line - 1] = lines[line - 1][:column]
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            docstring = node.body[0]
            for index in range(docstring.lineno - 1, docstring.end_lineno or 0):
                lines[index] = ""
    return [line.rstrip() for line in lines if line.strip()]


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""
            yield from (f"{node.module or ''}.{alias.name}" for alias in node.names)


def _neighbours(module: Path, imports: list[str]) -> Iterator[Path]:
    """The imported files in the module's own folder, whether they are named from there or from the root."""
    for name in filter(None, imports):
        relative = name.strip(".").replace(".", "/") + ".py"
        for file in (module.parent / relative, ROOT / relative):
            if file.is_relative_to(module.parent) and file.is_file():
                yield file
