"""A hash of a metric's code, which is the same on every machine and Python version."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest, file_digest, files_digest
from toolkit.system.code import local_modules, statements_digest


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
        return files_digest(value, visible_files(value))
    if isinstance(value, Path) and value.is_file():
        return code_digest(value) if value.suffix == ".py" else file_digest(value)
    if isinstance(value, str) and Path(value).is_absolute() and os.path.isdir(value):  # noqa: PTH112
        return Path(value).name
    return value


def visible_files(folder: Path) -> list[Path]:
    """The files at any depth, apart from bytecode, hidden files and all that lies in a folder such as .git."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not any(part.startswith(".") or part == "__pycache__" for part in file.relative_to(folder).parts)
    ]


def code_digest(file: Path) -> str:
    """A hash of a module and of those that it imports from its own folder, less comments and docstrings."""
    return digest(sorted(map(statements_digest, local_modules(file))))
