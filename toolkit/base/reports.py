"""Writing a report to a path that the user chose, without ever replacing a file of theirs.

The cache keeps a hash of each report. A file that the user made or edited has another hash.
"""

from collections.abc import Iterable
from pathlib import Path

from toolkit.base.errors import ToolkitError
from toolkit.base.files import file_digest, recall, remember, text_digest, write_atomic


def check_report(path: Path | None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a path that a report may not replace. Call it before slow work, with the files that are read."""
    if path is None or not path.exists():
        return
    if path.is_dir():
        raise ToolkitError(f"{path} is a folder. Name a file.")
    if any(file and file.exists() and file.samefile(path) for file in inputs):
        raise ToolkitError(f"That would overwrite {path}, which this command reads. Name another file.")
    if not path.is_file() or (path.stat().st_size > 0 and not is_report(path)):
        raise ToolkitError(
            f"That would overwrite {path}, which the toolkit has no record of writing, or which was edited "
            "since. Name another file, or delete that one first."
        )


def write_report(path: Path, content: str | bytes) -> None:
    """Write a new file, or replace an empty one or an earlier report."""
    content_digest = text_digest(content)
    is_unchanged = path.is_file() and file_digest(path) == content_digest
    if not is_unchanged:
        check_report(path)
    remember(f"report {content_digest}", True)
    write_atomic(path.resolve() if path.is_symlink() else path, content)


def is_report(path: Path) -> bool:
    """Whether `write_report` wrote exactly the bytes that this file holds."""
    return path.is_file() and recall(f"report {file_digest(path)}") is True
